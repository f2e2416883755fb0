"""The work that is done per byte, per event or per node. The source is in `native/decoder`.

A column is a buffer of native int64. Offsets count from the start of a chunk. Malformed input
raises ValueError or is counted; input past a limit raises OverflowError.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from _typeshed import ReadableBuffer

from jfrtool.formats.jfr.metadata import Element

Column: TypeAlias = ReadableBuffer

def scan_records(
    chunk: ReadableBuffer, checkpoint_offset: int, metadata_offset: int, /
) -> tuple[bool, tuple[bytes, bytes, bytes, bytes, bytes, bytes]]:
    """Whether the checkpoint chain is whole, and these columns: event type ids; their counts; the
    chain, newest first; all checkpoints; all metadata records; starts and ends of intact runs."""

def metadata_span(chunk: ReadableBuffer, offset: int, /) -> tuple[int, int]:
    """Where the strings and tree of the metadata record at `offset` start and end."""

def metadata_tree(strings_and_tree: ReadableBuffer, /) -> Element: ...
def translate_legacy(
    records: ReadableBuffer, known_record_offsets: Column, plan: tuple[Any, ...], /
) -> tuple[tuple[bytes, bytes], tuple[int, int, int]]:
    """A format 0.9 chunk's events and one checkpoint in the modern encoding, and its malformed
    records as (count, first offset, bytes). The plan is a `legacy_plan.Plan`."""

def varints(column: Column, /) -> bytes:
    """Each number as a JFR varint. Below 2^63 that is also LEB128."""

def renumbered(column: Column, new_numbers: Column, /) -> bytes:
    """Each number replaced by the one at that position in `new_numbers`."""

def byte_planes(column: Column, as_distance: bool, /) -> tuple[bytes, ...]:
    """Each number's lowest byte, then each one's next, up to eight; just one byte where all are
    equal. As a distance, a number is taken from its row's."""

def write_paths(
    depths: Column,
    labels: Column,
    weights: Column,
    names: list[bytes],
    write: Callable[[bytes], object],
    /,
) -> None:
    """Writes a tree in the form that `Tree.preorder` gives as collapsed stacks."""

class Layout:
    """Types as (id, name, position of the field that names a value or -1, fields), and fields as
    (name, index of its type or -1, pooled, array, ticks: 0 no, 1 an instant, 2 a span)."""

    def __init__(self, types: tuple[Any, ...], /) -> None: ...

class Chunk:
    """Values come as tuples for structs, lists for arrays and keys for pool references."""

    def __init__(
        self,
        data: ReadableBuffer,
        layout: Layout,
        checkpoints_oldest_first: Column,
        intact_runs: Column,
        start_ns_start_ticks_and_rate: tuple[int, int, int],
        /,
    ) -> None: ...
    def constant(self, type_id: int, key: int, /) -> Any: ...
    def entry(self, type_id: int, position_in_keys: int, /) -> Any: ...
    def keys(self, type_id: int, /) -> bytes: ...
    def event(self, offset: int, /) -> tuple[int, tuple[Any, ...]]: ...
    def index(self) -> None:
        """Read the checkpoints now, and not when a constant is first needed."""
    def faults(self) -> tuple[tuple[int, int, int], tuple[int, int, int], int]:
        """What reading has met so far: malformed events and malformed checkpoints, each as (count,
        first offset, bytes), and how many events refer to a stack that is missing."""
    def span_ns(self, ticks: int, /) -> int: ...
    def epoch_ns(self, ticks: int, /) -> int: ...

class Tree:
    """Stacks as (parent, label) nodes. Node 0 is the root, and a parent precedes its children."""

    def add_path(self, labels: Column, /) -> int: ...
    def graft(
        self,
        parents: Column,
        labels: Column,
        new_label_of_label: Column,
        nodes: Column,
        groups: Column,
        root_of_group: Column,
        reverse: bool,
        /,
    ) -> bytes:
        """Copy another tree's path to each of `nodes` under its group's root; give their ends."""
    def weight_under(self, label: int, nodes: Column, weights: Column, /) -> int:
        """Of the stacks that begin with this label."""
    def columns(self) -> tuple[bytes, bytes]:
        """Parents and labels."""
    def preorder(
        self, nodes: Column, weights: Column, heaviest_first: bool, /
    ) -> tuple[bytes, bytes, bytes, bytes, bytes]:
        """Depth, label, self weight, total weight and subtree size of the root and of each node
        with weight, depth first. Siblings go by label, after their weight if that is asked."""

class Tally:
    """Adds up events by node, thread and a bounded number of time buckets."""

    def add(
        self,
        nodes: Column,
        threads: Column,
        times: Column,
        weights: Column,
        counts: Column = ...,
        /,
    ) -> None: ...
    def widen_to(self, shift: int, /) -> None:
        """Make buckets at least 2^shift ns wide. At 63 there is one."""
    def columns(self) -> tuple[int, int, tuple[bytes, bytes, bytes, bytes, bytes]]:
        """The shift, the total weight, and a row a cell in the columns that `add` takes."""

class FrameTable:
    """Asks `label` once about each (role, class, name, descriptor, frame type, line), and gets
    the frame's label in the tree and its marks: 1 if it is included, 2 if it is excluded."""

    def __init__(
        self,
        tree: Tree,
        label: Callable[[int, Any, Any, Any, Any, int], tuple[int, int]],
        keeps_lines: bool,
        /,
    ) -> None: ...

class Selection(Iterator[tuple[bytes, bytes, bytes, bytes, bytes, bytes]]):
    """Batches of the events that `chunk.Query` tuples ask for, in the columns of `chunk.Batch`."""

    def __init__(
        self,
        chunk: Chunk,
        queries: tuple[Any, ...],
        frames: FrameTable | None,
        first_ns: int,
        last_ns: int,
        needs_included_frame: bool,
        /,
    ) -> None: ...
    def __next__(self) -> tuple[bytes, bytes, bytes, bytes, bytes, bytes]: ...

class Identities:
    """The pool ids of a file being written, which go by content."""

class Copier:
    """Copies events with what they refer to. There is a `declarations.TypePlan` for each type of
    the chunk's layout. New ticks are nanoseconds since `origin_ns`."""

    def __init__(
        self, chunk: Chunk, identities: Identities, plans: tuple[Any, ...], origin_ns: int, /
    ) -> None: ...
    def pin(self, type_id: int, key: int, new_id: int, /) -> None:
        """Copy a constant, used or not, under this id."""
    def events(self, offsets: Column, /) -> bytes: ...
    def checkpoint(self, ticks: int, /) -> bytes:
        """The record that holds all the constants. Call it last."""
