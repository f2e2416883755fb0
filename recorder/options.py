"""What to record, and how the sampler is told."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.formats.units import parse_bytes
from jfrtool.recorder.events import Event, parse_events, parse_time_ns
from jfrtool.recorder.tracing import Trace, parse_traces

MAX_DEPTH = 65536

_SIGNALS = "URG", "WINCH", "PROF", "VTALRM", "USR1", "USR2"


class Options(NamedTuple):
    events: tuple[Event, ...]
    interval_ns: int
    duration_ns: int | None
    depth: int
    follows_children: bool
    max_age_ns: int | None = None
    max_size: int | None = None
    signal: int | None = None
    traces: tuple[Trace, ...] = ()
    wants_locals: bool = False

    @classmethod
    def parse(
        cls,
        events: str,
        interval: str,
        duration: str | None,
        depth: int,
        follows_children: bool,
        max_age: str | None = None,
        max_size: str | None = None,
        signal: str | None = None,
        traces: Iterable[str] = (),
        wants_locals: bool = False,
    ) -> Options:
        chosen = parse_events(events)
        if not 1 <= depth <= MAX_DEPTH:
            raise UsageError(f"the depth must be from 1 to {MAX_DEPTH}, not {depth}")
        return cls(
            chosen,
            parse_time_ns("interval", interval, "100us", "1h"),
            None if duration is None else parse_time_ns("duration", duration, "10ms", "3650d"),
            depth,
            follows_children,
            None if max_age is None else parse_time_ns("maximum age", max_age, "1s", "3650d"),
            None if max_size is None else _parse_max_size(max_size),
            None if signal is None else _parse_signal(signal),
            parse_traces(traces),
            wants_locals,
        )

    @property
    def cpu_interval_ns(self) -> int | None:
        cpu = next((each for each in self.events if each.name == "cpu"), None)
        return cpu and (cpu.interval or self.interval_ns)

    @property
    def text(self) -> str:
        """As the sampler spells them, without the file."""
        numbers = {
            "interval": self.interval_ns,
            "duration": self.duration_ns,
            "depth": self.depth,
            "max-age": self.max_age_ns,
            "max-size": self.max_size,
            "children": int(self.follows_children),
            "signal": self.signal,
            "locals": int(self.wants_locals) or None,
        }
        traces = (("trace", each) for each in self.traces)
        items = [*(("event", each) for each in self.events), *traces, *numbers.items()]
        return ",".join(f"{name}={value}" for name, value in items if value is not None)

    def for_start(self, output: Path) -> str:
        """For `jfrtool_start` and the JVM agent, which create a run of their own."""
        return f"{self.text},file={str(output).replace(',', ',,').replace('%', '%%')}"

    def for_run(self, output: Path, run: int) -> str:
        """The value of JFRTOOL_OPTIONS for a program that starts now, in a run that exists."""
        until = f",until={time.monotonic_ns() + self.duration_ns}" if self.duration_ns else ""
        return f"{self.text}{until},run={run},file={str(output).replace(',', ',,')}"


def _parse_max_size(text: str) -> int:
    size = parse_bytes(text) or 0
    if 64_000 <= size <= 10**12:
        return size
    raise UsageError(f"the maximum size must be from 64kB to 1000GB, such as 100MB, not '{text}'")


def _parse_signal(text: str) -> int:
    if sys.platform != "linux":
        raise UsageError("recording needs Linux")
    named = {name: int(signal.Signals[f"SIG{name}"]) for name in _SIGNALS}
    numbers = *named.values(), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)
    spellings = named | {str(number): number for number in numbers}
    if number := spellings.get(text.upper().removeprefix("SIG")):
        return number
    real_time = f"from {signal.SIGRTMIN:d} to {signal.SIGRTMAX:d}"
    raise UsageError(f"the signal must be {', '.join(_SIGNALS)} or {real_time}, not '{text}'")
