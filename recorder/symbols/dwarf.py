"""From addresses to functions, lines and inlined calls. Only the units that hold them are read."""

from __future__ import annotations

import copy
import io
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from elftools.dwarf.aranges import ARangeEntry
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.dwarf.structs import DWARFStructs

from jfrtool.formats.jfr.native_frames import SourceFrame
from jfrtool.recorder.symbols.elf import Elf
from jfrtool.recorder.symbols.entries import Abbreviations, code_entries
from jfrtool.recorder.symbols.lines import LineTable

_USED_SECTIONS = (
    *("info", "abbrev", "aranges", "ranges", "rnglists", "addr"),
    *("line", "line_str", "str", "str_offsets"),
)
_UNUSED_SECTIONS = (
    *("debug_frame", "eh_frame", "debug_loc", "debug_loclists", "debug_types"),
    *("debug_pubtypes", "debug_pubnames", "debug_sup", "gnu_debugaltlink"),
)
_ORIGINS = "DW_AT_abstract_origin", "DW_AT_specification"
_MAX_ORIGINS = 16


class Dwarf(DWARFInfo):
    """Has only the sections that lead to code, which spares decompressing the others."""

    def __init__(self, elf: Elf) -> None:
        self.sections = {name: elf.section(f".debug_{name}") for name in _USED_SECTIONS}
        self.has_split_units = False
        self._code_start = elf.code_start
        self._abbreviations: dict[int, Abbreviations] = {}
        described: dict[str, Any] = {f"{name}_sec": None for name in _UNUSED_SECTIONS}
        for name, content in self.sections.items():
            section = DebugSectionDescriptor(io.BytesIO(content), name, None, len(content), 0)
            described[f"debug_{name}_sec"] = section if content else None
        file = elf.file
        config = DwarfConfig(file.little_endian, file.get_machine_arch(), file.elfclass // 8)
        super().__init__(config, **described)

    def get_abbrev_table(self, offset: int) -> Any:
        if offset not in self._abbreviations:
            table = Abbreviations(self.sections["abbrev"], offset, self.structs)
            self._abbreviations[offset] = table
        return self._abbreviations[offset]

    def units_of(self, addresses: Iterable[int]) -> dict[int, list[int]]:
        """The addresses, sorted, by the offset of their unit."""
        wanted = sorted(addresses)
        unit_at: dict[int, int] = {}
        # Each unit that uses an inline function may claim it. The linker kept the first's copy.
        indexed = sorted(self._index(), key=lambda each: each.info_offset)
        for start, length, offset, *_ in indexed:
            for address in self._within([(start, start + length)], wanted):
                unit_at.setdefault(address, offset)
        # clang writes no index, and its units may be linked with ones that have one.
        if rest := [address for address in wanted if address not in unit_at]:
            known = {each.info_offset for each in indexed}
            for unit in (each for each in self.iter_CUs() if each.cu_offset not in known):
                for address in self._within(self._ranges(unit.get_top_DIE()), rest):
                    unit_at.setdefault(address, unit.cu_offset)
        units = defaultdict(list)
        for address in sorted(unit_at):
            units[unit_at[address]].append(address)
        return units

    def _index(self) -> list[ARangeEntry]:
        try:
            aranges = self.get_aranges()
        except Exception:  # as pyelftools does on 64-bit DWARF; the units say the same, slowly
            return []
        return aranges.entries if aranges else []

    def frames_in(self, offset: int, addresses: list[int]) -> dict[int, list[SourceFrame]]:
        """For addresses of one unit, the frames from the innermost out."""
        unit = self.get_CU_at(offset)
        top = unit.get_top_DIE()
        if not top.attributes.keys().isdisjoint(("DW_AT_dwo_name", "DW_AT_GNU_dwo_name")):
            # Without the inlined calls, its lines would be put in the wrong functions.
            self.has_split_units = True
            return {}
        program = self._line_program(unit)
        if program is None:
            return {}
        table = LineTable(self.sections["line"], program, _value(top, "DW_AT_comp_dir", b""))
        lines = table.find(addresses, self._code_start)
        scopes = self._scopes(unit, addresses, is_thorough=False)
        if rest := [address for address in addresses if address not in scopes]:
            scopes |= self._scopes(unit, rest, is_thorough=True)
        found = {}
        for address in lines.keys() | scopes.keys():
            file, line = lines.get(address, ("", 0))
            frames = []
            nest = scopes.get(address, [])
            for call in reversed(nest[1:]):
                frames.append(SourceFrame(_name(call) or "[inlined]", file, line))
                number = _value(call, "DW_AT_call_file", -1)
                file, line = table.file_name(number), _value(call, "DW_AT_call_line", 0)
            found[address] = [*frames, SourceFrame(_name(nest[0]) if nest else "", file, line)]
        return found

    def _line_program(self, unit: CompileUnit) -> LineProgram | None:
        """pyelftools assumes the unit's width, but gcc's 64-bit units have 32-bit line tables."""
        at = _value(unit.get_top_DIE(), "DW_AT_stmt_list", 0)
        width = 64 if self.sections["line"].startswith(b"\xff" * 4, at) else 32
        view, own = copy.copy(unit), unit.structs
        view.structs = DWARFStructs(own.little_endian, width, own.address_size, own.dwarf_version)
        return self.line_program_for_CU(view)

    def _scopes(
        self, unit: CompileUnit, addresses: list[int], is_thorough: bool
    ) -> dict[int, list[DIE]]:
        """The function at each address, and the calls inlined there from the outermost in."""
        scopes: dict[int, list[DIE]] = {}
        held: dict[int, tuple[list[DIE], list[int]]] = {}  # by an entry's offset
        abbreviations = self.get_abbrev_table(unit["debug_abbrev_offset"])
        entries = code_entries(self.sections["info"], unit, abbreviations, is_thorough)
        for offset, is_inlined, owner in entries:
            if is_inlined and owner not in held:
                continue
            if not owner and len(scopes) == len(addresses):
                break
            outer, candidates = held[owner] if is_inlined else ([], addresses)
            entry = unit.get_DIE_from_refaddr(offset)
            inside = self._within(self._ranges(entry), candidates)
            if inside := [each for each in inside if is_inlined or each not in scopes]:
                held[offset] = [*outer, entry], inside
                scopes.update(dict.fromkeys(inside, held[offset][0]))
        return scopes

    def _within(self, ranges: Iterable[tuple[int, int]], addresses: Sequence[int]) -> list[int]:
        return sorted(
            address
            for start, end in ranges
            if start >= self._code_start
            for address in addresses[bisect_left(addresses, start) : bisect_left(addresses, end)]
        )

    def _ranges(self, entry: DIE) -> Iterator[tuple[int, int]]:
        if "DW_AT_ranges" in entry.attributes:
            lists, unit = self.range_lists(), entry.cu
            if lists is None or not isinstance(unit, CompileUnit):
                raise ValueError("it lacks its address ranges")
            base = _value(unit.get_top_DIE(), "DW_AT_low_pc", 0)
            for each in lists.get_range_list_at_offset(_value(entry, "DW_AT_ranges", 0), unit):
                if isinstance(each, BaseAddressEntry):
                    base = each.base_address
                else:
                    shift = 0 if each.is_absolute else base
                    yield each.begin_offset + shift, each.end_offset + shift
        elif high := entry.attributes.get("DW_AT_high_pc"):
            low = _value(entry, "DW_AT_low_pc", 0)
            yield low, high.value + (0 if high.form.startswith("DW_FORM_addr") else low)


def _value(entry: DIE, name: str, default: Any) -> Any:
    return entry.attributes[name].value if name in entry.attributes else default


def _name(entry: DIE) -> str:
    """The linker's name if there is one, as only that says which class or namespace it is in."""
    plain = b""
    for _ in range(_MAX_ORIGINS):
        linked = _value(entry, "DW_AT_linkage_name", _value(entry, "DW_AT_MIPS_linkage_name", b""))
        plain = linked or plain or _value(entry, "DW_AT_name", b"")
        origin = next((each for each in _ORIGINS if each in entry.attributes), None)
        if linked or not origin:
            break
        entry = entry.get_DIE_from_attribute(origin)
    return plain.decode(errors="replace")
