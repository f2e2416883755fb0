"""A forked copy of jfrtool that calls the sampler library on one target.

The library serves one target at a time. Also, whoever holds a thread stopped must not be stopped
or killed in that instant, so a worker takes no signal from the terminal, and ends in good order
when jfrtool does.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import resource
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15


class _Failure(ctypes.Structure):
    _fields_ = [("code", ctypes.c_int), ("message", ctypes.c_char * 512)]


class Result(NamedTuple):
    code: int  # zero or an errno, or -1 if the worker died
    message: str


def worker_name(pid: int) -> bytes:
    """By which `control` finds the recording of a process."""
    return b"jfrtool:%d" % pid


def prctl(option: int, value: int | bytes) -> None:
    argument = value if isinstance(value, bytes) else ctypes.c_ulong(value)
    ctypes.CDLL(None).prctl(option, argument, *[ctypes.c_ulong(0)] * 3)


class Worker:
    """`native/outside/entry_points.h` describes the calls."""

    @classmethod
    def observe(
        cls, library: Path, pid: int, name: str, options: str, unseen_from_ns: int | None
    ) -> Worker:
        call = ctypes.CDLL(str(library)).jfrtool_observe
        since = ctypes.c_uint64(2**64 - 1 if unseen_from_ns is None else unseen_from_ns)

        def job(failure: object) -> None:
            # Those of the run among them, whose locks would outlast their owner.
            os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
            prctl(_PR_SET_NAME, worker_name(pid))
            call(pid, name.encode(), os.fsencode(options), since, failure)

        return cls(job)

    @classmethod
    def snapshot(cls, library: Path, pid: int, options: str, fd: int) -> Worker:
        call = ctypes.CDLL(str(library)).jfrtool_snapshot
        return cls(lambda failure: call(pid, options.encode(), fd, failure))

    def __init__(self, job: Callable[[object], object]) -> None:
        self._failure = _Failure.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Failure)))
        self._result: Result | None = None
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        parent = os.getpid()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.pid = os.fork()
            if not self.pid:
                self._work(job, parent)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _work(self, job: Callable[[object], object], parent: int) -> None:
        status = 1
        try:
            os.setpgid(0, 0)
            prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGTERM)
            most_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 2**16)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            job(ctypes.byref(self._failure))
            status = 0
        finally:
            os._exit(status)

    def ask_to_end(self) -> None:
        if not self._result:
            os.kill(self.pid, signal.SIGTERM)

    def poll(self) -> Result | None:
        if not self._result:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self._result = self._result_of(status) if ended else None
        return self._result

    def wait(self) -> Result:
        self._result = self._result or self._result_of(os.waitpid(self.pid, 0)[1])
        return self._result

    def _result_of(self, status: int) -> Result:
        if code := os.waitstatus_to_exitcode(status):
            how = f"signal {-code}" if code < 0 else f"status {code}"
            return Result(-1, f"the process that read it ended with {how}")
        return Result(self._failure.code, self._failure.message.decode(errors="replace"))
