"""Which file each Python function is in. A method cannot say, so events of their own do."""

from __future__ import annotations

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.records import Record, events, text_of


class SourceFiles:
    """Reads a chunk's events only if it is asked, so other recordings do not pay for them."""

    def __init__(self) -> None:
        self.turn_to(None)

    def turn_to(self, chunk: Chunk | None) -> None:
        self._unread = chunk
        self._files: dict[tuple[str, str], str] = {}

    def find(self, module: str, function: str) -> str:
        """Empty if it is not known."""
        chunk, self._unread = self._unread, None
        for event in events(chunk, "jfrtool.Function") if chunk else ():
            method = getattr(event, "method", None)
            if text_of(event, "language") == "python" and isinstance(method, Record):
                key = text_of(getattr(method, "type", None), "name"), text_of(method, "name")
                self._files.setdefault(key, text_of(event, "sourceFile"))
        return self._files.get((module, function), "")
