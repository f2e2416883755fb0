"""The fields in which recordings are known to give things away."""

from collections.abc import Iterator

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.records import events

_OLD_HOTSPOT = "http://www.oracle.com/hotspot/"
_JROCKIT = "http://www.oracle.com/jrockit/jvm/"

SENSITIVE_FIELDS = {
    f"{_JROCKIT}os/environment": ("variables",),
    f"{_JROCKIT}vm/system_properties": ("properties",),
    f"{_OLD_HOTSPOT}jfr-info/recordings/recording": ("destination",),
    f"{_OLD_HOTSPOT}jvm/os/initial_environment_variable": ("value",),
    f"{_OLD_HOTSPOT}jvm/os/system_process": ("commandLine",),
    f"{_OLD_HOTSPOT}jvm/vm/flag/string": ("value",),
    f"{_OLD_HOTSPOT}jvm/vm/initial_system_property": ("value",),
    f"{_OLD_HOTSPOT}jvm/vm/runtime/thread_dump": ("result",),
    "datadog.Endpoint": ("endpoint",),
    "datadog.ExceptionSample": ("message",),
    "datadog.SmapEntry": ("pathname",),
    "jdk.ActiveRecording": ("destination",),
    "jdk.FileRead": ("path",),
    "jdk.FileWrite": ("path",),
    "jdk.FinalizerStatistics": ("codeSource",),
    "jdk.InitialEnvironmentVariable": ("value",),
    "jdk.InitialSystemProperty": ("value",),
    "jdk.JVMInformation": ("javaArguments", "jvmArguments"),
    "jdk.JavaAgent": ("name", "options"),
    "jdk.JavaErrorThrow": ("message",),
    "jdk.JavaExceptionThrow": ("message",),
    "jdk.NativeLibrary": ("name",),
    "jdk.ProcessStart": ("command",),
    "jdk.SocketRead": ("address", "host"),
    "jdk.SocketWrite": ("address", "host"),
    "jdk.StringFlag": ("value",),
    "jdk.SystemProcess": ("commandLine",),
    "jdk.ThreadDump": ("result",),
    "jfrtool.Module": ("path",),
}


def sensitive_fields(chunk: Chunk, known: set[str]) -> Iterator[str]:
    """Each `type.field` that holds text here and is not yet known."""
    for name, fields in SENSITIVE_FIELDS.items():
        unseen = {field for field in fields if f"{name}.{field}" not in known}
        for event in events(chunk, name) if unseen else ():
            found = {field for field in unseen if getattr(event, field, None)}
            yield from (f"{name}.{field}" for field in found)
            if not (unseen := unseen - found):
                break
