"""The allowlist: what becomes of the text in each field. What is not listed here is removed."""

import fnmatch
import re
from enum import Enum, unique
from functools import cache

from jfrtool.formats.jfr.metadata import PRIMITIVES, java_name


@unique
class Rule(Enum):
    """Each value says what stays of such text, for the report."""

    REMOVE = ""
    ARGUMENTS = "removed word by word"
    FIXED = "versions and the runtime's own terms"
    TEXT = "descriptions of the hardware"
    CLASS = "class names"
    METHOD = "method and function names"
    DESCRIPTOR = "method signatures"
    PACKAGE = "package and module names"
    MEMBER = "field names"
    FILE = "library names, without folders"
    SOURCE = "source file names, without folders"
    PROGRAM = "program names"
    THREAD = "plain thread names"
    LOADER = "the runtime's class loader names"
    SETTING = "recording settings"
    HOST = "hosts"
    PATH = "paths"


_ENUMERATIONS = (
    "Bytecode|CodeBlobType|CompilerPhaseType|CompilerType|DeoptimizationAction|"
    "DeoptimizationReason|ExecutionMode|FlagValueOrigin|FrameType|G1HeapRegionType|G1YCType|"
    "GCCause|GCName|GCThresholdUpdater|GCWhen|InflateCause|LogLevel|MetadataType|"
    "MetaspaceObjectType|NARROW_OOP_MODE|NMTType|NarrowOopMode|OldObjectRootSystem|"
    "OldObjectRootType|ReferenceType|ShenandoahHeapRegionState|ThreadState|VMOperationType|"
    "ZPageTypeType|ZStatisticsCounterType|ZStatisticsSamplerType|"
    # JRockit's
    "CGLogPhase|CompactionAbortedReason|CompactionReason|CompactionSkippedReason|CompactionType|"
    "FreePoolId|GCMode|GCMoment|GCReason|GCStrategy|GCType|SemiRefType"
)
_OLD = "www.oracle.com.*.jvm"  # format 0.9, from HotSpot or JRockit

_FIELDS = {
    Rule.FIXED: (
        *(f"*.types.{name}.*" for name in _ENUMERATIONS.split("|")),
        "datadog.DatadogProfilerConfig.cpuEngine",
        "datadog.DatadogProfilerConfig.version",
        "datadog.*SmapEntry.nmtCategory",
        "datadog.SmapEntry.perms",
        "jdk.*Flag.name",
        "jdk.*FlagChanged.name",
        "jdk.ContainerConfiguration.containerType",
        "jdk.GCHeapMemoryPoolUsage.name",
        "jdk.GCPhase*.name",
        "jdk.JVMInformation.jvmName",
        "jdk.JVMInformation.*Version",
        "jdk.OSInformation.osVersion",
        "jdk.SafepointCleanupTask.name",
        "jdk.TLSHandshake.cipherSuite",
        "jdk.TLSHandshake.protocolVersion",
        "jdk.VirtualizationInformation.name",
        "jdk.ZThreadPhase.name",
        "jdk.types.Module.version",
        "jfrtool.CallResult.outcome",
        "jfrtool.Crash.signal",
        "jfrtool.FailedWalks.cause",
        "jfrtool.Function.language",
        "jfrtool.LostSamples.cause",
        "jfrtool.Module.buildId",
        "jfrtool.Process.runtime",
        f"{_OLD}.os.information.osVersion",
        f"{_OLD}.vm.flag.*.name",
        f"{_OLD}.vm.gc.phases*.*[nN]ame",
    ),
    Rule.TEXT: (
        "jdk.CPUInformation.cpu",
        "jdk.CPUInformation.description",
        f"{_OLD}.*.cpu_info*.cpu",
        f"{_OLD}.*.cpu_info*.description",
    ),
    Rule.CLASS: (
        "datadog.ExceptionCount.type",
        "datadog.ExceptionSample.type",
        "java.lang.Class.name",
    ),
    Rule.METHOD: ("jdk.types.Method.name",),
    Rule.DESCRIPTOR: ("jdk.types.Method.descriptor",),
    Rule.PACKAGE: ("jdk.types.Module.name", "jdk.types.Package.name"),
    Rule.MEMBER: ("jdk.types.OldObjectField.name",),
    Rule.FILE: (
        "jdk.JavaAgent.name",
        "jdk.NativeAgent.name",
        "jdk.NativeAgent.path",
        "jdk.NativeLibrary*.name",
        "jfrtool.Module.path",
    ),
    Rule.SOURCE: ("jfrtool.Function.sourceFile",),
    Rule.PROGRAM: ("jfrtool.Process.name",),
    Rule.THREAD: (
        "java.lang.Thread.javaName",
        "java.lang.Thread.osName",
        "jdk.types.ThreadGroup.name",
    ),
    Rule.LOADER: ("jdk.types.ClassLoader.name",),
    Rule.SETTING: ("jdk.ActiveSetting.name", "jdk.ActiveSetting.value"),
    Rule.HOST: ("jdk.Socket*.address", "jdk.Socket*.host", "jdk.TLSHandshake.peerHost"),
    Rule.PATH: ("jdk.FileForce.path", "jdk.FileRead.path", "jdk.FileWrite.path"),
    Rule.ARGUMENTS: ("jdk.JVMInformation.*Arguments", "jdk.ProcessStart.command"),
}

