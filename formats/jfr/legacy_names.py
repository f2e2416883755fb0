"""What format 0.9's events, pools and fields are called today."""

from typing import NamedTuple

from jfrtool.formats.jfr import standard_types as jdk

JVM_PRODUCERS = ("http://www.oracle.com/hotspot/", "http://www.oracle.com/jrockit/")
SETTINGS_PATH = "recordings/recording_setting"


class Modern(NamedTuple):
    name: str
    fields: dict[str, str]  # new names by old, where they differ


def _modern(name: str, **old_names: str | tuple[str, ...]) -> Modern:
    several = {new: (old,) if isinstance(old, str) else old for new, old in old_names.items()}
    return Modern(f"jdk.{name}", {old: new for new, olds in several.items() for old in olds})


_KLASS = ("klass", "class")
_NEW_TLAB = _modern(
    "ObjectAllocationInNewTLAB", objectClass="class", allocationSize="size", tlabSize="tlaSize"
)
_OUTSIDE_TLAB = _modern("ObjectAllocationOutsideTLAB", objectClass="class", allocationSize="size")
_CPU_LOAD = _modern("CPULoad", jvmUser="user", jvmSystem="system", machineTotal="total")

# By path. HotSpot's and JRockit's differ in places.
EVENTS = {
    "java/error_throw": _modern("JavaErrorThrow"),
    "java/exception_throw": _modern("JavaExceptionThrow", thrownClass="class"),
    "java/file_read": _modern("FileRead", bytesRead="bytes"),
    "java/file_write": _modern("FileWrite", bytesWritten="bytes"),
    "java/monitor_enter": _modern("JavaMonitorEnter", monitorClass=_KLASS, previousOwner="owner"),
    "java/monitor_wait": _modern("JavaMonitorWait", monitorClass=_KLASS),
    "java/object_alloc_in_new_TLAB": _NEW_TLAB,
    "java/object_alloc_in_new_tla": _NEW_TLAB,
    "java/object_alloc_outside_TLAB": _OUTSIDE_TLAB,
    "java/object_alloc_outside_tla": _OUTSIDE_TLAB,
    "java/socket_read": _modern("SocketRead", bytesRead="bytes"),
    "java/socket_write": _modern("SocketWrite", bytesWritten="bytes"),
    "java/thread_park": _modern("ThreadPark", parkedClass=_KLASS),
    "java/thread_sleep": _modern("ThreadSleep"),
    "os/cpu_load": _CPU_LOAD,
    "os/processor/cpu_load": _CPU_LOAD,
    "vm/gc/collector/garbage_collection": _modern("GarbageCollection"),
    "vm/gc/garbage_collection": _modern("GarbageCollection"),
    "vm/gc/heap/summary": _modern("GCHeapSummary"),
    "vm/info": _modern("JVMInformation"),
    "vm/prof/execution_sample": _modern(
        "ExecutionSample", sampledThread="thread", stackTrace="stacktrace"
    ),
}

# By the pool's name, and last the struct that a stack trace is made of.
POOLS = {
    "Class": Modern(jdk.CLASS, {"loaderClass": "classLoader"}),
    "FrameType": Modern(jdk.FRAME_TYPE, {"desc": "description"}),
    "Method": Modern(jdk.METHOD, {"class": "type", "signature": "descriptor"}),
    "StackTrace": Modern(jdk.STACK_TRACE, {}),
    "Thread": Modern(jdk.THREAD, {}),
    "ThreadState": Modern(jdk.THREAD_STATE, {}),
    "UTFConstant": Modern(jdk.SYMBOL, {"utf8": "string"}),
}
STACK_FRAME = Modern(jdk.STACK_FRAME, {"line": "lineNumber", "bci": "bytecodeIndex"})
THREAD_ALIASES = ("JavaThread", "VMThread")

# One old record holds all of an event type's settings. The new name and the unit of each:
SETTINGS = {
    "enabled": ("enabled", ""),
    "stacktrace": ("stackTrace", ""),
    "period": ("period", " ms"),
    "threshold": ("threshold", " ns"),
}
