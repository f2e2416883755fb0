"""Reads a file that the sampler is still writing.

`native/writer/chunk_file.h` says how it is written, and `native/sampler/output.h` how it is locked.
"""

import fcntl
import os
from collections.abc import Iterator

from jfrtool.formats.jfr.reader import MAGIC, Header
from jfrtool.recorder.run import try_to_share, wait_until

WRITER_BYTE, _LAYOUT_BYTE = 0, 1

_HEADER_SIZE = 68
_PATIENCE_S = 10


def chunks(fd: int) -> Iterator[bytes]:
    """Each is whole. They stay in their places until the file is closed."""
    wait_until(lambda: try_to_share(fd, _LAYOUT_BYTE), _PATIENCE_S)
    for offset, _ in _headers(fd):
        # New events appear only after the header has changed.
        while header := _header_at(fd, offset):
            content = os.pread(fd, header.size, offset)
            if _header_at(fd, offset) == header:
                yield content
                break


def spans_ns(fd: int) -> list[tuple[int, int]]:
    return [(each.start_ns, each.start_ns + each.duration_ns) for _, each in _headers(fd)]


def is_folder_in_use(folder: int) -> bool:
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    fcntl.flock(folder, fcntl.LOCK_UN)
    return False


def _headers(fd: int) -> list[tuple[int, Header]]:
    """Of the chunks that hold anything."""
    found, offset = [], 0
    while header := _header_at(fd, offset):
        if header.metadata_offset != _HEADER_SIZE:
            found.append((offset, header))
        offset += header.size
    return found


def _header_at(fd: int, offset: int) -> Header | None:
    head = os.pread(fd, _HEADER_SIZE, offset)
    if len(head) < _HEADER_SIZE or not head.startswith(MAGIC):
        return None
    header = Header.parse(head)
    return header if _HEADER_SIZE <= header.size <= os.fstat(fd).st_size - offset else None
