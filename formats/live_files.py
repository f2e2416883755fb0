"""Reads a file that the sampler is still writing, or may still trim.

`native/writer/chunk_file.h` says how it is written, and `native/sampler/output.h` how it is locked.
"""

from __future__ import annotations

import os
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from jfrtool.formats.errors import JfrtoolError

if TYPE_CHECKING:
    from jfrtool.formats.jfr.reader import Header

WRITER_BYTE, _LAYOUT_BYTE = 0, 1
DUMP_HINT = "if it is being recorded, read a copy that `jfrtool control dump PID` makes"

_FLOCK = struct.Struct("hhqqi4x")
_HEADER_SIZE = 68
_PATIENCE_S = 10


def is_locked(fd: int, first: int, count: int) -> bool:
    """Whether another holds a lock on any of these bytes. A count of 0 means all that follow."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        found = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, first, count, 0))
    except OSError:  # the file system has no locks
        return False
    return bool(_FLOCK.unpack(found)[0] != fcntl.F_UNLCK)


def belongs_to_a_run(path: Path) -> bool:
    """Then other processes may trim it after its own has ended."""
    # Unlike Path.is_dir, it bears a name that is too long.
    return path.parent.suffix == ".parts" or os.path.isdir(f"{path}.parts")  # noqa: PTH112


def hold_in_place(fd: int, name: str) -> None:
    """No chunk moves until the file is closed and unmapped."""
    if sys.platform != "linux":
        return
    import fcntl

    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        try:
            fcntl.fcntl(fd, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, _LAYOUT_BYTE, 1, 0))
            return
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:  # the file system has no locks
            return
    raise JfrtoolError(f"{name}: a process that is stopped or hangs is trimming it")


def chunks(fd: int, name: str) -> Iterator[bytes]:
    """Each is whole."""
    hold_in_place(fd, name)
    for offset, _ in headers(fd):
        # New events appear only after the header has changed.
        while header := _header_at(fd, offset):
            content = os.pread(fd, header.size, offset)
            if _header_at(fd, offset) == header:
                yield content
                break


def headers(fd: int) -> list[tuple[int, Header]]:
    """Of the chunks that hold anything, with their offsets."""
    found, offset = [], 0
    while header := _header_at(fd, offset):
        if header.metadata_offset != _HEADER_SIZE:
            found.append((offset, header))
        offset += header.size
    return found


def _header_at(fd: int, offset: int) -> Header | None:
    from jfrtool.formats.jfr.reader import MAGIC, Header

    head = os.pread(fd, _HEADER_SIZE, offset)
    if len(head) < _HEADER_SIZE or not head.startswith(MAGIC):
        return None
    header = Header.parse(head)
    return header if _HEADER_SIZE <= header.size <= os.fstat(fd).st_size - offset else None