# The field whose text says how to take another's.
CONTEXTS = {("jdk.types.Method", "name"): "type", ("jdk.ActiveSetting", "value"): "name"}

# Without their text, nothing of use would be left.
_DROPPED_EVENTS = (
    "jdk.InitialEnvironmentVariable",
    "jdk.InitialSecurityProperty",
    "jdk.InitialSystemProperty",
    "jdk.SystemProcess",
    "jdk.ThreadDump",
    "jfrtool.TracePattern",
    "jfrtool.Variable",
    f"{_OLD}.os.*environment*",
    f"{_OLD}.os.*process",
    f"{_OLD}.os.*processes",
    f"{_OLD}.vm.*system_propert*",
    f"{_OLD}.vm.*thread_dump",
)
# Stamped when a chunk starts, but needed to make sense of any part of it.
_DESCRIPTIVE_EVENTS = (
    *(
        "jdk.*Configuration",
        "jdk.*Flag",
        "jdk.CPUInformation",
        "jdk.OSInformation",
        "jdk.VirtualizationInformation",
        "jdk.CPUTimeStampCounter",
    ),
    *(f"{_OLD}.*config*", f"{_OLD}.*information", f"{_OLD}.vm.flag.*", f"{_OLD}.vm.cpu_info"),
)
# Any program can name an event type, but not in these packages without meaning to.
_PRODUCERS = ("datadog.", "java.lang.", "jdk.", "jfrtool.", "profiler.", "www.oracle.com.")

_PATTERNS = {
    rule: re.compile("|".join(map(fnmatch.translate, each))) for rule, each in _FIELDS.items()
}


@cache
def rule_for(type_name: str, field_name: str) -> Rule:
    place = f"{java_name(type_name)}.{field_name}"
    listed = (rule for rule, pattern in _PATTERNS.items() if pattern.match(place))
    return next(listed, Rule.REMOVE) if place.startswith(_PRODUCERS) else Rule.REMOVE


@cache
def _is_among(event_name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(java_name(event_name), glob) for glob in globs)


def is_producers_type(type_name: str) -> bool:
    """Readers know such a type by its name, which says nothing about the program."""
    return type_name in PRIMITIVES or java_name(type_name).startswith(_PRODUCERS)


def is_dropped(event_name: str) -> bool:
    return _is_among(event_name, _DROPPED_EVENTS)


def is_descriptive(event_name: str) -> bool:
    return _is_among(event_name, _DESCRIPTIVE_EVENTS)
