"""`--slower-than`: when each thread was inside a slow traced call.

A call is written when it ends, which can be many chunks or files after its samples. So all calls
are read first.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from jfrtool.formats.columns import ids, numbers
from jfrtool.formats.errors import NothingSelected
from jfrtool.formats.filters import Filters, SlowTimes
from jfrtool.formats.jfr.catalog import CALL_RESULT, METHOD_TRACE
from jfrtool.formats.jfr.chunk import (
    NOWHERE,
    Chunk,
    ChunkEntry,
    Query,
    number_position,
    thread_position,
    time_position,
)
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import ns_per_unit
from jfrtool.formats.observer import Observer
from jfrtool.formats.units import counted, format_duration

if TYPE_CHECKING:
    from jfrtool.formats.recording import Recording

_LATEST_NS = 2**63 - 1


class _Found(NamedTuple):
    calls: dict[Hashable, array[int]]  # by thread: starts and ends, in turn
    longest_ns: int
    suspended: int


def with_slow_times(recording: Recording, filters: Filters) -> Filters:
    least_ns = filters.slower_than_ns
    if least_ns is None or filters.slow_times:
        return filters
    if METHOD_TRACE not in recording.event_counts:
        raise NothingSelected(
            f"{recording.name}: has no traced calls, which --slower-than needs; "
            "record with --trace PATTERN"
        )
    calls: defaultdict[Hashable, array[int]] = defaultdict(partial(array, "q"))
    longest_ns = suspended = 0
    for found in recording.map_chunks(partial(_find, least_ns)):
        for thread, edges in found.calls.items():
            calls[thread] += edges
        longest_ns, suspended = max(longest_ns, found.longest_ns), suspended + found.suspended
    if not calls:
        raise NothingSelected(
            f"{recording.name}: no traced call took {format_duration(least_ns)}; "
            f"the slowest took {format_duration(longest_ns)}"
        )
    windows = array("q")
    for number, edges in enumerate(calls.values()):
        for start_ns, end_ns in _joined(edges):
            windows.extend((number, start_ns, end_ns))
    count = sum(map(len, calls.values())) // 2
    times = SlowTimes(
        {thread: number for number, thread in enumerate(calls)},
        windows.tobytes(),
        (*_remarks(count, least_ns, suspended),),
    )
    return filters._replace(slow_times=times)


def _remarks(count: int, least_ns: int, suspended: int) -> Iterator[str]:
    yield f"only within {counted(count, 'traced call')} of {format_duration(least_ns)} or more"
    if suspended:
        yield (
            f"{suspended:,} of those paused, as generators and coroutines do, and what their "
            "threads ran meanwhile counts too; `-I FUNCTION` leaves that out"
        )


def duration_query(type_id: int, declared: Class, key: int) -> Query:
    """The weight of each event is its duration."""
    at = number_position(declared, "duration")
    scale = 0 if at == NOWHERE else ns_per_unit(declared.fields[at])
    return Query(type_id, time_position(declared), factor=at, scale=scale, key=key)


def _find(least_ns: int, chunks: Sequence[ChunkEntry], observer: Observer) -> _Found:
    calls: defaultdict[Hashable, array[int]] = defaultdict(partial(array, "q"))
    longest_ns = suspended = 0
    for entry in (each for each in chunks if METHOD_TRACE in each.counts):
        with entry.open(observer) as chunk:
            context = Context(chunk)
            for type_id, declared in chunk.event_types(METHOD_TRACE):
                at = thread_position(declared)
                field = None if at == NOWHERE else declared.fields[at]
                of_key: dict[int, array[int]] = {}
                for batch in chunk.select([duration_query(type_id, declared, at)]):
                    durations = numbers(batch.weights)
                    longest_ns = max(longest_ns, max(durations))
                    rows = zip(numbers(batch.times_ns), durations, ids(batch.keys), strict=True)
                    for start_ns, ns, key in (row for row in rows if row[1] >= least_ns):
                        if key not in of_key:
                            of_key[key] = calls[context.thread_identity(field, key)]
                        of_key[key].extend((start_ns, min(start_ns + ns, _LATEST_NS)))
            suspended += _count_suspended(chunk, least_ns)
    return _Found(dict(calls), longest_ns, suspended)


def _count_suspended(chunk: Chunk, least_ns: int) -> int:
    queries = [
        duration_query(type_id, declared, number_position(declared, "suspended"))
        for type_id, declared in chunk.event_types(CALL_RESULT)
    ]
    return sum(
        ns >= least_ns and paused_ns > 0
        for batch in chunk.select(queries)
        if any(ids(batch.keys))
        for ns, paused_ns in zip(numbers(batch.weights), ids(batch.keys), strict=True)
    )


def _joined(edges: array[int]) -> Iterator[tuple[int, int]]:
    """Calls nest, and spans can overlap."""
    calls = sorted(zip(edges[::2], edges[1::2], strict=True))
    first_ns, last_ns = calls[0]
    for start_ns, end_ns in calls:
        if start_ns > last_ns:
            yield first_ns, last_ns
            first_ns = start_ns
        last_ns = max(last_ns, end_ns)
    yield first_ns, last_ns
