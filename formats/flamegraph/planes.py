"""Packs a column for the page: the first byte of every number, then the second, and so on.

Most such planes are one byte repeated, and the rest deflate to a quarter of the size of varints.
"""

import binascii
import threading
import zlib
from contextlib import suppress
from typing import Any

from jfrtool.formats import _decoder

_BYTES_WORTH_A_THREAD = 2**17


def split(column: bytes, as_distance: bool = False, repeats: bool = False) -> dict[str, Any]:
    """Only if sequences repeat in it is it worth searching for more than runs of one byte."""
    strategy = zlib.Z_DEFAULT_STRATEGY if repeats else zlib.Z_RLE
    planes = _decoder.byte_planes(column, as_distance)
    return {
        "length": len(column) // 8,
        "planes": [Plane(each, strategy) if len(each) > 1 else sum(each) for each in planes],
    }


class Plane:
    """A large one starts to deflate at once, in a thread: that is most of writing a page."""

    def __init__(self, content: bytes, strategy: int) -> None:
        self._content = content
        self._strategy = strategy
        self._deflated = b""
        self._thread = threading.Thread(target=self._deflate)
        if len(content) >= _BYTES_WORTH_A_THREAD:
            with suppress(RuntimeError):  # at a limit on threads, `base64` does the work
                self._thread.start()

    def _deflate(self) -> bytes:
        deflater = zlib.compressobj(1, strategy=self._strategy)
        self._deflated = deflater.compress(self._content) + deflater.flush()
        return self._deflated

    def base64(self) -> bytes:
        if self._thread.is_alive():
            self._thread.join()
        return binascii.b2a_base64(self._deflated or self._deflate(), newline=False)
