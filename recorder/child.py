"""Runs a program so that, to whoever started jfrtool, jfrtool seems to be that program."""

import errno
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from jfrtool.recorder.program import CommandNotRunnable

_RELAYED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGWINCH,
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
}
_AWAITED = {*_RELAYED, signal.SIGCHLD}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_EXPLANATIONS = {
    errno.ENOEXEC: "it is neither a program nor a script that starts with #!",
    errno.ENOENT: "the dynamic loader that it names does not exist",
}


class Ending(NamedTuple):
    status: int  # 128 + N for death by signal N
    cpu_ns: int  # with that of the children that it waited for


class Child:
    """The program inherits every stream and descriptor. Use it from the only thread.

    Inside the `with` block, signals for the program are passed on while it is waited for.
    """

    def __init__(
        self,
        program: str,
        command: Sequence[str],
        environment: Mapping[bytes, bytes],
        spawn: Callable[..., int] = os.posix_spawn,
    ) -> None:
        self._ending: Ending | None = None
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard the exit status
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        try:
            self.pid = spawn(
                program,
                list(command),
                environment,
                setsigmask=self._mask,
                setsigdef=_IGNORED_BY_PYTHON,
            )
        except OSError as error:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            cause = _EXPLANATIONS.get(error.errno or 0, error.strerror)
            raise CommandNotRunnable(f"cannot run {program}: {cause}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # These were meant for the program too, and must not stop the recording being finished.
        signal.setitimer(signal.ITIMER_REAL, 0)
        while signal.sigtimedwait(_AWAITED, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def has_ended_within(self, seconds: float) -> bool:
        """A signal cuts the wait short."""
        # Not `sigtimedwait`: after Ctrl-Z and `fg`, Python's returns a signal that never came.
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6))
        _relay(signal.sigwaitinfo(_AWAITED), self.pid)
        self._ending = _ending(self.pid)
        return self._ending is not None

    def wait(self) -> Ending:
        while not self._ending:
            self.has_ended_within(3600)
        return self._ending


def _ending(pid: int) -> Ending | None:
    ended, wait_status, usage = os.wait4(pid, os.WNOHANG)
    if not ended:
        return None
    code = os.waitstatus_to_exitcode(wait_status)
    return Ending(code if code >= 0 else 128 - code, int((usage.ru_utime + usage.ru_stime) * 1e9))


def _relay(received: signal.struct_siginfo, pid: int) -> None:
    """A terminal signals the whole group, the program included; only a hang-up goes to one."""
    is_from_kernel = received.si_code > 0
    is_lone_hang_up = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
    is_for_program = received.si_signo in _RELAYED and received.si_pid != pid
    if is_for_program and (is_lone_hang_up or not is_from_kernel):
        with suppress(PermissionError):  # it has become another user
            os.kill(pid, received.si_signo)
