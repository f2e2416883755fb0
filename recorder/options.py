"""What to record, and how the sampler is told."""

from __future__ import annotations

import time
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.formats.units import NS_PER_UNIT, parse_duration_ns

EVENTS = ("cpu",)
MAX_DEPTH = 65536


class Options(NamedTuple):
    interval_ns: int
    duration_ns: int | None
    depth: int
    follows_children: bool

    @classmethod
    def parse(
        cls, events: str, interval: str, duration: str | None, depth: int, follows_children: bool
    ) -> Options:
        for event in events.split(","):
            name, has_interval, own_interval = event.partition("=")
            if name not in EVENTS:
                raise UsageError(f"cannot sample '{name}': the events are {', '.join(EVENTS)}")
            interval = own_interval if has_interval else interval
        if not 1 <= depth <= MAX_DEPTH:
            raise UsageError(f"the depth must be from 1 to {MAX_DEPTH}, not {depth}")
        interval_ns = _time_ns("interval", interval, "100us", "1h")
        duration_ns = None if duration is None else _time_ns("duration", duration, "10ms", "3650d")
        return cls(interval_ns, duration_ns, depth, follows_children)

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
        return "".join(f"{name}={value}," for name, value in items.items()) + f"file={output}"


def _time_ns(what: str, text: str, least: str, most: str) -> int:
    ns, least_ns, most_ns = (parse_duration_ns(each) or 0 for each in (text, least, most))
    if not least_ns <= ns <= most_ns:
        raise UsageError(
            f"the {what} must be from {least} to {most}, with a unit "
            f"({', '.join(NS_PER_UNIT)}), not '{text}'"
        )
    return ns
