"""The events of a traced call. They are tied together by their start, duration and thread."""

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import STRING, Field


def _timespan(name: str, unit: str) -> Field:
    return Field(name, "long", annotations=(jdk.annotate("Timespan", unit),))


_CALL = _timespan("duration", "TICKS"), jdk.reference("eventThread", jdk.THREAD)
_VARIABLE = Field("argument", "boolean"), *(Field(n, STRING) for n in ("name", "type", "value"))

TRACE_EVENTS = (
    jdk.event(
        "jdk.MethodTrace",
        "Method Trace",
        *_CALL,
        jdk.reference("stackTrace", jdk.STACK_TRACE),
        jdk.reference("method", jdk.METHOD),
    ),
    jdk.event(
        "jfrtool.CallResult",
        "Traced Call's Result",
        *_CALL,
        Field("outcome", STRING),
        jdk.reference("exception", jdk.CLASS),
        _timespan("suspended", "NANOSECONDS"),
        Field("omittedVariables", "int"),
    ),
    jdk.event(
        "jfrtool.Variable",
        "Traced Call's Variable",
        *_CALL,
        *_VARIABLE,
    ),
    # For `stacks --locals`. `frame` counts the Python frames of the thread's sample, from its leaf.
    jdk.event(
        "jfrtool.FrameVariable", "Frame's Variable", _CALL[1], Field("frame", "int"), *_VARIABLE
    ),
    jdk.event(
        "jfrtool.TracePattern",
        "Trace Pattern",
        Field("pattern", STRING),
        _timespan("threshold", "NANOSECONDS"),
        Field("matched", "boolean"),
    ),
)
