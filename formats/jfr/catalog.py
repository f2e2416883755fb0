"""Which events make which profile, and how they are weighed."""

from __future__ import annotations

from typing import NamedTuple

from jfrtool.formats.jfr.chunk import Leaf

EXECUTION_SAMPLE = "jdk.ExecutionSample"
EXCEPTION_THROW = "jdk.JavaExceptionThrow"
ERROR_THROW = "jdk.JavaErrorThrow"
MALLOC = "profiler.Malloc"
FREE = "profiler.Free"
METHOD_TRACE = "jdk.MethodTrace"
CALL_RESULT = "jfrtool.CallResult"
VARIABLE = "jfrtool.Variable"


class Measure(NamedTuple):
    """An event type, and the fields that give its weight and its leaf frame."""

    event: str
    weight: str = ""
    if_zero: str = ""
    times: str = ""
    leaf: str = ""
    leaf_kind: Leaf = Leaf.CLASS


class Source(NamedTuple):
    """Event types that together give a whole profile."""

    measures: tuple[Measure, ...]
    from_jvm: bool | None = None  # whose chunks it is found in; None for anyone's
    is_stand_in: bool = False  # only for a file that has none of the earlier sources


class ProfileType(NamedTuple):
    unit: str
    sources: tuple[Source, ...]  # of those that cover the same time, the first is used


def _source(*measures: Measure, from_jvm: bool | None = None) -> Source:
    return Source(measures, from_jvm)


def _timed(event: str, leaf: str = "") -> Measure:
    return Measure(event, "duration", leaf=leaf)


def _allocation(event: str, weight: str, if_zero: str = "", times: str = "") -> Measure:
    return Measure(event, weight, if_zero, times, "objectClass")


_MALLOC = ProfileType("bytes", (_source(Measure(MALLOC, "size")),))

# With no choice made, the first that has data is used.
PROFILES = {
    "cpu": ProfileType(
        "samples",
        (
            _source(Measure("datadog.ExecutionSample", times="weight")),
            _source(Measure(EXECUTION_SAMPLE), from_jvm=False),
            _source(Measure("jdk.CPUTimeSample")),
            _source(Measure(EXECUTION_SAMPLE), from_jvm=True),
        ),
    ),
    "wall": ProfileType(
        "samples",
        (
            _source(
                Measure("profiler.WallClockSample", times="samples"),
                Measure(EXECUTION_SAMPLE),
                from_jvm=False,
            ),
            _source(Measure("datadog.MethodSample", times="weight")),
        ),
    ),
    "alloc": ProfileType(
        "bytes",
        (
            _source(
                _allocation("jdk.ObjectAllocationInNewTLAB", "tlabSize", if_zero="allocationSize"),
                _allocation("jdk.ObjectAllocationOutsideTLAB", "allocationSize"),
            ),
            _source(_allocation("jdk.ObjectAllocationSample", "weight")),
            _source(_allocation("datadog.ObjectSample", "size", times="weight")),
            Source((Measure(MALLOC, "size"),), is_stand_in=True),
        ),
    ),
    "live": ProfileType(
        "bytes",
        (
            _source(_allocation("profiler.LiveObject", "allocationSize")),
            _source(_allocation("datadog.HeapLiveObject", "size", times="weight")),
            _source(Measure("jdk.OldObjectSample", "objectSize", leaf="object")),
        ),
    ),
    "lock": ProfileType(
        "nanoseconds",
        (
            _source(
                _timed("jdk.JavaMonitorEnter", "monitorClass"),
                _timed("jdk.ThreadPark", "parkedClass"),
                _timed("profiler.NativeLock"),
            ),
        ),
    ),
    "nativemem": _MALLOC,
    "leak": _MALLOC,
    "exceptions": ProfileType(
        "events",
        (
            _source(Measure(EXCEPTION_THROW), Measure(ERROR_THROW)),
            _source(Measure("datadog.ExceptionSample")),
        ),
    ),
    "io": ProfileType(
        "nanoseconds",
        (
            _source(
                _timed("jdk.FileRead"),
                _timed("jdk.FileWrite"),
                _timed("jdk.SocketRead"),
                _timed("jdk.SocketWrite"),
            ),
        ),
    ),
    "trace": ProfileType(
        "nanoseconds",
        (_source(Measure(METHOD_TRACE, "duration", leaf="method", leaf_kind=Leaf.METHOD)),),
    ),
}

MEASURE_OF_EVENT = {
    measure.event: measure
    for profile in PROFILES.values()
    for source in profile.sources
    for measure in source.measures
}
