"""What a chunk says about its own making: its process, its settings and its threads."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.metadata import Field
from jfrtool.formats.jfr.records import Record, element_value, events, number_of, text_of
from jfrtool.formats.profile import UNKNOWN_THREAD, Process, Thread
from jfrtool.formats.units import parse_duration_ns

# These describe a recording, and are not something that happened in it.
DESCRIPTIVE_EVENTS = (
    "jdk.ActiveSetting",
    "jdk.JVMInformation",
    "jfrtool.Function",
    "jfrtool.Module",
    "jfrtool.Process",
    "jfrtool.TracePattern",
)

_TIMED_ENGINES = ("", "cpu", "cpu-clock", "ctimer", "itimer", "task-clock", "wall")
# async-profiler writes 0 for these.
_DEFAULT_CPU_INTERVAL_NS = 10_000_000
_DEFAULT_WALL_INTERVAL_NS = 50_000_000


class Context:
    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk

    @cached_property
    def _described_process(self) -> Record | None:
        return next(events(self.chunk, "jfrtool.Process", "jdk.JVMInformation"), None)

    @cached_property
    def process(self) -> Process:
        if pid := number_of(self._described_process, "pid"):
            return Process(text_of(self._described_process, "name") or "java", pid)
        return Process(self.chunk.entry.origin.base_name)

    @property
    def address_space(self) -> tuple[Process, int]:
        """JVMs in containers all have the same pid, but not the same start."""
        return self.process, number_of(self._described_process, "jvmStartTime")

    @property
    def is_from_jfrtool(self) -> bool:
        return "jfrtool.Process" in self.chunk.metadata.classes

    @property
    def producer(self) -> str:
        classes = self.chunk.metadata.classes
        if self.is_from_jfrtool:
            return "jfrtool"
        if self.chunk.entry.is_from_jvm:
            return text_of(self._described_process, "jvmVersion").partition(" for ")[0] or "a JVM"
        version = self.setting("version")
        if "datadog.ExecutionSample" in classes:
            return f"Datadog's profiler {version}".strip()
        return f"async-profiler {version}" if version else "unknown"

    def thread(self, field: Field | None, key: int) -> Thread:
        found = field and element_value(self.chunk, field, key)
        if not isinstance(found, Record):
            return Thread(UNKNOWN_THREAD, 0, self.process)
        return Thread(*thread_name_and_id(found), self.process)

    def thread_identity(self, field: Field | None, key: int) -> Hashable:
        """The same in every chunk, even if the thread is renamed.

        Containers give many processes one pid, but the sampler sets the clock of each apart.
        """
        start_ns, start_ticks, _ = self.chunk.entry.clock
        clock = start_ns - start_ticks if self.is_from_jfrtool else 0
        return self.address_space, clock, self.thread(field, key).tid

    @cached_property
    def _settings(self) -> dict[tuple[str | None, str], str]:
        """By event type and name. A profiler's are also under no type, as they are global."""
        settings: dict[tuple[str | None, str], str] = {}
        for event in events(self.chunk, "jdk.ActiveSetting"):
            owner = self.chunk.metadata.keys.get(number_of(event, "id"))
            if value := text_of(event, "value"):
                name = text_of(event, "name")
                settings[owner, name] = settings[None, name] = value
        return settings

    def setting(self, name: str, event: str | None = None) -> str:
        return self._settings.get((event, name), "")

    @property
    def counter(self) -> str | None:
        """What triggered a profiler's samples, if it was not a clock."""
        event = "" if self.chunk.entry.is_from_jvm else self.setting("event")
        return None if event in _TIMED_ENGINES else event

    def interval_ns(self, event: str, is_wall: bool) -> int | None:
        if self.chunk.entry.is_from_jvm:
            return parse_duration_ns(self.setting("period", event))
        stated = (is_wall and self.setting("wall")) or self.setting("interval", event)
        stated = stated or self.setting("interval")
        if not stated.isdecimal() or len(stated) > 18 or (self.counter and not is_wall):
            return None
        return int(stated) or (_DEFAULT_WALL_INTERVAL_NS if is_wall else _DEFAULT_CPU_INTERVAL_NS)


def thread_name_and_id(thread: Record) -> tuple[str, int]:
    unnamed = "virtual thread" if number_of(thread, "virtual") else "unnamed thread"
    name = text_of(thread, "javaName") or text_of(thread, "osName") or unnamed
    # A virtual thread has no id in the operating system.
    return name, max(number_of(thread, "osThreadId"), 0) or max(
        number_of(thread, "javaThreadId"), 0
    )
