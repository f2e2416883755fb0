"""From the events of chunks to a profile."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import partial
from typing import NamedTuple

from jfrtool.formats.columns import ids
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.jfr import catalog
from jfrtool.formats.jfr.catalog import Measure
from jfrtool.formats.jfr.chunk import (
    NOWHERE,
    Batch,
    Chunk,
    ChunkEntry,
    Query,
    number_position,
    reference_position,
)
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.leaks import ADDRESS, Leaks
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import ns_per_unit, pooled_text
from jfrtool.formats.jfr.selector import Selector, gated
from jfrtool.formats.jfr.sources import PERF_SAMPLE, Part, perf_event_of_key, profile_of_state
from jfrtool.formats.profile import Origin, Profile, ProfileBuilder
from jfrtool.formats.units import counted


class Weight(Enum):
    USUAL = "usual"
    TOTAL = "total"  # samples become nanoseconds
    COUNT = "count"


class NoWeight(Exception):
    """An event type lacks the field that gives its weight."""

    def __init__(self, profile: str, cause: str) -> None:
        self.profile = profile
        self.cause = cause


class Plan(NamedTuple):
    """How to make one profile."""

    name: str
    parts: Sequence[Part]
    weight: Weight
    needs_stacks: bool = True
    remarks: tuple[str, ...] = ()
    is_of_perf_event: bool = False

    @property
    def unit(self) -> str:
        if self.is_of_perf_event:
            return "samples" if self.weight is Weight.COUNT else "events"
        if self.weight is Weight.COUNT:
            return "events"
        usual = catalog.PROFILES[self.name].unit if self.name in catalog.PROFILES else "samples"
        return "nanoseconds" if self.weight is Weight.TOTAL and usual == "samples" else usual

    @property
    def event_types(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.event for part in self.parts for each in part.measures))


class Gathered(NamedTuple):
    """What a gatherer holds, fit to send to another process."""

    profile: Profile
    leaks: Leaks | None
    counters: dict[str, None]
    unresolved: int


class Gatherer:
    """Adds one profile's events to a builder, a chunk at a time."""

    def __init__(self, plan: Plan, selector: Selector, builder: ProfileBuilder) -> None:
        self.plan = plan
        self.builder = builder
        self._selector = selector
        self._parts = {id(part.entry): part for part in plan.parts}
        self._leaks = Leaks() if plan.name == "leak" else None
        self._counters: dict[str, None] = {}
        self._unresolved = 0

    @property
    def paired_allocations(self) -> bool:
        """Whether any passed the filters, in a search for leaks."""
        return bool(self._leaks and self._leaks.saw_allocations)

    def needs(self, entry: ChunkEntry) -> bool:
        return id(entry) in self._parts or bool(self._leaks and catalog.FREE in entry.counts)

    def check(self, context: Context) -> None:
        """Raises what `add` would, before any work is done."""
        if part := self._parts.get(id(context.chunk.entry)):
            list(_queries(self.plan, part, self._selector, context))

    def add(self, context: Context) -> None:
        chunk = context.chunk
        if self._leaks:
            self._leaks.add_frees(context)
        if not (part := self._parts.get(id(chunk.entry))):
            return
        unresolved_before = chunk.unresolved_stacks
        asked = _queries(self.plan, part, self._selector, context)
        for batch in self._selector.select(chunk, asked):
            if self._leaks:
                self._leaks.add_allocations(context, batch)
            else:
                self.keep(batch)
        self._unresolved += chunk.unresolved_stacks - unresolved_before
        if self.plan.name == "cpu" and context.counter:
            self._counters[context.counter] = None

    def keep(self, batch: Batch) -> None:
        self.builder.tally.add(batch.nodes, batch.threads, batch.times_ns, batch.weights)

    def gathered(self) -> Gathered:
        profile = Profile(self.plan.name, self.plan.unit, Origin(), self.builder)
        return Gathered(profile, self._leaks, self._counters, self._unresolved)

    def absorb(self, other: Gathered) -> None:
        self.builder.add_profile(other.profile)
        if self._leaks and other.leaks:
            self._leaks.absorb(other.leaks, partial(self.builder.adopt, other.profile))
        self._counters |= other.counters
        self._unresolved += other.unresolved

    def finish(self) -> list[str]:
        """Gives remarks on the events."""
        remarks = [f"samples were taken on {each}, not on CPU time" for each in self._counters]
        if self._unresolved:
            remarks.append(f"the recording lacks the stack of {counted(self._unresolved, 'event')}")
        if self._leaks:
            self.keep(self._leaks.unfreed())
            if not self._leaks.saw_frees:
                remarks.append("no frees were recorded, so every allocation counts as a leak")
        return remarks


