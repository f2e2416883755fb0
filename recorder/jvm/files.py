"""The files of another process, which may be hostile and have another root."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

_MOST_LINKS = 40  # as many as the kernel follows


class Files:
    """Through /proc/PID/root, the kernel would take an absolute link to mean one of our own files,
    and a container's root may be ours too. So links are followed here, and never out of its root.
    """

    def __init__(self, root: int, cleanup: ExitStack) -> None:
        self._root = root
        self._cleanup = cleanup
        self._folders: dict[PurePosixPath, int] = {}

    def entry(self, its_path: str | Path) -> Path:
        """Our name for its absolute path. It may be a link: use only calls that follow none."""
        path = PurePosixPath(its_path)
        if path.parent not in self._folders:
            self._folders[path.parent] = self._find(path.parent)
            self._cleanup.callback(os.close, self._folders[path.parent])
        return _name_of(self._folders[path.parent]) / path.name

    @contextmanager
    def target(self, its_path: str | Path) -> Iterator[Path]:
        """Our name for what its absolute path leads to now, whatever takes that place later."""
        found = self._find(PurePosixPath(its_path))
        try:
            yield _name_of(found)
        finally:
            os.close(found)

    def open(self, its_path: str | Path) -> BinaryIO:
        """For reading. Opening a pipe would block, and a device might act on it."""
        with self.target(its_path) as target:
            if not stat.S_ISREG(target.stat().st_mode):
                raise OSError(errno.EINVAL, "Not a regular file", str(its_path))
            return target.open("rb")

    def create(self, its_path: str | Path, content: bytes) -> None:
        """Never in place, since the process may be running the old one."""
        entry = self.entry(its_path)
        entry.unlink(missing_ok=True)
        with os.fdopen(os.open(entry, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)

    def _find(self, path: PurePosixPath) -> int:
        trail, left, links = [self._root], [*reversed(path.parts)], 0
        with ExitStack() as opened:
            while left:
                name = left.pop()
                if name.startswith("/"):
                    trail = trail[:1]
                elif name == "..":
                    trail = trail[:-1] or trail
                else:
                    trail.append(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=trail[-1]))
                    opened.callback(os.close, trail[-1])
                    if stat.S_ISLNK(os.fstat(trail[-1]).st_mode):
                        left += reversed(PurePosixPath(os.readlink("", dir_fd=trail.pop())).parts)
                        links += 1
                if links > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
            return os.dup(trail[-1])


def _name_of(fd: int) -> Path:
    return Path(f"/proc/self/fd/{fd}")
