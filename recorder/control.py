"""Finds the recording that a process is part of, and steers it.

All files are reached through descriptors that the process holds, so its namespaces do not matter.
It may be another user's, so no link in its folders is followed.
"""

from __future__ import annotations

import fcntl
import fnmatch
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from jfrtool.formats import live_files
from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.outside.worker import worker_name
from jfrtool.recorder.parts import PART_NAMES, merge
from jfrtool.recorder.run import MAGIC, SUFFIX, Order, Run, wait_until

_PATIENCE_S = 10
_PATIENCE_FOR_MERGE_S = 300
_WRITER_NAME = b"jfrtool\n"
_RUN_PATH = re.compile(rf"(.+)\.parts/[0-9]+{re.escape(SUFFIX)}", re.DOTALL)


class Status(NamedTuple):
    state: str
    file: str  # as the process names it
    events: list[str]
    processes: int  # that are being recorded now
    size: int
    start_ns: int
    duration_ns: int
    max_size: int | None
    max_age_ns: int | None
    warnings: list[str]


class Control:
    """A whole run: the process, and all others that record to the same file."""

    def __init__(self, file: str, run: Run, folder: int) -> None:
        self.file = file
        self._run = run
        self._folder = folder

    @property
    def state(self) -> str:
        return ("recording", "paused", "stopped")[self._run.state.order]

    @property
    def has_unjoined_parts(self) -> bool:
        return bool(self._part_names())

    def status(self) -> Status:
        processes, size, spans = 0, 0, []
        for fd in self._recordings():
            processes += live_files.is_locked(fd, live_files.WRITER_BYTE, 1)
            size += os.fstat(fd).st_size
            spans += [
                (each.start_ns, each.start_ns + each.duration_ns)
                for _, each in live_files.headers(fd)
            ]
        start_ns = min((start for start, _ in spans), default=0)
        return Status(
            self.state,
            self.file,
            [value.partition("=")[0] for name, value in self._run.options if name == "event"],
            processes,
            size,
            start_ns,
            max((end for _, end in spans), default=0) - start_ns,
            self._limit("max-size"),
            self._limit("max-age"),
            self._run.warnings,
        )

    def give(self, order: Order | None) -> None:
        if not self._run.give(order, _PATIENCE_S):
            raise JfrtoolError(
                f"a process of the recording {self.file} does not answer; "
                "if it is stopped, it will obey when it continues"
            )

    def stop(self) -> None:
        self.give(Order.STOP)
        if self._run.state.has_recorder:  # which joins the parts, and then removes their folder
            wait_until(lambda: not _is_folder_in_use(self._folder), _PATIENCE_FOR_MERGE_S)

    def dump(self, output: Path) -> bool:
        """Returns whether every process has added its last moments."""
        self._check_is_not_recording(output)
        is_whole = self._run.give(None, _PATIENCE_S)
        with NamedTemporaryFile(prefix="jfrtool-", suffix=".jfr") as copy:
            for fd in self._recordings():
                copy.writelines(live_files.chunks(fd, "the recording"))
            if not copy.tell():
                raise JfrtoolError(f"{self.file} holds nothing, or has been moved or deleted")
            copy.flush()
            merge([Path(copy.name)], output, self._limit("max-size"))
        return is_whole

    def _limit(self, name: str) -> int | None:
        value = dict(self._run.options).get(name, "")
        return int(value[:20]) if value.isdecimal() else None

    def _check_is_not_recording(self, output: Path) -> None:
        with suppress(OSError):
            there = output.stat()
            if any(os.path.samestat(os.fstat(fd), there) for fd in self._recordings()):
                raise JfrtoolError(f"cannot write {output}: it is the recording itself")

    def _part_names(self) -> list[str]:
        with os.scandir(self._folder) as entries:
            return sorted(fnmatch.filter((each.name for each in entries), PART_NAMES))

    def _recordings(self) -> Iterator[int]:
        """Each is open until the next is asked for."""
        owner = os.fstat(self._run.fd).st_uid
        for name in [f"../{Path(self.file).name}", *self._part_names()]:
            try:
                fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
            except FileNotFoundError:  # it has just been dropped
                continue
            try:
                status = os.fstat(fd)
                if stat.S_ISREG(status.st_mode) and owner in (0, status.st_uid):
                    yield fd
            finally:
                os.close(fd)


