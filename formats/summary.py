"""What a recording holds, at a glance. It reads everything, so it finds all damage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple, TypeGuard

from jfrtool.formats import flat
from jfrtool.formats.calltree import View
from jfrtool.formats.errors import NothingSelected
from jfrtool.formats.jfr.background import Background
from jfrtool.formats.jfr.chunk import DROP, NOWHERE, Query, thread_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class, Field
from jfrtool.formats.jfr.records import events
from jfrtool.formats.profile import UNKNOWN_THREAD, Profile, Thread
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profile
from jfrtool.formats.scrub.survey import Survey

HOTTEST_METHODS = 10


class Statistic:
    def __init__(self) -> None:
        self.count = 0
        self.total: float = 0
        self.max: float = 0

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self.max = max(self.max, value)

    @property
    def mean(self) -> float:
        return self.total / self.count


class Total(NamedTuple):
    unit: str
    total: int


class Summary:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.background = Background(in_full=True)
        self.threads: set[Thread] = set()
        self._survey = Survey(in_full=False)
        self.process_load, self.machine_load = Statistic(), Statistic()
        for done, entry in enumerate(recording.chunks, 1):
            with entry.open(recording.observer) as chunk:
                self._add(Context(chunk))
            recording.observer.on_progress("Summarising", done, len(recording.chunks))
        self.sensitive = sorted(self._survey.unsafe)
        self.producers = [*self.background.producers, *["collapsed stacks"][: len(recording.texts)]]
        self.gc_pauses_ns = Statistic()
        for _, duration_ns in self.background.gc_pauses:
            self.gc_pauses_ns.add(duration_ns)

        self.profiles: dict[str, Total] = {}
        self.hottest: list[flat.Function] = []
        for profile in self._profiles():
            self.profiles[profile.name] = Total(profile.unit, profile.total)
            if profile.name in ("cpu", "stacks"):
                self.hottest = flat.functions(profile, View(top=HOTTEST_METHODS))

    def _add(self, context: Context) -> None:
        chunk = context.chunk
        chunk.native.index()
        self.background.add(context)
        self.threads.update(each for each in _threads(context) if each.name != UNKNOWN_THREAD)
        self._survey.add(chunk)
        for event in events(chunk, "jdk.CPULoad"):
            user, system, machine = (
                getattr(event, name, None) for name in ("jvmUser", "jvmSystem", "machineTotal")
            )
            if _is_share(user) and _is_share(system) and _is_share(machine):
                self.process_load.add(user + system)
                self.machine_load.add(machine)

    def _profiles(self) -> Iterator[Profile]:
        # Collapsed stacks would be added to every profile.
        names = [None] if self.recording.texts else self.recording.profile_names
        for name in names:
            request = Request(name, keeps_time=False, needs_stacks=name in ("cpu", None))
            try:
                yield make_profile(self.recording, request)
            except NothingSelected:
                continue


def _is_share(value: object) -> TypeGuard[float]:
    return isinstance(value, float) and 0 <= value <= 1


def _threads(context: Context) -> Iterator[Thread]:
    """Those that have events. This decodes every event, and so notes the malformed ones."""
    keys: defaultdict[str, set[int]] = defaultdict(set)

    def query(type_id: int, declared: Class) -> Query:
        at = thread_position(declared)
        seen = set() if at == NOWHERE else keys[declared.fields[at].type]

        def note_key(key: int) -> int:
            seen.add(key)
            return DROP

        return Query(type_id, thread=at, number_thread=note_key)

    chunk = context.chunk
    list(chunk.select(starmap(query, chunk.event_types(*chunk.entry.counts))))
    for pool, seen in keys.items():
        yield from (context.thread(Field("", pool, pooled=True), key) for key in seen)
