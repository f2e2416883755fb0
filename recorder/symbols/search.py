"""Where a module's binary and debug files may be, and which of those files are really its own."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from jfrtool.formats.jfr.native_frames import Module
from jfrtool.recorder.symbols.debuginfod import Debuginfod
from jfrtool.recorder.symbols.elf import Elf, open_if_elf

SYSTEM_FOLDER = Path("/usr/lib/debug")

_BUILD_ID = re.compile(r"(?:[0-9a-f]{2}){2,64}")
_FILE_NAME = re.compile(r"(?!\.\.?$)[^/\\:\0]+")
# Two leading slashes would name another machine on Windows.
_LOCAL_PATH = re.compile(r"(?:/[^/\\\0]+)+")


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"it is corrupt or of an unknown kind ({str(error)[:100] or type(error).__name__})"


class Search:
    def __init__(self, folders: Sequence[Path], note: Callable[[str], None]) -> None:
        self._folders = folders
        self._note = note
        self._debuginfod = Debuginfod(note)

    def files_of(self, module: Module, opened: ExitStack) -> Iterator[Elf]:
        """The cheapest to find come first. They stay open as long as `opened`."""
        seen: set[tuple[int, int]] = set()
        for path in self._candidates(module):
            elf = self._open(module, path, opened, seen)
            if not elf:
                continue
            yield elf
            name, crc = self._debug_link(elf)
            for linked in self._linked_paths(elf.path.resolve().parent, name):
                debug = self._open(module, linked, opened, seen)
                if debug and (module.build_id or debug.crc() == crc):
                    yield debug
                elif debug:
                    self._note(f"{module.name}: {linked} is not used, as its checksum differs")

    def _candidates(self, module: Module) -> Iterator[Path]:
        names = [module.name, f"{module.name}.debug"] if _FILE_NAME.fullmatch(module.name) else []
        by_name = [folder / name for folder in self._folders for name in names]
        build_id = module.build_id
        if not _BUILD_ID.fullmatch(build_id):
            # Nothing shows that a file is the one that ran, so only the user can vouch for it.
            yield from by_name
            return
        roots = [*self._folders, SYSTEM_FOLDER]
        yield from (root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug" for root in roots)
        yield from by_name
        path = os.path.normpath(module.path).replace(os.sep, "/")
        if _LOCAL_PATH.fullmatch(path):
            binary = Path(path)
            yield binary
            yield from self._linked_paths(binary.parent, f"{binary.name}.debug")
        yield from self._by_build_id.get(build_id, ())
        yield from self._debuginfod.paths(module.name, build_id)

    @staticmethod
    def _debug_link(elf: Elf) -> tuple[str, int]:
        try:
            return elf.debug_link() or ("", 0)
        except Exception:
            return "", 0  # the other ways to the debug file remain

    def _linked_paths(self, folder: Path, name: str) -> list[Path]:
        """Where gdb looks for the target of a `.gnu_debuglink`."""
        if not _FILE_NAME.fullmatch(name):
            return []
        mirrors = [root.joinpath(*folder.parts[1:]) for root in (*self._folders, SYSTEM_FOLDER)]
        return [each / name for each in (folder, folder / ".debug", *mirrors)]

    def _open(
        self, module: Module, path: Path, opened: ExitStack, seen: set[tuple[int, int]]
    ) -> Elf | None:
        try:
            if not (stream := open_if_elf(path)):
                return None
            status = os.fstat(opened.enter_context(stream).fileno())
            if (status.st_dev, status.st_ino) in seen:
                return None
            seen.add((status.st_dev, status.st_ino))
            elf = Elf(path, stream)
            if elf.build_id == module.build_id:
                return elf
            cause = f"its build id is {elf.build_id or 'missing'}, not {module.build_id or 'none'}"
        except Exception as error:
            cause = cause_of(error)
        self._note(f"{module.name}: {path} is not used: {cause}")
        return None

    @cached_property
    def _by_build_id(self) -> dict[str, list[Path]]:
        """Every ELF file in the user's folders, whatever it is called."""
        paths = defaultdict(list)
        for path in sorted(each for folder in self._folders for each in folder.rglob("*")):
            try:
                if stream := open_if_elf(path):
                    with stream:
                        paths[Elf(path, stream).build_id].append(path)
            except Exception as error:
                self._note(f"{path} is not used: {cause_of(error)}")
        return paths
