"""Has a running JVM load the sampler, and gives that a request.

`native/runtimes/jvm/entry_points.c` is the other side.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.jvm.attach import load_agent
from jfrtool.recorder.jvm.process import JavaProcess

_LONGEST_ANSWER = 4096


class AlreadyRecorded(JfrtoolError):
    pass


def ask(jvm: JavaProcess, library: Path, request: str) -> None:
    with _own_folder(jvm) as folder:
        its_library = library if can_reach(jvm, library, os.R_OK) else folder / library.name
        code = library.read_bytes() if its_library != library else None
        letter = folder / f"request-{os.getpid()}"
        try:
            with jvm.as_its_user():
                if code:
                    jvm.files.create(its_library, code)
                jvm.files.create(letter, os.fsencode(request))
            said = load_agent(jvm, str(its_library), f"@{letter}")
            with jvm.as_its_user(), jvm.files.open(letter) as file:
                answer = file.read(_LONGEST_ANSWER).decode(errors="replace")
        finally:
            with suppress(OSError), jvm.as_its_user():
                jvm.files.entry(letter).unlink(missing_ok=True)
                jvm.files.entry(folder / library.name).unlink(missing_ok=True)
    status, is_answered, message = answer.partition("\n")
    if not is_answered or not status.isdecimal():
        reason = f"it did not load {its_library}: {said or 'it has ended'}"
        raise JfrtoolError(f"cannot attach to process {jvm.pid}: {reason}")
    if int(status):
        kind = AlreadyRecorded if int(status) == errno.EALREADY else JfrtoolError
        raise kind(f"cannot record process {jvm.pid}: {message}")


def can_reach(jvm: JavaProcess, path: Path, access: int) -> bool:
    """Whether the JVM finds the same file or folder under this absolute path, and may use it."""
    with suppress(OSError):
        ours = path.stat()
        with jvm.as_its_user(), jvm.files.target(path) as its:
            return os.path.samestat(ours, its.stat()) and os.access(its, access, effective_ids=True)
    return False


@contextmanager
def _own_folder(jvm: JavaProcess) -> Iterator[Path]:
    """Its name is the same each time, so that the JVM takes a later copy for the one it has."""
    folder = Path(f"/tmp/.jfrtool-{jvm.own_pid}")
    with jvm.as_its_user():
        with suppress(FileExistsError):
            jvm.files.entry(folder).mkdir(0o700)
        found = jvm.files.entry(folder).lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != jvm.uid or found.st_mode & 0o022:
        raise JfrtoolError(f"cannot attach to process {jvm.pid}: its {folder} is somebody else's")
    try:
        yield folder
    finally:
        with suppress(OSError), jvm.as_its_user():
            jvm.files.entry(folder).rmdir()
