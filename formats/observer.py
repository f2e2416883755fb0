"""How reading reports damage and progress to whoever started it."""

import warnings
from typing import NamedTuple

from jfrtool.formats.errors import DamageWarning, JfrtoolError
from jfrtool.formats.text import printable


class Damage(NamedTuple):
    """A part of an input that could not be read. Offsets count bytes after decompression."""

    input: str
    offset: int
    lost_bytes: int | None  # None where the amount cannot be known
    cause: str

    def __str__(self) -> str:
        amount = "" if self.lost_bytes is None else f" ({self.lost_bytes} bytes lost)"
        return printable(f"{self.input}: at offset {self.offset}, {self.cause}{amount}")


class Observer:
    """Collects damage, and warns of each place once. The command line overrides the hooks."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        self.damage: dict[Damage, None] = {}

    def damaged(self, damage: Damage) -> None:
        if self.strict:
            raise JfrtoolError(str(damage))
        if damage not in self.damage:
            self.damage[damage] = None
            self.on_damage(damage)

    def on_damage(self, damage: Damage) -> None:
        warnings.warn(str(damage), DamageWarning, stacklevel=2)

    def on_progress(self, task: str, done: int, total: int) -> None:
        """Called between steps of long work; the last call of a task has `done == total`."""


class SilentObserver(Observer):
    def on_damage(self, damage: Damage) -> None:
        """For a worker, whose damage is reported by the process that it works for."""
