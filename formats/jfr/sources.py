"""Decides, chunk by chunk, which events a profile is made from."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jfrtool.formats.columns import ids
from jfrtool.formats.inputs import Input
from jfrtool.formats.jfr.catalog import EXECUTION_SAMPLE, PROFILES, Measure, Source
from jfrtool.formats.jfr.chunk import NOWHERE, ChunkEntry, Query, reference_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import pooled_text
from jfrtool.formats.observer import Observer

_CPU_STATE = "STATE_DEFAULT"
PERF_SAMPLE = "jfrtool.PerfSample"


class Part(NamedTuple):
    """What one chunk gives to a profile."""

    entry: ChunkEntry
    measures: tuple[Measure, ...]


class Traits(NamedTuple):
    """What choosing needs to know of a chunk, beyond its index."""

    pid: int  # 0 if it does not say
    sampled: frozenset[str]  # the profiles that a profiler's `jdk.ExecutionSample` events are for
    perf_events: tuple[tuple[str, str], ...] = ()  # each with the event type of its samples


class Sources:
    def __init__(self, chunks: Sequence[ChunkEntry], observer: Observer) -> None:
        self._chunks = chunks
        self._observer = observer
        self.traits: dict[int, Traits] = {}  # by position; read when first needed

    def available(self) -> list[str]:
        """The profiles that have data. That of a perf event has the event's name."""
        usual = [
            name
            for name, profile in PROFILES.items()
            if any(next(self._parts(name, source), None) for source in profile.sources)
        ]
        return usual + sorted({name for _, name, _ in self._perf_events()})

    def _perf_events(self) -> Iterator[tuple[ChunkEntry, str, str]]:
        for index, entry in enumerate(self._chunks):
            if PERF_SAMPLE in entry.counts or (
                EXECUTION_SAMPLE in entry.counts and not entry.is_from_jvm
            ):
                yield from ((entry, *each) for each in self._traits(index).perf_events)

    def classify(self) -> None:
        """Read now whatever choosing could need from the chunks."""
        for index in range(len(self._chunks)):
            self._traits(index)

    def choose(self, name: str) -> tuple[list[Part], list[str]]:
        """The parts to use, and the event types left out because they tell the same story."""
        if name not in PROFILES:
            return [
                Part(entry, (Measure(event, "count" if event == PERF_SAMPLE else ""),))
                for entry, each, event in self._perf_events()
                if each == name
            ], []
        chosen: list[tuple[int, Part]] = []
        left_out: dict[str, None] = {}
        for source in PROFILES[name].sources:
            parts = [*self._parts(name, source)]
            covered = _Coverage((part.entry, self._traits(at).pid) for at, part in chosen if parts)
            is_first, served = not chosen, {part.entry.origin for _, part in chosen}
            for at, part in parts:
                if (source.is_stand_in and part.entry.origin in served) or (
                    not is_first and covered.includes(part.entry, self._traits(at).pid)
                ):
                    left_out.update(dict.fromkeys(each.event for each in part.measures))
                else:
                    chosen.append((at, part))
        return [part for _, part in chosen], list(left_out)

    def _parts(self, name: str, source: Source) -> Iterator[tuple[int, Part]]:
        for index, entry in enumerate(self._chunks):
            if source.from_jvm in (None, entry.is_from_jvm):
                measures = tuple(m for m in source.measures if self._holds(index, name, m.event))
                if measures:
                    yield index, Part(entry, measures)

    def _holds(self, index: int, name: str, event: str) -> bool:
        entry = self._chunks[index]
        if event != EXECUTION_SAMPLE or entry.is_from_jvm or event not in entry.counts:
            return event in entry.counts
        return name in self._traits(index).sampled

    def _traits(self, index: int) -> Traits:
        if index not in self.traits:
            entry = self._chunks[index]
            with entry.open(self._observer) as chunk:
                context = Context(chunk)
                is_plain = entry.is_from_jvm or _own_counter(context)
                sampled = frozenset(() if is_plain else _sampled_profiles(context))
                perf_events = tuple(dict(_sampled_perf_events(context)).items())
                self.traits[index] = Traits(context.process.pid, sampled, perf_events)
        return self.traits[index]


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


def _own_counter(context: Context) -> str | None:
    """The perf event that `jdk.ExecutionSample` stands for in a chunk of the sampler's."""
    return context.counter if PERF_SAMPLE in context.chunk.metadata.classes else None


def perf_event_of_key(context: Context, declared: Class) -> tuple[int, Callable[[int], str]]:
    """The field of a `jfrtool.PerfSample` that tells its event, and how to read it."""
    at = reference_position(declared, "event")
    chunk = context.chunk
    return at, lambda key: "" if at == NOWHERE else pooled_text(chunk, declared.fields[at], key)


def _sampled_perf_events(context: Context) -> Iterator[tuple[str, str]]:
    counts = context.chunk.entry.counts
    found = [(_own_counter(context), EXECUTION_SAMPLE)] if EXECUTION_SAMPLE in counts else []
    for type_id, declared in context.chunk.event_types(PERF_SAMPLE):
        at, name_of = perf_event_of_key(context, declared)
        queries = [Query(type_id, key=at)]
        for batch in context.chunk.select(queries) if PERF_SAMPLE in counts else ():
            found += ((name_of(key), PERF_SAMPLE) for key in set(ids(batch.keys)))
    return ((name, event) for name, event in found if name and name not in PROFILES)


class _Coverage:
    """The times that some chunks cover, by file and process. A chunk with no pid may be any's."""

    def __init__(self, entries_and_pids: Iterable[tuple[ChunkEntry, int]]) -> None:
        self._spans: defaultdict[tuple[Input, int | None], list[tuple[int, int]]] = defaultdict(
            list
        )
        for entry, pid in sorted(entries_and_pids, key=lambda each: each[0].start_ns):
            for spans in (self._spans[entry.origin, pid], self._spans[entry.origin, None]):
                start, end = entry.start_ns, entry.end_ns
                if spans and start <= spans[-1][1]:
                    start, end = spans[-1][0], max(end, spans.pop()[1])
                spans.append((start, end))

    def includes(self, entry: ChunkEntry, pid: int) -> bool:
        pids = (pid, 0) if pid else (None,)
        return any(_overlaps(self._spans[entry.origin, each], entry) for each in pids)


def _overlaps(spans: list[tuple[int, int]], entry: ChunkEntry) -> bool:
    """Clocks disagree a little, so the overlap must be half of the shorter span."""
    first = bisect.bisect_left(spans, entry.start_ns, key=lambda span: span[1])
    return any(
        2 * (min(end, entry.end_ns) - max(start, entry.start_ns))
        >= min(end - start, entry.duration_ns)
        for start, end in spans[first : first + 2]
    )
