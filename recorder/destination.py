"""The files of a run that `record` waits for: the recording, the parts, and the run's own file.

`native/sampler/run.h` and `output.h` describe the sampler's side.
"""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.options import Options
from jfrtool.recorder.parts import PART_NAMES, join_parts, parts_folder, remove_parts
from jfrtool.recorder.run import SUFFIX, Run

_LONGEST_PATH = 4000  # the sampler's limit
_PATIENCE_S = 3  # for processes that outlive the command; they look twice a second


class Destination:
    """Creating one checks the path, and moves an earlier recording to FILE.old.

    Call `commit` once something records, or else `cancel`.
    """

    def __init__(self, output: Path, options: Options, cleanup: ExitStack) -> None:
        self.name = output
        self.path = Path(os.path.realpath(output))
        self._options = options
        self._number = int.from_bytes(os.urandom(7)) + 1
        self._parts = parts_folder(self.path)
        self._run_path = self._parts / f"{self._number}{SUFFIX}"
        self._doomed = Path(f"{self.path}.{self._number}")  # what was FILE.old
        self._moved: list[tuple[Path, Path]] = []
        self._has_folder = False
        try:
            self._check_path()
            self._claim_folder(cleanup)
            self._move_earlier_aside(cleanup)
            self.run = Run.create(self._run_path, options.text)
            cleanup.callback(self.run.close)
        except OSError as error:
            self.cancel()
            raise JfrtoolError(f"cannot write {output}: {error.strerror}") from error

    def sampler_options(self) -> str:
        """For a program that starts now."""
        return self._options.for_run(self.path, self._number)

    def _check_path(self) -> None:
        if len(bytes(self.path)) > _LONGEST_PATH:
            raise JfrtoolError(f"cannot write {self.name}: its path is too long")
        if str(self.name) == "-" or (self.name.exists() and not self.name.is_file()):
            raise JfrtoolError(f"cannot write {self.name}: a recording must be a regular file")

    def _claim_folder(self, cleanup: ExitStack) -> None:
        with suppress(FileExistsError):
            self._parts.mkdir(mode=0o700)
            self._has_folder = True
        folder = os.open(self._parts, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        cleanup.callback(os.close, folder)
        if not _try_lock(folder, fcntl.LOCK_EX):
            raise JfrtoolError(f"cannot write {self.name}: another record is writing it")
        _try_lock(folder, fcntl.LOCK_SH)

    def _move_earlier_aside(self, cleanup: ExitStack) -> None:
        """With the parts that a killed `record` left, which belong to it."""
        old = Path(f"{self.path}.old")
        has_parts = any(self._parts.glob(PART_NAMES))
        if has_parts or self.path.exists():
            if old.is_file():
                self._move(old, self._doomed)
            if any(parts_folder(old).glob("[0-9]*")):
                self._move(parts_folder(old), parts_folder(self._doomed))
        if self.path.exists():
            self._move(self.path, old)
        if has_parts:
            self._move(self._parts, parts_folder(old))
            self._claim_folder(cleanup)

    def _move(self, source: Path, target: Path) -> None:
        source.replace(target)
        self._moved.append((source, target))

    def commit(self) -> None:
        with suppress(OSError):
            self._doomed.unlink(missing_ok=True)
            remove_parts(parts_folder(self._doomed))

    def cancel(self) -> None:
        """Nothing ran, so leave things as they were."""
        with suppress(OSError):
            self._run_path.unlink(missing_ok=True)
            if self._has_folder:
                self._parts.rmdir()
        for source, target in reversed(self._moved):
            target.replace(source)

    def end_run(self) -> list[str]:
        """Makes processes that still run finish their parts. Returns everyone's warnings."""
        self._run_path.unlink(missing_ok=True)
        late = "a process of the recording is stopped; its last moments may be missing"
        is_quiet = self.run.await_last_writer(_PATIENCE_S)
        return self.run.warnings if is_quiet else [*self.run.warnings, late]

    def join_parts(self) -> bool:
        """Returns whether there is a recording."""
        return join_parts(self.path, self._options.max_size)


def _try_lock(fd: int, kind: int) -> bool:
    """A file system that has no locks cannot say no."""
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
