"""The JDK's own types, as jfrtool declares them.

Other readers take these fields by position, so none may be added, removed or moved.
"""

from jfrtool.formats.jfr.metadata import ANNOTATION, EVENT, STRING, Annotation, Class, Field

THREAD = "java.lang.Thread"
CLASS = "java.lang.Class"
SYMBOL = "jdk.types.Symbol"
METHOD = "jdk.types.Method"
FRAME_TYPE = "jdk.types.FrameType"
THREAD_STATE = "jdk.types.ThreadState"
STACK_FRAME = "jdk.types.StackFrame"
STACK_TRACE = "jdk.types.StackTrace"

# In the order of their ids, which jfrconv takes for granted.
FRAME_TYPES = ("Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled")

# What marks a method as a C, C++ or kernel function; its class is then its library.
NATIVE_DESCRIPTOR = "()L;"
KERNEL_DESCRIPTOR = "(Lk;)L;"
# A C function where it is only the Python interpreter at work.
INTERPRETER_DESCRIPTOR = "()Lpython/Interpreter;"
# A Python function; its class is its module.
PYTHON_DESCRIPTOR = "()Lpython/Object;"


def annotate(name: str, value: str | None = None) -> Annotation:
    return Annotation(f"jdk.jfr.{name}", {} if value is None else {"value": value})


def reference(name: str, pool: str) -> Field:
    return Field(name, pool, pooled=True)


def event(name: str, label: str, *fields: Field) -> Class:
    start = Field("startTime", "long", annotations=(annotate("Timestamp", "TICKS"),))
    return Class(name, (start, *fields), EVENT, annotations=(annotate("Label", label),))


def _annotation_class(name: str, *fields: Field, is_unit: bool = False) -> Class:
    marks = (annotate("ContentType"),) if is_unit else ()
    return Class(f"jdk.jfr.{name}", fields, ANNOTATION, annotations=marks)


_VALUE = Field("value", STRING)

ANNOTATION_CLASSES = (
    _annotation_class("ContentType"),
    _annotation_class("Label", _VALUE),
    _annotation_class("Timestamp", _VALUE, is_unit=True),
    _annotation_class("Timespan", _VALUE, is_unit=True),
    _annotation_class("DataAmount", _VALUE, is_unit=True),
    _annotation_class("MemoryAddress", is_unit=True),
)

THREAD_CLASS = Class(
    THREAD,
    (
        Field("osName", STRING),
        Field("osThreadId", "long"),
        Field("javaName", STRING),
        Field("javaThreadId", "long"),
    ),
)

STACK_CLASSES = (
    Class(SYMBOL, (Field("string", STRING),), simple=True),
    Class(FRAME_TYPE, (Field("description", STRING),), simple=True),
    Class(THREAD_STATE, (Field("name", STRING),), simple=True),
    Class("jdk.types.ClassLoader", (reference("type", CLASS), reference("name", SYMBOL))),
    Class("jdk.types.Package", (reference("name", SYMBOL),)),
    Class(
        CLASS,
        (
            reference("classLoader", "jdk.types.ClassLoader"),
            reference("name", SYMBOL),
            reference("package", "jdk.types.Package"),
            Field("modifiers", "int"),
        ),
    ),
    Class(
        METHOD,
        (
            reference("type", CLASS),
            reference("name", SYMBOL),
            reference("descriptor", SYMBOL),
            Field("modifiers", "int"),
            Field("hidden", "boolean"),
        ),
    ),
    Class(
        STACK_FRAME,
        (
            reference("method", METHOD),
            Field("lineNumber", "int"),
            Field("bytecodeIndex", "int"),
            reference("type", FRAME_TYPE),
        ),
    ),
    Class(STACK_TRACE, (Field("truncated", "boolean"), Field("frames", STACK_FRAME, array=True))),
)

EXECUTION_SAMPLE = event(
    "jdk.ExecutionSample",
    "Method Profiling Sample",
    reference("sampledThread", THREAD),
    reference("stackTrace", STACK_TRACE),
    reference("state", THREAD_STATE),
)

ACTIVE_SETTING = event(
    "jdk.ActiveSetting",
    "Recording Setting",
    Field("id", "long"),
    Field("name", STRING),
    Field("value", STRING),
)
