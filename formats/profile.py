"""The model where all inputs and outputs meet: weights by stack, thread and time."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column, numbers, zeros
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.names import NO_STACK, TRUNCATED, Frame, Kind, module_of_unnamed
from jfrtool.formats.units import format_weight, listed

ONE_BUCKET = 63
MAX_GC_PAUSES = 2000
MAX_CALLS = 2000

_Item = TypeVar("_Item")


class Process(NamedTuple):
    name: str
    pid: int = 0

    def __str__(self) -> str:
        return f"[{self.name} pid={self.pid}]" if self.pid else f"[{self.name}]"


class Thread(NamedTuple):
    name: str
    tid: int
    process: Process

    def __str__(self) -> str:
        return f"[{self.name} tid={self.tid}]" if self.tid else f"[{self.name}]"


UNKNOWN_THREAD = "unknown thread"


class Cells(NamedTuple):
    """Columns, with a row for each node, thread and time bucket that has events."""

    nodes: bytes
    threads: bytes
    times_ns: bytes  # the start of the bucket
    weights: bytes
    counts: bytes  # of events


class TimedCall(NamedTuple):
    """A traced call, as a timeline shows it."""

    start_ns: int
    duration_ns: int
    method: str
    thread: str
    outcome: str


class Origin(NamedTuple):
    """What a profile was made from, and what a reader of it should know."""

    inputs: tuple[str, ...] = ()
    event_types: tuple[str, ...] = ()
    span_ns: tuple[int, int] | None = None
    lost: Mapping[str, int] = {}  # samples, by cause
    failed_walks: Mapping[str, int] = {}
    remarks: tuple[str, ...] = ()
    producers: tuple[str, ...] = ()
    gc_pauses: tuple[tuple[int, int], ...] = ()  # the start and length of each, in ns
    calls: tuple[TimedCall, ...] = ()  # the slowest, in order of time

    @classmethod
    def join(cls, origins: Sequence[Origin]) -> Origin:
        def distinct(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(text for each in lists for text in each))

        instants = [instant for each in origins for instant in each.span_ns or ()]
        calls = {call for each in origins for call in each.calls}
        slowest = sorted(calls, key=lambda call: (-call.duration_ns, call))[:MAX_CALLS]
        return cls(
            distinct(each.inputs for each in origins),
            distinct(each.event_types for each in origins),
            (min(instants), max(instants)) if instants else None,
            sum((Counter(each.lost) for each in origins), Counter()),
            sum((Counter(each.failed_walks) for each in origins), Counter()),
            distinct(each.remarks for each in origins),
            distinct(each.producers for each in origins),
            longest_pauses(pause for each in origins for pause in each.gc_pauses),
            tuple(sorted(slowest)),
        )


def longest_pauses(pauses: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """As many as a timeline can show, in order of time."""
    return tuple(sorted(sorted(pauses, key=lambda pause: (-pause[1], pause[0]))[:MAX_GC_PAUSES]))


class Profile:
    """Stacks and their weights. Profiles add up, pickle, and show as a flame graph in a notebook.

    Stacks are a tree: node `n` is `frames[labels[n]]` called from node `parents[n]`, and node 0
    is the root. Frames of one name but different kinds are separate here; outputs join them.
    """

    def __init__(self, name: str, unit: str, origin: Origin, builder: ProfileBuilder) -> None:
        self.name = name
        self.unit = unit
        self.origin = origin
        self.frames = list(builder.frames)
        self.threads = list(builder.threads)
        self.parents, self.labels = builder.tree.columns()
        self.bucket_shift, self.total, cells = builder.tally.columns()
        self.cells = Cells(*cells)
        self._marked = {
            marker: builder.tree.weight_under(label, self.cells.nodes, self.cells.weights)
            for marker in (TRUNCATED, NO_STACK)
            if (label := builder.frames.get(marker)) is not None
        }

    @property
    def notes(self) -> list[str]:
        """What was lost, truncated or left out, in sentences."""
        notes = list(self.origin.remarks)
        if truncated := self._marked.get(TRUNCATED):
            notes.append(
                f"{self._share(truncated)} is in stacks that lost their root, under [truncated]; "
                "if they are too deep, raise `record -j` or -XX:FlightRecorderOptions:stackdepth"
            )
        if without := self._marked.get(NO_STACK):
            notes.append(f"{self._share(without)} is in events with no stack, under [no stack]")
        for heading, causes in (
            ("lost", self.origin.lost),
            ("failed stack walks", self.origin.failed_walks),
        ):
            if causes:
                notes.append(f"{heading}: " + ", ".join(f"{n:,} ({c})" for c, n in causes.items()))
        if modules := self._modules_lacking_symbols():
            notes.append(
                f"symbols are missing for {listed(modules, most=6)}; to add them from debug files, "
                "run `jfrtool symbolize RECORDING -o named.jfr --debug-dir DIR`"
            )
        return notes

    def _modules_lacking_symbols(self) -> list[str]:
        if self.origin.event_types == ("collapsed stacks",):  # which cannot be symbolized
            return []
        names = (name for name, kind, _ in self.frames if "+0x" in name and kind is not Kind.CLASS)
        return sorted(set(filter(None, map(module_of_unnamed, names))))

    def _share(self, weight: int) -> str:
        share = weight / self.total
        return "under 0.1% of it" if share < 0.001 else f"{share:.1%} of it"

    def stacks(self) -> dict[tuple[str, ...], int]:
        """The weight of each stack, root first."""
        from jfrtool.formats.calltree import CallTree, View

        tree = CallTree(self, View(), display=str)
        return {tuple(path): weight for path, weight in tree.paths(tree.names)}

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        threads: bool = False,
        processes: bool = False,
        reverse: bool = False,
        inverted: bool = False,
        minwidth: float = 0,
        title: str | None = None,
        top: int | None = None,
    ) -> None:
        """Write it in the format that the suffix implies. The options are those of `convert`."""
        from jfrtool.formats import outputs
        from jfrtool.formats.calltree import View

        view = View(threads, processes, reverse, inverted, minwidth, title, top)
        outputs.save(self, view, path, format)

    def __add__(self, other: Profile) -> Profile:
        return add_up([self, other]) if isinstance(other, Profile) else NotImplemented

    def __radd__(self, other: int) -> Profile:
        """So that `sum` works."""
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<{self.name} profile of {format_weight(self.total, self.unit)}>"

    def _repr_html_(self) -> str:
        from jfrtool.formats.flamegraph.page import notebook_frame

        return notebook_frame(self)


class Numbering(dict[_Item, int], Generic[_Item]):
    """Gives each new item the next number."""

    def __missing__(self, item: _Item) -> int:
        number = self[item] = len(self)
        return number


class ProfileBuilder:
    def __init__(self) -> None:
        self.frames: Numbering[Frame] = Numbering()
        self.threads: Numbering[Thread] = Numbering()
        self.tree = _decoder.Tree()
        self.tally = _decoder.Tally()

    def sibling(self, keeps_time: bool) -> ProfileBuilder:
        """For another profile of the same recording, which shares these stacks and threads."""
        sibling = ProfileBuilder()
        sibling.frames, sibling.threads, sibling.tree = self.frames, self.threads, self.tree
        sibling.tally.widen_to(0 if keeps_time else ONE_BUCKET)
        return sibling

    def adopt(self, profile: Profile, nodes: bytes, threads: bytes) -> tuple[bytes, bytes]:
        """What these nodes and threads of the profile are numbered here."""
        labels = column(self.frames[frame] for frame in profile.frames)
        groups = zeros(len(numbers(nodes)))
        nodes = self.tree.graft(
            profile.parents, profile.labels, labels, nodes, groups, zeros(1), False
        )
        new_numbers = column(self.threads[thread] for thread in profile.threads)
        return nodes, _decoder.renumbered(threads, new_numbers)

    def add_profile(self, profile: Profile) -> None:
        cells = profile.cells
        nodes, threads = self.adopt(profile, cells.nodes, cells.threads)
        self.tally.widen_to(profile.bucket_shift)
        self.tally.add(nodes, threads, cells.times_ns, cells.weights, cells.counts)


def add_up(profiles: Iterable[Profile]) -> Profile:
    """Takes one at a time, so they need not all be in memory. There must be at least one."""
    builder = ProfileBuilder()
    names: dict[str, None] = {}
    origins = []
    unit = ""
    for profile in profiles:
        if unit not in ("", profile.unit):
            raise JfrtoolError(f"a profile in {profile.unit} cannot be added to one in {unit}")
        unit = profile.unit
        names.update(dict.fromkeys(profile.name.split("+")))
        origins.append(profile.origin)
        builder.add_profile(profile)
    return Profile("+".join(names), unit, Origin.join(origins), builder)