def _queries(plan: Plan, part: Part, selector: Selector, context: Context) -> Iterator[Query]:
    for measure in part.measures:
        for type_id, declared in context.chunk.event_types(measure.event):
            query = selector.query(context, type_id, declared, measure)
            query = query._replace(resolves_stack=plan.needs_stacks)
            if plan.name == "leak":
                query = query._replace(key=number_position(declared, ADDRESS))
            if plan.name in catalog.PROFILES:
                query = _without_other_stories(query, plan.name, context, declared)
            if plan.weight is not Weight.COUNT:
                query = _weighed(query, plan.name, declared, measure)
            if plan.is_of_perf_event:
                query = _of_perf_event(query, plan, context, declared)
            if plan.unit == "nanoseconds" and not measure.weight:
                query = _timed(query, plan.name, context, declared)
            yield query


def _without_other_stories(query: Query, name: str, context: Context, declared: Class) -> Query:
    if declared.name == catalog.EXECUTION_SAMPLE and not context.chunk.entry.is_from_jvm:
        profile_of = profile_of_state(context, declared)
        state = reference_position(declared, "state")
        return gated(query, state, lambda key: profile_of(key) == name)
    if declared.name == catalog.EXCEPTION_THROW:
        # The JDK reports each Error once as an error, and twice more as an exception.
        errors = set(_error_classes(context.chunk))
        at, class_of = _thrown_class(context.chunk, declared)
        return gated(query, at, lambda key: class_of(key) not in errors) if errors else query
    return query


def _of_perf_event(query: Query, plan: Plan, context: Context, declared: Class) -> Query:
    if declared.name == PERF_SAMPLE:
        at, name_of = perf_event_of_key(context, declared)
        return gated(query, at, lambda key: name_of(key) == plan.name)
    period = context.setting("interval", declared.name)
    is_scaled = plan.weight is not Weight.COUNT and period.isdecimal() and len(period) <= 18
    return query._replace(scale=int(period)) if is_scaled else query


def _thrown_class(chunk: Chunk, declared: Class) -> tuple[int, Callable[[int], str]]:
    at = reference_position(declared, "thrownClass")
    return at, lambda key: "" if at == NOWHERE else pooled_text(chunk, declared.fields[at], key)


def _error_classes(chunk: Chunk) -> Iterator[str]:
    for type_id, declared in chunk.event_types(catalog.ERROR_THROW):
        at, class_of = _thrown_class(chunk, declared)
        for batch in chunk.select([Query(type_id, key=at)]):
            yield from filter(None, map(class_of, set(ids(batch.keys))))


def _weighed(query: Query, name: str, declared: Class, measure: Measure) -> Query:
    query = query._replace(second_factor=number_position(declared, measure.times))
    if not measure.weight:
        return query
    factor = number_position(declared, measure.weight, measure.if_zero)
    if factor == NOWHERE:
        raise NoWeight(name, f"{declared.name} has no {measure.weight} here")
    fallback = number_position(declared, measure.if_zero)
    return query._replace(
        factor=factor, fallback=fallback, scale=ns_per_unit(declared.fields[factor])
    )


def _timed(query: Query, name: str, context: Context, declared: Class) -> Query:
    period = number_position(declared, "samplingPeriod")
    if period != NOWHERE:
        return query._replace(factor=period, scale=ns_per_unit(declared.fields[period]))
    interval_ns = context.interval_ns(declared.name, is_wall=name == "wall")
    if not interval_ns:
        raise JfrtoolError(
            f"{context.chunk.entry.origin.name}: does not say how much time a sample stands for, "
            "so there is no total; leave out --total"
        )
    return query._replace(scale=interval_ns)
