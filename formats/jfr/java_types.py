"""The events that the sampler writes in a JVM, as the JDK and async-profiler declare them."""

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import Field


def _long(name: str, meaning: str, unit: str | None = None) -> Field:
    return Field(name, "long", annotations=(jdk.annotate(meaning, unit),))


_DURATION = _long("duration", "Timespan", "TICKS")
_ORIGIN = jdk.reference("eventThread", jdk.THREAD), jdk.reference("stackTrace", jdk.STACK_TRACE)
_OBJECT_CLASS = jdk.reference("objectClass", jdk.CLASS)
_ADDRESS = _long("address", "MemoryAddress")

JAVA_EVENTS = (
    jdk.event(
        "jdk.ObjectAllocationSample",
        "Object Allocation Sample",
        *_ORIGIN,
        _OBJECT_CLASS,
        _long("weight", "DataAmount", "BYTES"),
    ),
    # Its size is that of all the objects that it stands for.
    jdk.event(
        "profiler.LiveObject",
        "Live Object",
        *_ORIGIN,
        _OBJECT_CLASS,
        _long("allocationSize", "DataAmount", "BYTES"),
        _long("allocationTime", "Timestamp", "TICKS"),
    ),
    jdk.event(
        "jdk.JavaMonitorEnter",
        "Java Monitor Blocked",
        _DURATION,
        *_ORIGIN,
        jdk.reference("monitorClass", jdk.CLASS),
        jdk.reference("previousOwner", jdk.THREAD),
        _ADDRESS,
    ),
    jdk.event(
        "jdk.ThreadPark",
        "Java Thread Park",
        _DURATION,
        *_ORIGIN,
        jdk.reference("parkedClass", jdk.CLASS),
        _long("timeout", "Timespan", "NANOSECONDS"),
        _long("until", "Timestamp", "MILLISECONDS_SINCE_EPOCH"),
        _ADDRESS,
    ),
)
