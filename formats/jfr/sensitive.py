"""The fields in which recordings are known to give things away."""

from collections.abc import Iterator

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.records import events, text_of

SENSITIVE_FIELDS = {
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
            found = {field for field in unseen if text_of(event, field)}
            yield from (f"{name}.{field}" for field in found)
            if not (unseen := unseen - found):
                break
