"""Builds small recordings from the construct schemas.

    chunk = ChunkBuilder()
    chunk.sample("app.Main.run;app.Main.work", at_s=1.5, thread="worker", repeat=3)
    chunk.event("jdk.JavaMonitorEnter", duration=5000, stackTrace="app.Main.run")
    write(tmp_path / "rec.jfr", chunk)

A frame with a dot is a Java method, and one without is a native function.
"""

from collections import defaultdict

from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import PRIMITIVES, STRING, Class, Field, Metadata

START_NS = 1_700_000_000 * 10**9


def span(name="duration", unit="TICKS"):
    return Field(name, "long", annotations=(jdk.annotate("Timespan", unit),))


def size(name):
    return Field(name, "long", annotations=(jdk.annotate("DataAmount", "BYTES"),))


def class_field(name):
    return jdk.reference(name, jdk.CLASS)


THREAD = jdk.reference("eventThread", jdk.THREAD)
STACK = jdk.reference("stackTrace", jdk.STACK_TRACE)
STATE = jdk.reference("state", jdk.THREAD_STATE)
_OBJECT = (THREAD, STACK, class_field("objectClass"))
_ADDRESS = Field("address", "long")
_MESSAGE = Field("message", STRING)

_EVENT_FIELDS = {
    "datadog.ExecutionSample": (THREAD, STACK, STATE, Field("weight", "long")),
    "datadog.MethodSample": (THREAD, STACK, STATE, Field("weight", "long")),
    "datadog.ObjectSample": (*_OBJECT, size("size"), Field("weight", "float")),
    "jdk.CPUTimeSample": (STACK, THREAD, span("samplingPeriod")),
    "jdk.FileRead": (span(), THREAD, STACK, Field("path", STRING), size("bytesRead")),
    "jdk.GCPhasePause": (span(), THREAD, Field("name", STRING)),
    "jdk.JVMInformation": (Field("jvmVersion", STRING), Field("pid", "long")),
    "jdk.JavaErrorThrow": (THREAD, STACK, _MESSAGE, class_field("thrownClass")),
    "jdk.JavaExceptionThrow": (THREAD, STACK, _MESSAGE, class_field("thrownClass")),
    "jdk.JavaMonitorEnter": (
        *(span(), THREAD, STACK, class_field("monitorClass")),
        *(jdk.reference("previousOwner", jdk.THREAD), _ADDRESS),
    ),
    "jdk.ObjectAllocationInNewTLAB": (*_OBJECT, size("allocationSize"), size("tlabSize")),
    "jdk.ObjectAllocationOutsideTLAB": (*_OBJECT, size("allocationSize")),
    "jdk.ObjectAllocationSample": (*_OBJECT, size("weight")),
    "profiler.Free": (THREAD, STACK, _ADDRESS),
    "profiler.LiveObject": (*_OBJECT, size("allocationSize")),
    "profiler.Malloc": (THREAD, STACK, _ADDRESS, size("size")),
    "profiler.WallClockSample": (
        *(jdk.reference("sampledThread", jdk.THREAD), STACK, STATE),
        Field("samples", "int"),
    ),
}
_BLANKS = {STRING: None, "boolean": False, "char": "\0"}


