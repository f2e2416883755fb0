"""Decides, chunk by chunk, which events a profile is made from."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jfrtool.formats.columns import ids
from jfrtool.formats.jfr.catalog import EXECUTION_SAMPLE, PROFILES, Measure, Source
from jfrtool.formats.jfr.chunk import NOWHERE, ChunkEntry, Query, reference_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import pooled_text
from jfrtool.formats.observer import Observer

_CPU_STATE = "STATE_DEFAULT"


class Part(NamedTuple):
    """What one chunk gives to a profile."""

    entry: ChunkEntry
    measures: tuple[Measure, ...]


class Sources:
    def __init__(self, chunks: Sequence[ChunkEntry], observer: Observer) -> None:
        self._chunks = chunks
        self._observer = observer
        self.sampled: dict[int, set[str]] = {}  # the profiles in a profiler's chunk, by index

    def available(self) -> list[str]:
        """The profiles that have data."""
        return [
            name
            for name, profile in PROFILES.items()
            if any(next(self._parts(name, source), None) for source in profile.sources)
        ]

    def classify(self) -> None:
        """Read now whatever choosing could need from the chunks."""
        for index in range(len(self._chunks)):
            self._holds(index, "cpu", EXECUTION_SAMPLE)

    def choose(self, name: str) -> tuple[list[Part], list[str]]:
        """The parts to use, and the event types left out because they tell the same story."""
        chosen: list[Part] = []
        left_out: dict[str, None] = {}
        for source in PROFILES[name].sources:
            covered = _Coverage(part.entry for part in chosen)
            for part in self._parts(name, source):
                if covered.includes(part.entry):
                    left_out.update(dict.fromkeys(each.event for each in part.measures))
                else:
                    chosen.append(part)
        return chosen, list(left_out)

    def _parts(self, name: str, source: Source) -> Iterator[Part]:
        for index, entry in enumerate(self._chunks):
            if source.from_jvm in (None, entry.is_from_jvm):
                measures = tuple(m for m in source.measures if self._holds(index, name, m.event))
                if measures:
                    yield Part(entry, measures)

    def _holds(self, index: int, name: str, event: str) -> bool:
        entry = self._chunks[index]
        if event != EXECUTION_SAMPLE or entry.is_from_jvm or event not in entry.counts:
            return event in entry.counts
        if index not in self.sampled:
            with entry.open(self._observer) as chunk:
                self.sampled[index] = set(_sampled_profiles(Context(chunk)))
        return name in self.sampled[index]


def profile_of_state(context: Context, declared: Class) -> Callable[[int], str]:
    """Profilers write CPU and wall samples as one event type, and tell them apart by state."""
    chunk, at = context.chunk, reference_position(declared, "state")
    if at != NOWHERE:
        field = declared.fields[at]
        keys = chunk.pool_keys(field.type)
        if cpu_keys := {key for key in keys if pooled_text(chunk, field, key) == _CPU_STATE}:
            wall_keys = set(keys) - cpu_keys
            return lambda key: "wall" if key in wall_keys else "cpu"
    only = "wall" if context.setting("event") == "wall" else "cpu"
    return lambda _: only


def _sampled_profiles(context: Context) -> Iterator[str]:
    for type_id, declared in context.chunk.event_types(EXECUTION_SAMPLE):
        profile_of = profile_of_state(context, declared)
        query = Query(type_id, key=reference_position(declared, "state"))
        for batch in context.chunk.select([query]):
            yield from map(profile_of, set(ids(batch.keys)))


class _Coverage:
    """The times that some chunks cover, in each file. Other files are other processes."""

    def __init__(self, entries: Iterable[ChunkEntry]) -> None:
        self._spans: defaultdict[object, list[tuple[int, int]]] = defaultdict(list)
        for entry in sorted(entries, key=lambda each: each.start_ns):
            spans = self._spans[entry.origin]
            start, end = entry.start_ns, entry.end_ns
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))

    def includes(self, entry: ChunkEntry) -> bool:
        """Clocks disagree a little, so the overlap must be half of the shorter span."""
        spans = self._spans[entry.origin]
        first = bisect.bisect_left(spans, entry.start_ns, key=lambda span: span[1])
        return any(
            2 * (min(end, entry.end_ns) - max(start, entry.start_ns))
            >= min(end - start, entry.duration_ns)
            for start, end in spans[first : first + 2]
        )
