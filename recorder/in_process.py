"""`jfrtool.record`: records the running interpreter, through the C API."""

from __future__ import annotations

import ctypes
import errno
import os
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Self

from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.recorder.loaded import INTERPRETER_CODE, load_sampler
from jfrtool.recorder.options import Options
from jfrtool.recorder.parts import join_parts
from jfrtool.recorder.tracing import unmatched_warnings

_ERROR_SIZE = 512  # of `jfrtool_error`


def record(
    path: str | os.PathLike[str] = "rec.jfr",
    *,
    events: str | Iterable[str] = "cpu",
    interval: str = "10ms",
    duration: str | None = None,
    depth: int = 2048,
    children: bool = True,
    max_age: str | None = None,
    max_size: str | int | None = None,
    signal: str | int | None = None,
    trace: str | Iterable[str] = (),
    locals: bool = False,
) -> Recorder:
    """Record this process for the length of a `with` block.

    The options are those of the `record` command, and are written in the same way.
    """
    options = Options.parse(
        events if isinstance(events, str) else ",".join(events),
        str(interval),
        None if duration is None else str(duration),
        depth,
        children,
        None if max_age is None else str(max_age),
        None if max_size is None else str(max_size),
        None if signal is None else str(signal),
        [trace] if isinstance(trace, str) else trace,
        locals,
    )
    return Recorder(Path(path), options)


class Recorder:
    def __init__(self, path: Path, options: Options) -> None:
        self._name = path
        self._options = options
        self._pid = 0
        self.path = path.absolute()

    def __enter__(self) -> Self:
        path = Path(os.path.realpath(self._name))
        _call("jfrtool_start", self._options.for_start(path))
        self.path, self._pid = path, os.getpid()
        self._update_tracing()
        return self

    def dump(self, path: str | os.PathLike[str]) -> None:
        """Copy what is kept of this process's recording, which goes on."""
        _call("jfrtool_dump", os.fspath(path))

    def __exit__(self, *_: object) -> None:
        if os.getpid() != self._pid:  # A forked child leaves the block; its parent owns the run.
            return
        said: dict[str, None] = {}
        try:
            _call("jfrtool_stop")
        except JfrtoolError as error:  # What the block itself raised matters more.
            said[str(error)] = None
        self._update_tracing()
        if join_parts(self.path, self._options.max_size):
            recording = Recording([self.path], Observer())
            said |= dict.fromkeys(each.message for each in recording.events("jfrtool.Warning"))
            said |= dict.fromkeys(unmatched_warnings(recording, self._options.traces))
        for message in said:
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _update_tracing(self) -> None:
        if self._options.traces:
            load_sampler(ctypes.PyDLL).jfrtool_python_update(INTERPRETER_CODE)


@cache
def _library() -> ctypes.CDLL:
    return load_sampler(ctypes.CDLL)


def _call(function: str, *texts: str) -> None:
    if any("\0" in each for each in texts):
        raise UsageError("a path cannot hold a null character")
    message = ctypes.create_string_buffer(_ERROR_SIZE)
    if code := getattr(_library(), function)(*map(os.fsencode, texts), message):
        raise (UsageError if code == errno.EINVAL else JfrtoolError)(os.fsdecode(message.value))
