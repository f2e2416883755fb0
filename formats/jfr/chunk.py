"""One chunk of a recording: what it declares, where it lies, and access to its events."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NamedTuple

from jfrtool.formats import _decoder
from jfrtool.formats.columns import ids
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.inputs import Input
from jfrtool.formats.jfr.metadata import Class, Field, Metadata
from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.units import counted

NOWHERE = -1
ALL_TIME = (-(2**63), 2**63 - 1)
DROP = -1  # what a query's function answers to leave an event out

_NAMING_FIELDS = {"java.lang.Class": "name", "jdk.types.OldObject": "type"}
_TICK_KINDS: dict[object, int] = {("Timestamp", "TICKS"): 1, ("Timespan", "TICKS"): 2}


class Types(NamedTuple):
    metadata: Metadata
    layout: _decoder.Layout


# The trees that were read last, by their size. Most chunks repeat one, and hashing it is slow.
_recent_types: dict[int, tuple[bytes, Types]] = {}
_RECENT_TYPES = 16


def read_types(strings_and_tree: memoryview) -> Types:
    """Raises ValueError or KeyError if they are malformed."""
    recent = _recent_types.get(len(strings_and_tree))
    if recent is None or not recent[0].startswith(strings_and_tree):
        content = bytes(strings_and_tree)
        recent = content, _parse_types(content)
        if len(_recent_types) >= _RECENT_TYPES:
            _recent_types.clear()
        _recent_types[len(content)] = recent
    return recent[1]


def _parse_types(strings_and_tree: bytes) -> Types:
    metadata = Metadata.from_tree(_decoder.metadata_tree(strings_and_tree))
    return Types(metadata, _decoder.Layout(describe_layout(metadata)))


def describe_layout(metadata: Metadata) -> tuple[Any, ...]:
    indexes = {key: index for index, key in enumerate(metadata.classes)}

    def describe(key: str, declared: Class) -> tuple[Any, ...]:
        fields = [
            (each.name, indexes.get(each.type, NOWHERE), each.pooled, each.array, _ticks(each))
            for each in declared.fields
        ]
        naming = 0 if declared.simple else declared.position(_NAMING_FIELDS.get(declared.name, ""))
        return metadata.ids[key], declared.name, NOWHERE if naming is None else naming, (*fields,)

    return tuple(describe(key, declared) for key, declared in metadata.classes.items())


def _ticks(field: Field) -> int:
    return _TICK_KINDS.get(field.time_unit(), 0) if field.type == "long" else 0


class Leaf(IntEnum):
    """What a query adds on top of an event's stack. The C decoder has the same order."""

    CLASS = 0
    METHOD = 1
    METHOD_UNLESS_TOP = 2


class Query(NamedTuple):
    """What to take from the events of one type. Fields are given by position.

    The functions are asked once about each pool key, and answer with a number or DROP. The weight
    is `factor` (or `fallback`, where that is 0) times `second_factor` times `scale`.

    With `number_window`, which is asked about the thread, an event must start in one of that
    number's `windows`: a column of numbers, first and last instants, in order and apart.
    """

    type_id: int
    time: int = NOWHERE
    thread: int = NOWHERE
    number_thread: Callable[[int], int] | None = None
    gate: int = NOWHERE
    check_gate: Callable[[int], int] | None = None
    resolves_stack: bool = False
    stack: int = NOWHERE
    leaf: int = NOWHERE
    leaf_kind: Leaf = Leaf.CLASS
    factor: int = NOWHERE
    second_factor: int = NOWHERE
    fallback: int = NOWHERE
    scale: float = 1.0
    key: int = NOWHERE
    number_window: Callable[[int], int] | None = None
    windows: bytes = b""


class Batch(NamedTuple):
    """Some events, a column for each of their properties."""

    offsets: bytes
    times_ns: bytes
    nodes: bytes
    threads: bytes
    weights: bytes
    keys: bytes


