"""The events that can be recorded, as `-e` names them."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.units import NS_PER_UNIT, parse_bytes, parse_duration_ns

# The sampler's limits.
MOST_EVENTS = 8
_NAME = re.compile(r"[!-~]{1,127}")

_COUNT = re.compile(r"([0-9]{1,15})([kmg]?)")
_LARGEST_AMOUNT = 2**40


class Event(NamedTuple):
    name: str
    interval: int | None = None  # nanoseconds, bytes or a count

    def __str__(self) -> str:
        return self.name if self.interval is None else f"{self.name}={self.interval}"


def parse_events(text: str) -> tuple[Event, ...]:
    events = tuple(_parse_event(each.strip()) for each in text.split(","))
    names = [each.name for each in events]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"the event '{repeated}' is given twice")
    if {"cpu", "cpu-clock"} <= set(names):
        raise UsageError("choose cpu or cpu-clock, not both")
    if len(events) > MOST_EVENTS:
        raise UsageError(f"at most {MOST_EVENTS} events can be recorded at once")
    return events


def _parse_event(text: str) -> Event:
    name, has_interval, interval = text.partition("=")
    if name not in _ENGINES:
        _check_perf_event(name)
    parse = _ENGINES.get(name, _count)
    return Event(name, parse(f"interval of {name}", interval) if has_interval else None)


def _check_perf_event(name: str) -> None:
    from difflib import get_close_matches

    from jfrtool.recorder import perf_events

    verdict = perf_events.check(name) if _NAME.fullmatch(name) else None
    if verdict is None:
        close = get_close_matches(name, [*_ENGINES, *perf_events.listed_names()], 1)
        raise UsageError(
            f"cannot sample '{name}': the events are cpu, wall, alloc, lock and those that "
            f"`jfrtool events` lists{''.join(f'; did you mean {each}?' for each in close)}"
        )
    if not verdict.is_available:
        raise JfrtoolError(f"cannot sample {name}: {verdict.reason}")


def parse_time_ns(what: str, text: str, least: str, most: str) -> int:
    ns, least_ns, most_ns = (parse_duration_ns(each) or 0 for each in (text, least, most))
    if not least_ns <= ns <= most_ns:
        raise UsageError(
            f"the {what} must be from {least} to {most}, with a unit "
            f"({', '.join(NS_PER_UNIT)}), not '{text}'"
        )
    return ns


def _count(what: str, text: str) -> int:
    match = _COUNT.fullmatch(text.lower())
    count: int = int(match[1]) * 1000 ** ("", "k", "m", "g").index(match[2]) if match else 0
    if 1 <= count <= _LARGEST_AMOUNT:
        return count
    raise UsageError(f"the {what} must be a number of events, such as 1, 500 or 10k, not '{text}'")


def _bytes(what: str, text: str) -> int:
    size = parse_bytes(text) or 0
    if 1 <= size <= _LARGEST_AMOUNT:
        return size
    raise UsageError(
        f"the {what} must be a number of bytes, such as 4096, 512k or 2m, not '{text}'"
    )


_clock_ns = partial(parse_time_ns, least="100us", most="1h")
_wait_ns = partial(parse_time_ns, least="1ns", most="1h")

# How each reads its interval.
_ENGINES: dict[str, Callable[[str, str], int]] = {
    "cpu": _clock_ns,
    "cpu-clock": _clock_ns,
    "wall": _clock_ns,
    "alloc": _bytes,
    "lock": _wait_ns,
    "live": _bytes,
    "nativemem": _bytes,
    "nativelock": _wait_ns,
}
