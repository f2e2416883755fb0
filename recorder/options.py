"""What to record, and how the sampler is told."""

from __future__ import annotations

import time
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.recorder.events import Event, parse_events, parse_time_ns

MAX_DEPTH = 65536


class Options(NamedTuple):
    events: tuple[Event, ...]
    interval_ns: int
    duration_ns: int | None
    depth: int
    follows_children: bool

    @classmethod
    def parse(
        cls, events: str, interval: str, duration: str | None, depth: int, follows_children: bool
    ) -> Options:
        chosen = parse_events(events)
        if not 1 <= depth <= MAX_DEPTH:
            raise UsageError(f"the depth must be from 1 to {MAX_DEPTH}, not {depth}")
        interval_ns = parse_time_ns("interval", interval, "100us", "1h")
        duration_ns = (
            None if duration is None else parse_time_ns("duration", duration, "10ms", "3650d")
        )
        return cls(chosen, interval_ns, duration_ns, depth, follows_children)

    @property
    def cpu_interval_ns(self) -> int | None:
        cpu = next((each for each in self.events if each.name == "cpu"), None)
        return cpu and (cpu.interval or self.interval_ns)

    def for_sampler(self, output: Path, run: int) -> str:
        """The value of JFRTOOL_OPTIONS for a program that starts now."""
        items = {
            "interval": self.interval_ns,
            "depth": self.depth,
            "children": int(self.follows_children),
            "run": run,
        }
        if self.duration_ns is not None:
            items["until"] = time.monotonic_ns() + self.duration_ns
        pairs = [*(("event", each) for each in self.events), *items.items(), ("file", output)]
        return ",".join(f"{name}={value}" for name, value in pairs)
