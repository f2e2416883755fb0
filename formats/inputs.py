"""Turns what a user names (a file, an archive, a folder, standard input) into plain files."""

from __future__ import annotations

import io
import mmap
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from jfrtool.formats import live_files
from jfrtool.formats.errors import JfrtoolError, Unreadable
from jfrtool.formats.observer import Damage, Observer

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

STANDARD_INPUT = "-"

# Real recordings shrink about 5 times, and collapsed text about 50.
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 2**30
MAX_ARCHIVE_NESTING = 3

# Older JVMs name the chunk that they are writing `.part`.
_RECORDING_NAMES = ("*.jfr", "*.jfr.gz", "*.jfr.lz4", "*.jfr.zip", "*.jfr.zst", "*.part")
_BLOCK_BYTES = 2**20
_ZIP = b"PK\3\4"
_GZIP = b"\x1f\x8b\x08"
_LZ4 = b"\x04\x22\x4d\x18"
_ZSTD = b"\x28\xb5\x2f\xfd"


class Input(NamedTuple):
    """A plain file. It is open only while in use, so that inputs can be many."""

    name: str
    path: Path
    status: os.stat_result
    may_be_trimmed: bool = False

    @classmethod
    def of(cls, name: str, path: Path) -> Input:
        return cls(name, path.absolute(), path.stat(), live_files.belongs_to_a_run(path.absolute()))

    @property
    def size(self) -> int:
        return self.status.st_size

    @property
    def base_name(self) -> str:
        return Path(self.name).name

    def open(self) -> IO[bytes]:
        file = self.path.open("rb")
        try:
            self._check_unchanged(file.fileno())
        except JfrtoolError:
            file.close()
            raise
        return file

    def _check_unchanged(self, fd: int) -> None:
        if self.may_be_trimmed:
            live_files.hold_in_place(fd, self.name)
        now = os.fstat(fd)
        is_rewritten = self.may_be_trimmed and now.st_mtime_ns != self.status.st_mtime_ns
        if is_rewritten or not os.path.samestat(now, self.status) or now.st_size < self.size:
            cause = "was replaced or trimmed while it was being read"
            raise JfrtoolError(f"{self.name}: {cause}; {live_files.DUMP_HINT}")

    def read(self, offset: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(offset)
            return file.read(max(0, min(size, self.size - offset)))

    def view(self, offset: int, size: int) -> memoryview:
        """Its pages are released when the last reference to it goes."""
        slack = offset % mmap.ALLOCATIONGRANULARITY
        with self.open() as file:
            mapping = mmap.mmap(
                file.fileno(), slack + size, access=mmap.ACCESS_READ, offset=offset - slack
            )
        return memoryview(mapping)[slack:]


class Spool:
    """Temporary files that last as long as this object."""

    def __init__(self) -> None:
        self._files = 0

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        import tempfile
        import weakref

        folder = tempfile.TemporaryDirectory(prefix="jfrtool-", ignore_cleanup_errors=True)
        weakref.finalize(self, folder.cleanup)
        return folder

    def new_path(self) -> Path:
        self._files += 1
        return Path(self._folder.name) / str(self._files)


def files_in(path: Path) -> list[Path]:
    """The path itself, or a folder's recordings. A JVM keeps its own one level down."""
    if str(path) == STANDARD_INPUT:
        return [path]
    try:
        if not stat.S_ISDIR(path.stat().st_mode):
            return [path]
    except OSError as error:
        raise JfrtoolError(f"cannot read {path}: {error.strerror}") from error
    for level in ("", "*/"):
        if found := [each for name in _RECORDING_NAMES for each in path.glob(level + name)]:
            return sorted(found)
    raise JfrtoolError(f"{path}: this folder holds no .jfr files")


def is_stream(path: Path) -> bool:
    """Whether only this process can read it, or only once."""
    is_descriptor = str(path) in (STANDARD_INPUT, "/dev/stdin") or path.is_relative_to("/dev/fd")
    return is_descriptor or path.is_fifo() or path.is_char_device()


def size_of(path: Path) -> int:
    """0 if it cannot be told; reading the file will say why."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


class Unpacker:
    """Gives the plain files in one thing that a user named."""

    def __init__(self, spool: Spool, observer: Observer) -> None:
        self._spool = spool
        self._observer = observer
        self._allowed_bytes = 0
        self.failures: list[Unreadable] = []  # of the members that gave nothing

    def unpack(self, path: Path) -> Iterator[Input]:
        if str(path) == STANDARD_INPUT:
            if sys.stdin is None:
                raise Unreadable("standard input", "it is closed")
            whole = self._copy("standard input", sys.stdin.buffer)
        elif stat.S_ISREG(path.stat().st_mode):
            whole = self._steady(path)
        else:
            with path.open("rb") as pipe:
                whole = self._copy(str(path), pipe)
        self._allowed_bytes = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * whole.size)
        return self._expand(whole, 0)

    def _steady(self, path: Path) -> Input:
        """The file, or a copy if the sampler is writing it."""
        with path.open("rb") as file:
            if not live_files.is_locked(file.fileno(), live_files.WRITER_BYTE, 1):
                return Input.of(str(path), path)
            copy = self._spool.new_path()
            with copy.open("wb") as out:
                out.writelines(live_files.chunks(file.fileno(), str(path)))
        return Input.of(str(path), copy)

    def _copy(self, name: str, stream: Any) -> Input:
        path = self._spool.new_path()
        with path.open("wb") as copy:
            while block := _read_when_ready(stream):
                copy.write(block)
        return Input.of(name, path)

    def _expand(self, packed: Input, nesting: int) -> Iterator[Input]:
        magic = packed.read(0, 4)
        if not magic.startswith((_ZIP, _GZIP, _LZ4, _ZSTD)):
            yield packed
            return
        if nesting == MAX_ARCHIVE_NESTING:
            raise Unreadable(packed.name, f"archives nest past the limit of {nesting} levels")
        with packed.open() as file:
            for name, open_member in _members(packed.name, magic, file):
                try:
                    with open_member() as stream:
                        plain = self._decompress(name, stream, file, packed.size)
                    yield from self._expand(plain, nesting + 1)
                except Unreadable as failure:
                    self.failures.append(failure)

    def _decompress(self, name: str, stream: Any, packed: IO[bytes], packed_size: int) -> Input:
        path = self._spool.new_path()
        with path.open("wb") as plain:
            while block := self._read_block(name, stream, plain.tell()):
                self._allowed_bytes -= len(block)
                if self._allowed_bytes < 0:
                    raise Unreadable(
                        name,
                        f"expands past the limit of 1 GiB and {MAX_EXPANSION} times its "
                        "size; if you trust it, decompress it first",
                    )
                plain.write(block)
                self._observer.on_progress("Decompressing", packed.tell(), packed_size + 1)
        self._observer.on_progress("Decompressing", packed_size, packed_size)
        return Input.of(name, path)

    def _read_block(self, name: str, stream: io.BufferedIOBase, offset: int) -> bytes:
        try:
            return stream.read1(_BLOCK_BYTES)
        except Exception as error:  # each library has its own, down to RuntimeError
            cause = f"the compressed data is cut short or corrupt: {error}"
            if not offset:
                raise Unreadable(name, cause) from error
            self._observer.damaged(Damage(name, offset, None, cause))
            return b""


def _read_when_ready(pipe: io.BufferedIOBase) -> bytes:
    """Python leaves a Ctrl-C that comes just before a blocking read until that read has ended."""
    import select

    with suppress(OSError, ValueError):  # not all can be waited for, such as Windows's pipes
        while not select.select([pipe], [], [], 0.1)[0]:
            continue
    return pipe.read1(_BLOCK_BYTES)


def _members(name: str, magic: bytes, file: IO[bytes]) -> list[tuple[str, Callable[[], Any]]]:
    """Names, and how to open each. A library is imported only when a file needs it."""
    if magic == _ZIP:
        return _zip_members(name, file)
    if magic == _LZ4:
        import lz4.frame

        return [(name, partial(lz4.frame.open, file))]
    if magic == _ZSTD:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return [(name, partial(zstd.open, file))]
    import gzip

    return [(name, partial(gzip.open, file))]


def _zip_members(name: str, file: IO[bytes]) -> list[tuple[str, Callable[[], Any]]]:
    import zipfile

    def checked(name: str, open_it: Callable[[Any], Any], what: object) -> Any:
        try:
            return open_it(what)
        except (zipfile.BadZipFile, RuntimeError, ValueError, OSError) as error:
            cause = f"this zip archive is cut short, corrupt or encrypted: {error}"
            raise Unreadable(name, cause) from error

    archive = checked(name, zipfile.ZipFile, file)
    named = [
        (f"{name}:{member.filename}", member)
        for member in archive.infolist()
        if not member.filename.endswith("/") and not member.filename.startswith("__MACOSX/")
    ]
    return [(each, partial(checked, each, archive.open, member)) for each, member in named]
