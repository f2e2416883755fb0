"""The files of one run: the recording, the parts that other processes write, and their log.

`native/sampler/output.h` describes the sampler's side.
"""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError

_LONGEST_PATH = 4000  # the sampler's limit
_PATIENCE_S = 3  # for processes that outlive the command; they look four times a second


class Destination:
    """Creating one checks the path, and moves an earlier recording to FILE.old."""

    def __init__(self, output: Path, cleanup: ExitStack) -> None:
        self.name = output
        self.path = Path(os.path.realpath(output))
        self.run = int.from_bytes(os.urandom(7)) + 1
        self._parts = Path(f"{self.path}.parts")
        self._old = Path(f"{self.path}.old")
        self._log_path = self._parts / f"{self.run}.log"
        self._moved: list[tuple[Path, Path]] = []
        try:
            self._check_path()
            self._move_earlier_aside()
            self._parts.mkdir(mode=0o700)
            folder = os.open(self._parts, os.O_RDONLY)
            cleanup.callback(os.close, folder)
            _try_lock(folder)
            self._log = cleanup.enter_context(self._log_path.open("x+b"))
        except OSError as error:
            raise JfrtoolError(f"cannot write {output}: {error.strerror}") from error

    def _check_path(self) -> None:
        if len(bytes(self.path)) > _LONGEST_PATH:
            raise JfrtoolError(f"cannot write {self.name}: its path is too long")
        if str(self.name) == "-" or (self.name.exists() and not self.name.is_file()):
            raise JfrtoolError(f"cannot write {self.name}: a recording must be a regular file")
        if self._parts.exists():
            folder = os.open(self._parts, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if not _try_lock(folder):
                    raise JfrtoolError(f"cannot write {self.name}: another record is writing it")
            finally:
                os.close(folder)

    def _move_earlier_aside(self) -> None:
        """With the parts that a killed `record` left, which belong to it."""
        old_parts = Path(f"{self._old}.parts")
        for earlier, aside in ((self.path, self._old), (self._parts, old_parts)):
            if earlier.exists():
                _remove_parts(old_parts)
                earlier.replace(aside)
                self._moved.append((earlier, aside))

    def cancel(self) -> None:
        """Nothing ran, so leave things as they were."""
        _remove_parts(self._parts)
        for earlier, aside in self._moved:
            aside.replace(earlier)

    def end_run(self) -> list[str]:
        """Makes processes that still run finish their parts. Returns everyone's warnings."""
        self._log_path.unlink(missing_ok=True)
        deadline = time.monotonic() + _PATIENCE_S
        while not (is_quiet := _try_lock(self._log.fileno())) and time.monotonic() < deadline:
            time.sleep(0.02)
        warnings = list(dict.fromkeys(self._log.read().decode(errors="replace").splitlines()))
        late = "a process that outlived the command is stopped; its last moments may be missing"
        return warnings if is_quiet else [*warnings, late]

    def join_parts(self) -> bool:
        """Returns whether there is a recording. If merging fails, the parts stay."""
        # A process that was killed as it started may have left an empty file.
        files = [self.path, *sorted(self._parts.glob("*.jfr"))]
        written = [each for each in files if each.is_file() and each.stat().st_size]
        if written and written != [self.path]:
            from jfrtool.formats.jfr.writer import merge

            merge(written, self.path)
            with suppress(OSError):
                self.path.chmod(0o600)
        elif not written:
            self.path.unlink(missing_ok=True)
        _remove_parts(self._parts)
        return bool(written)


def _try_lock(fd: int) -> bool:
    """A file system that has no locks cannot say no."""
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def _remove_parts(folder: Path) -> None:
    """Only what a run puts there, in case the folder is somebody else's."""
    for file in [*folder.glob("[0-9]*.log"), *folder.glob("[0-9]*-[0-9]*.jfr")]:
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