class ChunkEntry(NamedTuple):
    """What is known of a chunk without keeping it in memory."""

    origin: Input  # where users know it from; format 0.9 is read from a translation
    origin_offset: int
    format: str
    file: Input
    offset: int
    size: int
    start_ns: int
    duration_ns: int
    clock: tuple[int, int, int]
    metadata_span: tuple[int, int]
    checkpoints: bytes
    intact_runs: bytes
    counts: Mapping[str, int]  # of events, by type name
    undeclared_records: int
    is_from_jvm: bool  # as opposed to a profiler that writes the format itself

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.duration_ns

    @contextmanager
    def open(self, observer: Observer) -> Iterator[Chunk]:
        """Damage that shows only when values are read is reported on leaving."""
        chunk = Chunk(self)
        try:
            yield chunk
        except OverflowError as error:
            where = f"{self.origin.name}: in the chunk at offset {self.origin_offset}"
            raise JfrtoolError(f"{where}, {error}") from error
        events, checkpoints, _ = chunk.native.faults()
        for noun, (count, offset, size) in (("event", events), ("constant pool", checkpoints)):
            if count:
                at = self.origin_offset + (offset if self.file is self.origin else 0)
                cause = f"{counted(count, noun)} could not be decoded"
                observer.damaged(Damage(self.origin.name, at, size, cause))


class Chunk:
    def __init__(self, entry: ChunkEntry) -> None:
        self.entry = entry
        data = entry.file.view(entry.offset, entry.size)
        start, end = entry.metadata_span
        try:
            self.metadata, layout = read_types(data[start:end])
        except (ValueError, KeyError) as error:
            raise JfrtoolError(f"{entry.origin.name}: changed while it was being read") from error
        self.native = _decoder.Chunk(
            data, layout, entry.checkpoints, entry.intact_runs, entry.clock
        )

    def event_types(self, *names: str) -> Iterator[tuple[int, Class]]:
        """The id and class of each type of these names that has events here. Names can repeat."""
        for name in dict.fromkeys(names):
            if name in self.entry.counts:
                for key in self.metadata.keys_by_name[name]:
                    yield self.metadata.ids[key], self.metadata.classes[key]

    def select(
        self,
        queries: Iterable[Query],
        frames: _decoder.FrameTable | None = None,
        span_ns: tuple[int, int] = ALL_TIME,
        needs_included_frame: bool = False,
    ) -> Iterator[Batch]:
        if asked := tuple(queries):
            batches = _decoder.Selection(self.native, asked, frames, *span_ns, needs_included_frame)
            yield from map(Batch._make, batches)

    def pool_keys(self, type_key: str) -> memoryview:
        type_id = self.metadata.ids.get(type_key)
        return ids(b"" if type_id is None else self.native.keys(type_id))

    def constant(self, type_key: str, key: int) -> Any:
        """None if the pool lacks it."""
        type_id = self.metadata.ids.get(type_key)
        return None if type_id is None else self.native.constant(type_id, key)

    def constants(self, type_key: str) -> Iterator[Any]:
        """Every entry of the pool, also where keys repeat."""
        for position in range(len(self.pool_keys(type_key))):
            yield self.native.entry(self.metadata.ids[type_key], position)

    @property
    def unresolved_stacks(self) -> int:
        return self.native.faults()[2]


def reference_position(declared: Class, *names: str) -> int:
    return _position(declared, names, lambda field: field.pooled)


def thread_position(declared: Class) -> int:
    return reference_position(declared, "sampledThread", "eventThread")


def number_position(declared: Class, *names: str) -> int:
    numeric = ("byte", "short", "int", "long", "float", "double")
    return _position(declared, names, lambda field: not field.pooled and field.type in numeric)


def time_position(declared: Class) -> int:
    return _position(declared, ("startTime",), lambda f: not f.pooled and f.type == "long")


def _position(declared: Class, names: Iterable[str], fits: Callable[[Field], bool]) -> int:
    at = declared.position(*names)
    return (
        NOWHERE if at is None or declared.fields[at].array or not fits(declared.fields[at]) else at
    )
