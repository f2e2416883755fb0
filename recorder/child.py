"""Runs a program so that, to whoever started jfrtool, jfrtool seems to be that program."""

import errno
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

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
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_EXPLANATIONS = {
    errno.ENOEXEC: "it is neither a program nor a script that starts with #!",
    errno.ENOENT: "the dynamic loader that it names does not exist",
}


class Ending(NamedTuple):
    status: int  # 128 + N for death by signal N
    cpu_ns: int  # with that of the children that it waited for


def run(program: str, command: Sequence[str], environment: Mapping[bytes, bytes]) -> Ending:
    """The program inherits every stream and descriptor. Call from the only thread."""
    awaited = {*_RELAYED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard the exit status
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        try:
            pid = os.posix_spawn(
                program, list(command), environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON
            )
        except OSError as error:
            cause = _EXPLANATIONS.get(error.errno or 0, error.strerror)
            raise CommandNotRunnable(f"cannot run {program}: {cause}") from error
        while not (ending := _ending(pid)):
            _relay(signal.sigwaitinfo(awaited), pid)
        # These were meant for the program too, and must not stop the recording being finished.
        while signal.sigtimedwait(awaited, 0):
            pass
        return ending
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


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