@contextmanager
def connect(pid: int) -> Iterator[Control]:
    """`pid` is that of any recorded process, or of the `jfrtool record` that waits for it."""
    with ExitStack() as cleanup:
        try:
            with _as_owner_if_need_be(pid):
                found = (_open_run(pid, table, cleanup) for table in _descriptor_tables(pid))
                control = next(filter(None, found), None)
        except (FileNotFoundError, ProcessLookupError) as error:
            raise JfrtoolError(f"there is no process {pid}") from error
        except PermissionError as error:
            raise _refusal(pid) from error
        if not control:
            raise JfrtoolError(
                f"process {pid} is not being recorded; give the pid of a recorded program, "
                "or that of `jfrtool record`"
            )
        yield control


def _refusal(pid: int) -> JfrtoolError:
    if os.geteuid() == 0:
        return JfrtoolError(
            f"cannot control process {pid}: root needs CAP_SYS_PTRACE for this one; "
            "try the pid of `jfrtool record`"
        )
    return JfrtoolError(
        f"cannot control process {pid}: only root and the user who started its recording may"
    )


@contextmanager
def _as_owner_if_need_be(pid: int) -> Iterator[None]:
    """In most containers root may become any user, but not look into another's process."""
    owner, group = Path(f"/proc/{pid}").stat(), os.getegid()
    is_needed = os.geteuid() == 0 and not os.access(f"/proc/{pid}/root", os.F_OK)
    if not is_needed:
        yield
        return
    os.setegid(owner.st_gid)
    try:
        os.seteuid(owner.st_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def _descriptor_tables(pid: int) -> Iterator[Path]:
    """The writer thread has its own. `record`'s main thread has the same name, and comes first."""
    main = Path(f"/proc/{pid}/task/{pid}")
    for task in sorted(main.parent.iterdir(), key=lambda each: each != main):
        with suppress(FileNotFoundError, ProcessLookupError):
            if (task / "comm").read_bytes() == _WRITER_NAME:
                yield task / "fd"
    yield main / "fd"
    for name in Path("/proc").glob("[0-9]*/comm"):  # It may be sampled from outside.
        with suppress(OSError):
            if name.stat().st_uid == os.geteuid() and name.read_bytes() == worker_name(pid) + b"\n":
                yield name.with_name("fd")


def _open_run(pid: int, table: Path, cleanup: ExitStack) -> Control | None:
    links = {}
    with suppress(FileNotFoundError):
        for link in table.iterdir():
            with suppress(FileNotFoundError):
                links[str(link.readlink())] = link
    for target, link in links.items():
        match = _RUN_PATH.fullmatch(target)
        if not match or f"{match[1]}.parts" not in links:
            continue
        try:
            folder = os.open(links[f"{match[1]}.parts"], os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, folder)
            handle = os.open(link, os.O_PATH)
            cleanup.callback(os.close, handle)
        except (FileNotFoundError, NotADirectoryError):  # it has just ended
            continue
        if run := _open_if_run_file(pid, handle, cleanup):
            return Control(match[1], run, folder)
    return None


def _open_if_run_file(pid: int, handle: int, cleanup: ExitStack) -> Run | None:
    status = os.fstat(handle)
    if not stat.S_ISREG(status.st_mode):
        return None
    if os.geteuid() not in (0, status.st_uid):
        raise _refusal(pid)
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise JfrtoolError(
            f"cannot control process {pid}: other users can write to its files, so it takes no "
            "orders; record to a file system that has permissions"
        )
    run = Run(os.open(f"/proc/self/fd/{handle}", os.O_RDWR))
    cleanup.callback(run.close)
    return run if os.pread(run.fd, len(MAGIC), 0) == MAGIC else None


def _is_folder_in_use(folder: int) -> bool:
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    fcntl.flock(folder, fcntl.LOCK_UN)
    return False
