"""Which events are wanted. The same filters serve every output."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Hashable, Iterable
from datetime import datetime, time, timedelta
from functools import reduce
from operator import or_
from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.formats.units import EPOCH, parse_duration_ns

# How a frame marks the stacks that it is in. The C decoder has the same bits.
INCLUDED = 1
EXCLUDED = 2

_EARLIEST_NS, _LATEST_NS = -(2**63), 2**63 - 1


class SlowTimes(NamedTuple):
    """When threads were inside slow traced calls."""

    threads: dict[Hashable, int]  # their numbers, by `Context.thread_identity`
    windows: bytes  # as a query takes them
    remarks: tuple[str, ...]


class Filters(NamedTuple):
    start: str | datetime | None = None
    end: str | datetime | None = None
    threads: tuple[str, ...] = ()
    states: frozenset[str] = frozenset()
    include: tuple[re.Pattern[str], ...] = ()
    exclude: tuple[re.Pattern[str], ...] = ()
    slower_than_ns: int | None = None
    slow_times: SlowTimes | None = None  # what that means in the recording, once it is read

    @classmethod
    def parse(
        cls,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        threads: str | int | Iterable[str | int] | None = None,
        states: str | Iterable[str] | None = None,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        slower_than: str | None = None,
    ) -> Filters:
        names = frozenset(plain_state(s) for each in _several(states) for s in each.split(","))
        filters = cls(start, end, _several(threads), names, _compile(include), _compile(exclude))
        if slower_than is not None:
            filters = filters._replace(slower_than_ns=_parse_threshold_ns(slower_than))
        filters.span_ns(0, 0)  # a mistyped time should fail before the input is read
        return filters

    @property
    def has_times(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def has_frames(self) -> bool:
        return bool(self.include or self.exclude)

    def span_ns(self, start_ns: int, end_ns: int) -> tuple[int, int]:
        """The first and last instant to keep. The end is left out, so adjoining ranges add up."""
        first = _EARLIEST_NS if self.start is None else _instant_ns(self.start, start_ns, end_ns)
        last = _LATEST_NS if self.end is None else _instant_ns(self.end, start_ns, end_ns) - 1
        first, last = (min(max(each, _EARLIEST_NS), _LATEST_NS) for each in (first, last))
        return first, last

    def keeps_thread(self, name: str, tid: int) -> bool:
        return not self.threads or any(
            glob in (name, str(tid)) or fnmatch.fnmatchcase(name, glob) for glob in self.threads
        )

    def keeps_state(self, state: str) -> bool:
        return not self.states or plain_state(state) in self.states

    def marks(self, *names: str) -> int:
        """For a frame that goes by these names."""
        included = any(each.search(name) for each in self.include for name in names)
        excluded = any(each.search(name) for each in self.exclude for name in names)
        return INCLUDED * included | EXCLUDED * excluded

    def keeps_stack(self, marks: Iterable[int]) -> bool:
        return reduce(or_, marks) == (INCLUDED if self.include else 0)


def plain_state(state: str) -> str:
    return state.strip().lower().removeprefix("state_")


def _several(given: str | int | Iterable[str | int] | None) -> tuple[str, ...]:
    return tuple(map(str, [given] if isinstance(given, str | int) else given or ()))


def _compile(patterns: str | Iterable[str] | None) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(map(re.compile, _several(patterns)))
    except re.error as error:
        raise UsageError(f"{error.pattern!r} is not a regular expression: {error}") from error


def _parse_threshold_ns(text: str) -> int:
    ns = 0 if text == "0" else parse_duration_ns(str(text))
    if ns is None:
        raise UsageError(f"--slower-than takes a time with a unit, such as 50ms, not {text!r}")
    return ns


def _instant_ns(when: str | datetime, start_ns: int, end_ns: int) -> int:
    if isinstance(when, str):
        offset_ns = parse_duration_ns(when.removeprefix("-"))
        if offset_ns is not None:
            return end_ns - offset_ns if when.startswith("-") else start_ns + offset_ns
        when = _parse_date(when, start_ns)
    return (when.astimezone() - EPOCH) // timedelta(microseconds=1) * 1000


def _parse_date(text: str, start_ns: int) -> datetime:
    try:
        if not re.match(r"\d\d:\d\d", text):
            return datetime.fromisoformat(text).astimezone()
        clock = time.fromisoformat(text)
        start = (EPOCH + timedelta(microseconds=start_ns // 1000)).astimezone(clock.tzinfo)
        return datetime.combine(start.date(), clock)
    except (ValueError, OverflowError) as error:
        raise UsageError(
            f"{text!r} is not a time: write 30s (from the start), -1m (from the end), "
            "14:05:30 or 2026-03-01T14:05:30Z"
        ) from error
