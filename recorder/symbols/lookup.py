"""Puts together what a module's files say about its addresses."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.jfr.native_frames import Module, Place, SourceFrame
from jfrtool.formats.observer import Observer
from jfrtool.recorder.symbols.dwarf import Dwarf
from jfrtool.recorder.symbols.elf import Elf, Symbol, SymbolTable
from jfrtool.recorder.symbols.search import Search, cause_of


class Answer(NamedTuple):
    places: dict[int, Place]
    source: Path | None  # the file that said the most


class Lookup:
    def __init__(
        self, folders: Sequence[Path], observer: Observer, note: Callable[[str], None]
    ) -> None:
        self._search = Search(folders, note)
        self._observer = observer
        self._note = note

    def describe(self, module: Module, addresses: Collection[int]) -> Answer:
        """Tries one file after another, until one has lines."""
        symbols: list[Symbol] = []
        frames: dict[int, list[SourceFrame]] = {}
        source, most_symbols = None, -1
        with ExitStack() as opened:
            for elf in self._search.files_of(module, opened):
                try:
                    own_symbols = list(elf.symbols())
                    symbols += own_symbols
                    if len(own_symbols) > most_symbols:
                        source, most_symbols = elf.path, len(own_symbols)
                    frames = self._frames(module, elf, addresses, opened)
                except Exception as error:
                    cause = str(error) if isinstance(error, JfrtoolError) else cause_of(error)
                    self._note(f"{module.name}: no lines from {elf.path}: {cause}")
                if frames:
                    source = elf.path
                    break
        table = SymbolTable(symbols)
        places = {each: _place(frames.get(each), table.find(each)) for each in addresses}
        return Answer({address: place for address, place in places.items() if place}, source)

    def _frames(
        self, module: Module, elf: Elf, addresses: Collection[int], opened: ExitStack
    ) -> dict[int, list[SourceFrame]]:
        dwarf = Dwarf(elf)
        if not dwarf.has_debug_info:
            return {}
        dwarf.supplementary_dwarfinfo = self._supplement(elf, opened)
        units = dwarf.units_of(addresses)
        frames: dict[int, list[SourceFrame]] = {}
        for done, (offset, in_unit) in enumerate(units.items(), 1):
            frames |= dwarf.frames_in(offset, in_unit)
            self._observer.on_progress("Reading debug information", done, len(units))
        if dwarf.has_split_units:
            self._note(f"{module.name}: code built with -gsplit-dwarf gets names, but no lines")
        return frames

    def _supplement(self, elf: Elf, opened: ExitStack) -> Dwarf | None:
        if not (link := elf.supplement_link()):
            return None
        path = elf.path.resolve().parent / link[0]
        found = next(self._search.files_of(Module(path.name, str(path), link[1]), opened), None)
        if not found:
            raise JfrtoolError(f"it needs {link[0]}, with the build id {link[1]}")
        return Dwarf(found)


def _place(frames: list[SourceFrame] | None, symbol: Symbol | None) -> Place | None:
    if not symbol:
        return Place(tuple(frames), None) if frames else None
    *inlined, real = frames or [SourceFrame("")]
    # gcc gives no linker's name to a C++ function that is local to its file.
    if not real.name or (_is_mangled(symbol.name) and not _is_mangled(real.name)):
        real = real._replace(name=symbol.name)
    return Place((*inlined, real), symbol.address)


def _is_mangled(name: str) -> bool:
    return name.startswith(("_Z", "_R"))
