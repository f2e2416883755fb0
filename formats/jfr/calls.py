"""Traced calls: how long each method's took, and the slowest ones. Memory does not grow with their
number."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from jfrtool.formats.columns import ids, numbers
from jfrtool.formats.jfr.catalog import CALL_RESULT, MEASURE_OF_EVENT, METHOD_TRACE, VARIABLE
from jfrtool.formats.jfr.chunk import NOWHERE, Chunk, ChunkEntry, reference_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import Record, element_value, number_of, text_of
from jfrtool.formats.jfr.selector import Selector
from jfrtool.formats.jfr.slow_times import duration_query
from jfrtool.formats.names import Naming
from jfrtool.formats.observer import Observer
from jfrtool.formats.profile import MAX_CALLS, ProfileBuilder, Thread, TimedCall

if TYPE_CHECKING:
    from jfrtool.formats.recording import Recording
    from jfrtool.formats.request import Request

_DIGITS = 3  # of a percentile, which is as many as are shown


class Variable(NamedTuple):
    is_argument: bool
    name: str
    type: str
    value: str

    @classmethod
    def of(cls, event: Record) -> Variable:
        texts = (text_of(event, name) for name in ("name", "type", "value"))
        return cls(bool(number_of(event, "argument")), *texts)

    def __str__(self) -> str:
        return (
            f"{'argument' if self.is_argument else 'local'} {self.name}: {self.type} = {self.value}"
        )


class Call:
    def __init__(self, start_ns: int, duration_ns: int, method: str, thread: Thread) -> None:
        self.start_ns = start_ns
        self.duration_ns = duration_ns
        self.method = method
        self.thread = thread
        self.outcome = ""  # which the JDK does not record
        self.suspended_ns = 0
        self.variables: list[Variable] = []
        self.omitted_variables = 0

    def __lt__(self, other: Call) -> bool:
        return (self.duration_ns, other.start_ns) < (other.duration_ns, self.start_ns)


class Calls:
    """Those of one row of a table."""

    def __init__(self) -> None:
        self.total_ns = 0
        self.durations: Counter[int] = Counter()  # rounded, so there are few
        self.slowest: list[Call] = []  # a heap

    def percentile_ns(self, percent: int) -> int:
        """By nearest rank."""
        durations = sorted(self.durations)
        ranks = accumulate(self.durations[each] for each in durations)
        wanted = percent * self.durations.total()
        return next(ns for ns, rank in zip(durations, ranks, strict=True) if rank * 100 >= wanted)

    def keep(self, call: Call, most: int) -> None:
        (heapq.heappush if len(self.slowest) < most else heapq.heappushpop)(self.slowest, call)


class _Wish(NamedTuple):
    request: Request
    span_ns: tuple[int, int]
    row_of: Callable[[Thread, str], tuple[str, ...]] | None  # none for one row, with no figures
    most: int


def calls_by_row(
    recording: Recording,
    request: Request,
    row_of: Callable[[Thread, str], tuple[str, ...]] | None,
    most: int,
) -> dict[tuple[str, ...], Calls]:
    """Each row keeps its `most` slowest calls."""
    rows: dict[tuple[str, ...], Calls] = {}
    wish = _Wish(request, recording.span_ns, row_of, most)
    for found in recording.map_chunks(partial(_read, wish)):
        for name, calls in found.items():
            row = rows.setdefault(name, Calls())
            row.total_ns += calls.total_ns
            row.durations.update(calls.durations)
            for call in calls.slowest:
                row.keep(call, most)
    return rows


def calls_for_timeline(recording: Recording, request: Request) -> tuple[TimedCall, ...]:
    """Filters on stacks and states are about samples, and do not apply."""
    filters = request.filters._replace(states=frozenset(), include=(), exclude=())
    rows = calls_by_row(recording, request._replace(filters=filters), None, MAX_CALLS)
    return tuple(
        sorted(
            TimedCall(each.start_ns, each.duration_ns, each.method, f"{each.thread}", each.outcome)
            for row in rows.values()
            for each in row.slowest
        )
    )


def _read(
    wish: _Wish, chunks: Sequence[ChunkEntry], observer: Observer
) -> dict[tuple[str, ...], Calls]:
    reader = _Reader(wish)
    for entry in (each for each in chunks if METHOD_TRACE in each.counts):
        with entry.open(observer) as chunk:
            reader.add(Context(chunk))
    return reader.rows


class _Reader:
    def __init__(self, wish: _Wish) -> None:
        self.rows: dict[tuple[str, ...], Calls] = {}
        self._wish = wish
        self._naming = wish.request.naming._replace(lines=False, annotate=False)
        self._selector = Selector(
            wish.request.filters, wish.request.naming, ProfileBuilder(), wish.span_ns
        )

    def add(self, context: Context) -> None:
        earlier = {id(call): call for call in self._kept()}
        for type_id, declared in context.chunk.event_types(METHOD_TRACE):
            self._add_calls(context, type_id, declared)
        if new := [call for call in self._kept() if id(call) not in earlier]:
            self._add_details(context, new)

    def _kept(self) -> Iterator[Call]:
        return (call for row in self.rows.values() for call in row.slowest)

    def _add_calls(self, context: Context, type_id: int, declared: Class) -> None:
        selector, (request, _, row_of, most) = self._selector, self._wish
        timed = duration_query(type_id, declared, reference_position(declared, "method"))
        query = selector.query(context, type_id, declared, MEASURE_OF_EVENT[METHOD_TRACE])._replace(
            resolves_stack=request.filters.has_frames,
            factor=timed.factor,
            scale=timed.scale,
            key=timed.key,
        )
        threads: list[Thread] = []

        @cache
        def identify(key: int, number: int) -> tuple[Calls, str, Thread]:
            if number >= len(threads):
                threads[:] = selector.builder.threads
            method = _method_name(context.chunk, declared, timed.key, key, self._naming)
            name = row_of(threads[number], method) if row_of else ()
            return self.rows.setdefault(name, Calls()), method, threads[number]

        for batch in selector.select(context.chunk, [query]):
            times, durations, thread_numbers = map(
                numbers, (batch.times_ns, batch.weights, batch.threads)
            )
            identities = map(identify, ids(batch.keys), thread_numbers)
            for start_ns, ns, (row, method, thread) in zip(
                times, durations, identities, strict=True
            ):
                if row_of:
                    row.total_ns += ns
                    row.durations[round(ns, _DIGITS - len(str(ns)))] += 1
                if len(row.slowest) < most or ns > row.slowest[0].duration_ns:
                    row.keep(Call(start_ns, ns, method, thread), most)

    def _add_details(self, context: Context, calls: list[Call]) -> None:
        """They are in the chunk of their call, and have its start, duration and thread."""
        chunk = context.chunk
        wanted = {(call.start_ns, call.duration_ns, call.thread): call for call in calls}
        starts = {call.start_ns for call in calls}
        names = (CALL_RESULT, VARIABLE) if self._wish.row_of else (CALL_RESULT,)
        for type_id, declared in chunk.event_types(*names):
            at = reference_position(declared, "eventThread")
            field = None if at == NOWHERE else declared.fields[at]
            for batch in chunk.select([duration_query(type_id, declared, at)]):
                times = numbers(batch.times_ns)
                for row in (row for row, time in enumerate(times) if time in starts):
                    thread = context.thread(field, ids(batch.keys)[row])
                    if call := wanted.get((times[row], numbers(batch.weights)[row], thread)):
                        _, values = chunk.native.event(numbers(batch.offsets)[row])
                        self._add_detail(call, Record(chunk, declared, values))

    def _add_detail(self, call: Call, event: Record) -> None:
        if event.type_name == VARIABLE:
            call.variables.append(Variable.of(event))
            return
        call.outcome = text_of(event, "outcome")
        if exception := _class_name(getattr(event, "exception", None)):
            call.outcome += f" {self._naming.class_leaf(exception).name}"
        call.suspended_ns = number_of(event, "suspended")
        call.omitted_variables = number_of(event, "omittedVariables")


def _class_name(value: object) -> str:
    return text_of(value, "name") if isinstance(value, Record) else ""


def _method_name(chunk: Chunk, declared: Class, at: int, key: int, naming: Naming) -> str:
    found = None if at == NOWHERE else element_value(chunk, declared.fields[at], key)
    method = found if isinstance(found, Record) else None
    owner = _class_name(getattr(method, "type", None))
    return naming.method(owner, text_of(method, "name"), text_of(method, "descriptor"), "", 0).name