class ChunkBuilder:
    """`from_jvm` says whether it passes for a JVM's chunk or for a profiler's."""

    def __init__(self, start_s=0, duration_s=10, from_jvm=True, **header):
        self.header = {
            "start_ns": START_NS + round(start_s * 1e9),
            "duration_ns": round(duration_s * 1e9),
            "start_ticks": 1000,
            "ticks_per_second": 10**9,
        } | header
        self.default_state = "STATE_RUNNABLE" if from_jvm else "STATE_DEFAULT"
        self.classes = {}
        self.declare(*map(Class, PRIMITIVES), *jdk.ANNOTATION_CLASSES, jdk.THREAD_CLASS)
        self.declare(*jdk.STACK_CLASSES, jdk.EXECUTION_SAMPLE, jdk.ACTIVE_SETTING)
        if from_jvm:
            self.declare(jdk.event("jdk.GarbageCollection", "Garbage Collection"))
        self.events = []
        self.pools = defaultdict(dict)
        self.pools[jdk.FRAME_TYPE] = dict(enumerate([name] for name in jdk.FRAME_TYPES))
        self._keys = {}
        self._tids = {}

    def declare(self, *classes):
        self.classes.update((each.name, each) for each in classes)

    def type_id(self, name):
        return Metadata.declare(self.classes.values()).ids[name]

    def constant(self, pool, *values):
        """The key of the entry with these field values, which is added if it is new."""
        if (pool, repr(values)) not in self._keys:
            key = self._keys[pool, repr(values)] = max(self.pools[pool], default=0) + 1
            self.pools[pool][key] = list(values)
        return self._keys[pool, repr(values)]

    def thread(self, name):
        tid = self._tids.setdefault(name, 100 + len(self._tids))
        return self.constant(jdk.THREAD, name, tid, name, tid - 99)

    def java_class(self, name):
        return self.constant(jdk.CLASS, 0, self.constant(jdk.SYMBOL, name), 0, 0)

    def method(self, owner, name, descriptor="()V"):
        symbols = [self.constant(jdk.SYMBOL, text) for text in (name, descriptor)]
        return self.constant(jdk.METHOD, self.java_class(owner), *symbols, 0, False)

    def frame(self, owner, name, descriptor="()V", line=0, type="JIT compiled"):
        return [self.method(owner, name, descriptor), line, 0, jdk.FRAME_TYPES.index(type)]

    def stack(self, frames, truncated=False):
        """Root first: text joined by `;`, or a list of names and results of `frame`."""
        frames = frames.split(";") if isinstance(frames, str) else frames
        built = [self._named_frame(each) if isinstance(each, str) else each for each in frames]
        return self.constant(jdk.STACK_TRACE, truncated, built[::-1])

    def _named_frame(self, text):
        owner, _, name = text.rpartition(".")
        if owner:
            return self.frame(owner.replace(".", "/"), name)
        return self.frame("libapp.so", name, jdk.NATIVE_DESCRIPTOR, type="Native")

    def event(self, type_name, /, at_s=0, repeat=1, **values):
        """References are given as a key, or as text. `at_s` counts from the chunk's start."""
        if type_name not in self.classes:
            self.declare(jdk.event(type_name, type_name, *_EVENT_FIELDS[type_name]))
        ticks = self.header["start_ticks"] + round(at_s * self.header["ticks_per_second"])
        defaults = {"startTime": ticks, "eventThread": "main", "sampledThread": "main"}
        fields = self.classes[type_name].fields
        assert values.keys() <= {field.name for field in fields}
        values = defaults | {"state": self.default_state} | values
        row = [self._value(field, values.get(field.name)) for field in fields]
        self.events += [schema.Event(type_name, row)] * repeat
        return self

    def _value(self, field, given):
        if given is None:
            return [] if field.array else 0 if field.pooled else _BLANKS.get(field.type, 0)
        if not field.pooled or isinstance(given, int):
            return given
        makers = {jdk.THREAD: self.thread, jdk.STACK_TRACE: self.stack, jdk.CLASS: self.java_class}
        return makers.get(field.type, lambda text: self.constant(field.type, text))(given)

    def sample(self, stack, at_s=0, thread="main", repeat=1, **values):
        values |= {"stackTrace": stack, "sampledThread": thread}
        return self.event("jdk.ExecutionSample", at_s, repeat, **values)

    def setting(self, name, value, of="jdk.ExecutionSample"):
        return self.event("jdk.ActiveSetting", id=self.type_id(of), name=name, value=value)

    def content(self):
        pools = [(name, list(entries.items())) for name, entries in self.pools.items() if entries]
        records = [*self.events, schema.Checkpoint(pools)]
        return schema.ChunkContent(Metadata.declare(self.classes.values()), records, self.header)

    def __bytes__(self):
        return schema.Chunk.build(self.content())


def write(path, *parts):
    """Join chunks and bytes into a file."""
    path.write_bytes(b"".join(map(bytes, parts)))
    return path
