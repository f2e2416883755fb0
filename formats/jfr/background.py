"""What belongs beside any profile of a recording: who made it, what they lost, and GC pauses."""

from __future__ import annotations

from collections import Counter

from jfrtool.formats.columns import numbers
from jfrtool.formats.jfr.chunk import Chunk, ChunkEntry, Query, number_position, time_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.records import events, ns_per_unit, number_of, text_of
from jfrtool.formats.profile import Origin, longest_pauses
from jfrtool.formats.units import listed

_WARNING = "jfrtool.Warning"
_TRACE_PATTERN = "jfrtool.TracePattern"
_FAILED_WALKS = "jfrtool.FailedWalks"
# The field with the amount, and the cause where the event does not give one.
_LOSSES = {
    _FAILED_WALKS: ("count", ""),
    "jfrtool.LostSamples": ("count", ""),
    "jdk.CPUTimeSamplesLost": ("lostSamples", "CPU-time samples that the JVM dropped"),
    "jdk.DataLoss": ("amount", "bytes of events that the JVM dropped"),
}


class Background:
    def __init__(self, in_full: bool) -> None:
        """If not in full, only losses and warnings are read."""
        self.lost: Counter[str] = Counter()
        self.failed_walks: Counter[str] = Counter()
        self.warnings: dict[str, None] = {}
        self.patterns: Counter[str] = Counter()  # how often each was said to have matched
        self.producers: dict[str, None] = {}
        self.gc_pauses: list[tuple[int, int]] = []
        self._in_full = in_full

    def needs(self, entry: ChunkEntry) -> bool:
        has_losses = entry.undeclared_records or not entry.counts.keys().isdisjoint(
            (_WARNING, _TRACE_PATTERN, *_LOSSES)
        )
        return self._in_full or bool(has_losses)

    def add(self, context: Context) -> None:
        chunk = context.chunk
        self.lost["records of undeclared types"] += chunk.entry.undeclared_records
        for event in events(chunk, *_LOSSES):
            amount, cause = _LOSSES[event.type_name]
            tally = self.failed_walks if event.type_name == _FAILED_WALKS else self.lost
            tally[cause or text_of(event, "cause")] += number_of(event, amount)
        for event in events(chunk, _WARNING):
            self.warnings[text_of(event, "message") or "a warning was scrubbed"] = None
        for event in events(chunk, _TRACE_PATTERN):
            self.patterns[text_of(event, "pattern")] += bool(number_of(event, "matched"))
        if self._in_full and chunk.entry.counts:
            self.producers[context.producer] = None
            self._add_pauses(chunk)

    def _add_pauses(self, chunk: Chunk) -> None:
        """Where single pauses were not recorded, a collection's are taken as one."""
        name, length = "jdk.GCPhasePause", "duration"
        if name not in chunk.entry.counts:
            name, length = "jdk.GarbageCollection", "sumOfPauses"
        queries = [
            Query(type_id, time_position(each), factor=at, scale=ns_per_unit(each.fields[at]))
            for type_id, each in chunk.event_types(name)
            if (at := number_position(each, length)) >= 0
        ]
        for batch in chunk.select(queries):
            self.gc_pauses += zip(numbers(batch.times_ns), numbers(batch.weights), strict=True)

    def absorb(self, other: Background) -> None:
        self.lost.update(other.lost)
        self.failed_walks.update(other.failed_walks)
        self.warnings |= other.warnings
        self.patterns.update(other.patterns)
        self.producers |= other.producers
        self.gc_pauses = [*longest_pauses(self.gc_pauses + other.gc_pauses)]

    def origin(self) -> Origin:
        remarks = [f"the recorder warned: {listed(self.warnings, 3)}"] if self.warnings else []
        if unmatched := [pattern for pattern, matches in self.patterns.items() if not matches]:
            remarks.append(f"patterns of --trace that never matched: {listed(unmatched)}")
        return Origin(
            lost=+self.lost,
            failed_walks=+self.failed_walks,
            remarks=tuple(remarks),
            producers=tuple(self.producers),
            gc_pauses=longest_pauses(self.gc_pauses),
        )
