"""Cuts a recording to a size."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any, BinaryIO

from jfrtool.formats.errors import JfrtoolError, NothingSelected, UsageError
from jfrtool.formats.units import parse_bytes

# The search for where to cut stops once the file is this full, or the span is this fine.
_FULL_ENOUGH = 0.98
_MAX_TRIES = 40


def parse_size(text: str) -> int:
    size = parse_bytes(text)
    if size is None:
        raise UsageError(f"{text!r} is not a size: write 25MB, 500kB or 8MiB")
    return size


class _TooLarge(Exception):
    pass


class _Limited(io.BytesIO):
    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._room = most_bytes

    def write(self, content: Any) -> int:
        if self.tell() + len(content) > self._room:
            self._room = 2**63  # so that a compressor can still close
            raise _TooLarge
        return super().write(content)

    def writelines(self, parts: Any) -> None:
        for part in parts:
            self.write(part)


def newest_that_fits(
    write: Callable[[BinaryIO, int | None], None], span_ns: tuple[int, int], most_bytes: int
) -> tuple[bytes, int | None]:
    """`write` writes what happened from an instant on. Gives the file, and where it was cut."""

    def attempt(from_ns: int | None) -> bytes | None:
        out = _Limited(most_bytes)
        try:
            write(out, from_ns)
        except _TooLarge:
            return None
        except NothingSelected:
            if from_ns is None:
                raise
            return b""
        return out.getvalue()

    if whole := attempt(None):
        return whole, None
    best, (too_early, late_enough) = b"", span_ns
    for _ in range(_MAX_TRIES):
        if len(best) >= _FULL_ENOUGH * most_bytes or late_enough - too_early <= 1000:
            break
        middle = (too_early + late_enough) // 2000 * 1000
        if (content := attempt(middle)) is None:
            too_early = middle
        else:
            best, late_enough = content, middle
    if not best:
        raise JfrtoolError(
            f"not even the last events fit in {most_bytes:,} bytes; raise --max-size"
        )
    return best, late_enough
