"""The types that the sampler writes. `jfrtool.*` events hold what the JDK's types cannot."""

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.java_types import JAVA_EVENTS
from jfrtool.formats.jfr.metadata import STRING, Class, Field, Metadata
from jfrtool.formats.jfr.trace_types import TRACE_EVENTS


def _address(name: str) -> Field:
    return Field(name, "long", annotations=(jdk.annotate("MemoryAddress"),))


# Each count is what has been added since the previous event with that cause.
_TALLY = (Field("cause", STRING), Field("count", "long"))
_ORIGIN = (jdk.reference("eventThread", jdk.THREAD), jdk.reference("stackTrace", jdk.STACK_TRACE))

OWN_TYPES = Metadata.declare(
    (
        *map(Class, ("boolean", "int", "long", STRING)),
        *jdk.ANNOTATION_CLASSES,
        jdk.THREAD_CLASS,
        *jdk.STACK_CLASSES,
        jdk.EXECUTION_SAMPLE,
        jdk.ACTIVE_SETTING,
        jdk.event(
            "profiler.Malloc",
            "Native Allocation",
            *_ORIGIN,
            _address("address"),
            Field("size", "long", annotations=(jdk.annotate("DataAmount", "BYTES"),)),
        ),
        jdk.event("profiler.Free", "Native Free", *_ORIGIN, _address("address")),
        jdk.event(
            "profiler.NativeLock",
            "Native Lock Wait",
            Field("duration", "long", annotations=(jdk.annotate("Timespan", "TICKS"),)),
            *_ORIGIN,
            _address("address"),
        ),
        jdk.event(
            "jfrtool.Process",
            "Process",
            Field("pid", "long"),
            Field("parentPid", "long"),
            Field("name", STRING),
            Field("runtime", STRING),
        ),
        jdk.event(
            "jfrtool.Module",
            "Module",
            jdk.reference("module", jdk.CLASS),
            Field("path", STRING),
            Field("buildId", STRING),
        ),
        jdk.event(
            "jfrtool.Function",
            "Function",
            jdk.reference("method", jdk.METHOD),
            _address("address"),
            Field("language", STRING),
            Field("sourceFile", STRING),
        ),
        jdk.event("jfrtool.LostSamples", "Lost Samples", *_TALLY),
        jdk.event("jfrtool.FailedWalks", "Failed Stack Walks", *_TALLY),
        # The signal that killed the process, with its `si_code` and, for a fault, its `si_addr`.
        jdk.event(
            "jfrtool.Crash",
            "Crash",
            *_ORIGIN,
            Field("signal", STRING),
            Field("code", "long"),
            _address("address"),
        ),
        # What the recording lacks but cannot count, such as a child that could not be followed.
        jdk.event("jfrtool.Warning", "Warning", Field("message", STRING)),
        jdk.event(
            "profiler.WallClockSample",
            "Wall Clock Sample",
            *jdk.EXECUTION_SAMPLE.fields[1:],
            Field("samples", "int"),
            Field("timeSpan", "long", annotations=(jdk.annotate("Timespan", "TICKS"),)),
        ),
        # `count` occurrences of a perf event, where `jdk.ExecutionSample` stands for another.
        jdk.event(
            "jfrtool.PerfSample",
            "Perf Event Sample",
            jdk.reference("eventThread", jdk.THREAD),
            jdk.reference("stackTrace", jdk.STACK_TRACE),
            jdk.reference("event", jdk.CLASS),
            Field("count", "long"),
        ),
        *JAVA_EVENTS,
        *TRACE_EVENTS,
    )
)
