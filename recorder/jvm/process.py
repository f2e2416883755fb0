"""A running process that may be a JVM, as its folder in /proc shows it."""

from __future__ import annotations

import fcntl
import os
import re
import select
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.jvm.files import Files
from jfrtool.recorder.run import wait_until

_PATIENCE_S = 15
_LIBRARY = re.compile(rb"/libjvm\.so( \(deleted\))?$", re.MULTILINE)


class JavaProcess:
    """It may be another user's, and in other namespaces. Its files are touched only as that user,
    so that a link among them leads nowhere that the user could not go.
    """

    def __init__(self, pid: int, cleanup: ExitStack) -> None:
        self.folder = Path(f"/proc/{pid}")
        self.pid = pid
        status = self.status()
        if not status or status["State"].startswith("Z"):
            raise JfrtoolError(f"there is no process {pid}")
        if int(status["Tgid"]) != pid:
            raise JfrtoolError(f"{pid} is a thread; its process is {status['Tgid']}")
        self.own_pid = int(status.get("NSpid", str(pid)).split()[-1])
        self.uid, self.gid = (int(status[each].split()[1]) for each in ("Uid", "Gid"))
        if os.geteuid() not in (0, self.uid):
            raise JfrtoolError(f"cannot record process {pid}: only its own user and root may")
        self._handle = _open_handle(pid, cleanup)
        self.files = Files(self._open_root(cleanup), cleanup)

    def status(self) -> dict[str, str]:
        rows = (line.partition(":") for line in self.read("status").decode("latin-1").splitlines())
        return {name: value.strip() for name, _, value in rows}

    def read(self, name: str) -> bytes:
        """Empty if the process has ended."""
        with suppress(FileNotFoundError, ProcessLookupError):
            try:
                return (self.folder / name).read_bytes()
            except PermissionError:  # in most containers root may not look, but may become the user
                with self.as_its_user():
                    return (self.folder / name).read_bytes()
        return b""

    @property
    def has_jvm(self) -> bool:
        return bool(_LIBRARY.search(self.read("maps")))

    @property
    def has_ended(self) -> bool:
        if self._handle is not None:
            return bool(select.select([self._handle], [], [], 0)[0])
        return self.status().get("State", "Z").startswith("Z")

    def thread_names(self) -> set[bytes]:
        with suppress(FileNotFoundError, ProcessLookupError):
            tasks = (self.folder / "task").iterdir()
            return {self.read(f"task/{each.name}/comm").rstrip(b"\n") for each in tasks}
        return set()

    def catches(self, number: int) -> bool:
        return bool(int(self.status().get("SigCgt", "0"), 16) >> (number - 1) & 1)

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            if self._handle is None:
                os.kill(self.pid, number)
            else:
                signal.pidfd_send_signal(self._handle, number)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Attaching takes turns, or a second SIGQUIT would make the JVM print its threads. Anyone
        can hold the lock, so it is not awaited for ever.
        """
        fd = os.open(self.folder, os.O_RDONLY)
        try:
            wait_until(lambda: _try_to_lock(fd), _PATIENCE_S)
            yield
        finally:
            os.close(fd)

    @contextmanager
    def as_its_user(self) -> Iterator[None]:
        """Import nothing inside: that user may be unable to read jfrtool's own files."""
        if os.geteuid() != 0 or (self.uid, self.gid) == (0, os.getegid()):
            yield
            return
        group, groups = os.getegid(), os.getgroups()
        with ExitStack() as undo:
            with suppress(PermissionError):  # as in a user namespace
                os.setgroups([int(each) for each in self.status().get("Groups", "").split()])
                undo.callback(os.setgroups, groups)
            os.setegid(self.gid)
            undo.callback(os.setegid, group)
            os.seteuid(self.uid)
            undo.callback(os.seteuid, 0)
            yield

    def _open_root(self, cleanup: ExitStack) -> int:
        try:
            fd = os.open(self.folder / "root", os.O_PATH)
        except PermissionError:
            with self.as_its_user():
                fd = os.open(self.folder / "root", os.O_PATH)
        cleanup.callback(os.close, fd)
        return fd


def _try_to_lock(fd: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _open_handle(pid: int, cleanup: ExitStack) -> int | None:
    """With it, no other process that gets the pid can be mistaken for this one."""
    try:
        handle = os.pidfd_open(pid)
    except (OSError, AttributeError):  # before Linux 5.3
        return None
    cleanup.callback(os.close, handle)
    return handle
