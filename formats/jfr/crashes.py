"""The crashes that the sampler has recorded."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from jfrtool.formats.errors import NothingSelected
from jfrtool.formats.jfr.records import Record, number_of, text_of

if TYPE_CHECKING:
    from jfrtool.formats.recording import Recording

CRASH = "jfrtool.Crash"

_MOST_CRASHES = 20
_FRAMES_SHOWN = 12


class Crash(NamedTuple):
    signal: str
    address: int | None  # of the fault; a signal that was sent has none
    tid: int
    frames: tuple[str, ...]  # leaf first

    def lines(self) -> list[str]:
        place = "" if self.address is None else f" at address {self.address:#x}"
        more = len(self.frames) - _FRAMES_SHOWN
        return [
            f"{self.signal}{place} in thread {self.tid}",
            *(f"  {frame}" for frame in self.frames[:_FRAMES_SHOWN]),
            *([f"  and {more:,} more"] if more > 0 else []),
        ]


def crashes(recording: Recording) -> list[Crash]:
    """The first few."""
    found = []
    for event in islice(recording.events(CRASH), _MOST_CRASHES):
        thread = getattr(event, "eventThread", None)
        tid = number_of(thread, "osThreadId") if isinstance(thread, Record) else 0
        address = number_of(event, "address") % 2**64 if number_of(event, "code") > 0 else None
        found.append(Crash(text_of(event, "signal"), address, tid, _frames(recording, tid)))
    return found


def _frames(recording: Recording, tid: int) -> tuple[str, ...]:
    """By way of a profile, so that they are named as in any other output."""
    try:
        stacks = recording.profile(event=CRASH, thread=tid).stacks()
    except NothingSelected:
        return ()
    return next(iter(stacks), ())[::-1]
