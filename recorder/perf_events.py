"""What this machine's kernel lets us sample. The sampler library knows the names, and is asked."""

import ctypes
from collections.abc import Iterator
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from jfrtool.recorder.library import find_library

_TRACEPOINT_FOLDERS = Path("/sys/kernel/tracing/events"), Path("/sys/kernel/debug/tracing/events")


class Verdict(NamedTuple):
    is_available: bool
    reason: str  # why not, or else why only in user mode; empty if nothing is amiss


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(find_library()))
    library.jfrtool_private_perf_name.argtypes = [ctypes.c_size_t]
    library.jfrtool_private_perf_name.restype = ctypes.c_char_p
    check_arguments = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t
    library.jfrtool_private_perf_check.argtypes = check_arguments
    return library


def listed_names() -> list[str]:
    names = map(_library().jfrtool_private_perf_name, count())
    return [name.decode() for name in takewhile(bool, names)]


def check(name: str) -> Verdict | None:
    """None if no perf event could have that name. A breakpoint's symbol is not looked for."""
    reason = ctypes.create_string_buffer(256)
    result = _library().jfrtool_private_perf_check(name.encode(), reason, len(reason))
    return None if result < 0 else Verdict(bool(result), reason.value.decode(errors="replace"))


def tracepoints() -> Iterator[str]:
    for folder in _TRACEPOINT_FOLDERS:
        try:
            found = sorted(folder.glob("*/*/id"))
        except OSError:
            continue
        yield from (f"{each.parts[-3]}:{each.parts[-2]}" for each in found)
        if found:
            return
