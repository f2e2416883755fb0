"""A forked copy of jfrtool that calls the sampler library on one target.

The library serves one target at a time. Also, whoever holds a thread stopped must not be stopped
or killed in that instant, so a worker takes no signal from the terminal, and ends in good order
when jfrtool does.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import resource
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jfrtool.recorder.outside.target import Process

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_PATIENCE_S = 4  # longer than a worker waits for a thread to stop
_HUNG = f"a file did not answer for {_PATIENCE_S} s; is a file system hung?"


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


def _identity(process: Process) -> tuple[int, ctypes.c_uint64]:
    return process.pid, ctypes.c_uint64(process.start_ticks)


class Worker:
    """`native/outside/entry_points.h` describes the calls."""

    @classmethod
    def observe(
        cls, library: Path, process: Process, name: str, options: str, unseen_from_ns: int | None
    ) -> Worker:
        call = ctypes.CDLL(str(library)).jfrtool_observe
        since = ctypes.c_uint64(2**64 - 1 if unseen_from_ns is None else unseen_from_ns)

        def job(failure: object) -> None:
            # Those of the run among them, whose locks would outlast their owner.
            os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
            prctl(_PR_SET_NAME, worker_name(process.pid))
            call(*_identity(process), name.encode(), os.fsencode(options), since, failure)

        return cls(job)

    @classmethod
    def snapshot(cls, library: Path, process: Process, options: str, fd: int) -> Worker:
        call = ctypes.CDLL(str(library)).jfrtool_snapshot
        return cls(lambda failure: call(*_identity(process), options.encode(), fd, failure))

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

    def give_up(self) -> None:
        """It is not waited for, since some file systems keep even a killed process."""
        os.kill(self.pid, signal.SIGKILL)
        self._result = Result(errno.ETIMEDOUT, _HUNG)

    def cpu_ns(self) -> int:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock))
        return time.clock_gettime_ns(clock.value)

    def _result_of(self, status: int) -> Result:
        if code := os.waitstatus_to_exitcode(status):
            how = f"signal {-code}" if code < 0 else f"status {code}"
            return Result(-1, f"the process that read it ended with {how}")
        return Result(self._failure.code, self._failure.message.decode(errors="replace"))


def await_all(workers: Sequence[Worker]) -> list[Result]:
    """Workers may take any time, but are killed once none of them has run for a while."""
    used_ns, deadline, pause_s = -1, 0.0, 0.0005
    while busy := [each for each in workers if not each.poll()]:
        before_ns, used_ns = used_ns, sum(each.cpu_ns() for each in busy)
        if used_ns != before_ns:
            deadline = time.monotonic() + _PATIENCE_S
        elif time.monotonic() > deadline:
            for each in busy:
                each.give_up()
        time.sleep(pause_s)
        pause_s = min(1.2 * pause_s, 0.02)
    return [result for each in workers if (result := each.poll())]
