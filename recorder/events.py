"""The events that can be recorded, as `-e` names them."""

from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.formats.units import NS_PER_UNIT, parse_duration_ns

EVENTS = ("cpu",)


class Event(NamedTuple):
    name: str
    interval: int | None = None  # nanoseconds, bytes or a count

    def __str__(self) -> str:
        return self.name if self.interval is None else f"{self.name}={self.interval}"


def parse_events(text: str) -> tuple[Event, ...]:
    return tuple(map(_parse_event, text.split(",")))


def _parse_event(text: str) -> Event:
    name, has_interval, interval = text.partition("=")
    if name not in EVENTS:
        raise UsageError(f"cannot sample '{name}': the events are {', '.join(EVENTS)}")
    return Event(name, parse_time_ns("interval", interval, "100us", "1h") if has_interval else None)


def parse_time_ns(what: str, text: str, least: str, most: str) -> int:
    ns, least_ns, most_ns = (parse_duration_ns(each) or 0 for each in (text, least, most))
    if not least_ns <= ns <= most_ns:
        raise UsageError(
            f"the {what} must be from {least} to {most}, with a unit "
            f"({', '.join(NS_PER_UNIT)}), not '{text}'"
        )
    return ns
