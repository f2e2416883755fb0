"""What the commands say to the person running them."""

from __future__ import annotations

import io
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.profile import Profile
from jfrtool.formats.recording import Recording
from jfrtool.formats.text import printable
from jfrtool.formats.units import format_weight

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_WARNINGS = 20
_BAR_DELAY_S = 0.5


def note(text: str) -> None:
    """One line on stderr. Control characters, which a recording can smuggle in, are shown."""
    try:
        print(printable(text), file=sys.stderr)
    except OSError:  # Nobody is listening, which must not change the outcome.
        sys.stderr = io.StringIO()


def headline(profile: Profile) -> str:
    amount = format_weight(profile.total, profile.unit)
    unit = "" if profile.unit.removesuffix("s") in amount else f", in {profile.unit}"
    return f"{profile.name} profile: {amount}{unit}, from {', '.join(profile.origin.event_types)}"


class TerminalObserver(Observer):
    """Warns on stderr, and shows a bar there if it is a terminal and the work is long."""

    def __init__(self, strict: bool = False) -> None:
        super().__init__(strict)
        self._bar_from = time.monotonic() + _BAR_DELAY_S if sys.stderr.isatty() else None
        self._bar: Progress | None = None

    def on_damage(self, damage: Damage) -> None:
        self.hide_bar()
        if len(self.damage) <= MAX_WARNINGS:
            note(f"warning: {damage}")
        elif len(self.damage) == MAX_WARNINGS + 1:
            note("warning: there is more damage; `jfrtool info --json` lists it all")

    def on_progress(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.hide_bar()
        elif self._bar_from is not None and time.monotonic() > self._bar_from:
            self._bar = self._bar or _start_bar()
            self._bar.update(self._bar.task_ids[0], description=task, completed=100 * done / total)

    def hide_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    return bar


@contextmanager
def reading(
    inputs: Sequence[Path],
    strict: bool,
    read: Callable[[Sequence[Path], Observer], Recording] = Recording,
) -> Iterator[Recording]:
    observer = TerminalObserver(strict)
    try:
        recording = read(inputs, observer)
        for path in inputs:
            parts = Path(f"{path}.parts")
            if parts not in inputs and any(parts.glob("*.jfr")):
                note(f"warning: {parts} holds the other processes of {path}; name both to see all")
        yield recording
    finally:
        observer.hide_bar()


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """Bytes, so that text is UTF-8 in any locale, and with a buffer that suits much output."""
    with open(sys.stdout.fileno(), "wb", buffering=2**16, closefd=False) as out:
        yield out
