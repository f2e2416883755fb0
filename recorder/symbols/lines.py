"""A unit's line table. pyelftools reads its header; the program runs here, and keeps no rows."""

from __future__ import annotations

import posixpath
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal

from elftools.dwarf.lineprogram import LineProgram

from jfrtool.recorder.symbols.entries import unsigned_leb

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = range(6)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class LineTable:
    def __init__(self, section: bytes, program: LineProgram, build_folder: bytes) -> None:
        self._section = section
        self._program = program
        self._build_folder = build_folder

    def file_name(self, number: int) -> str:
        # Before DWARF 5, the tables count from 1 and folder 0 is where the compiler ran.
        first = 0 if self._program["version"] >= 5 else 1
        if number < first:
            return ""
        entry = self._program["file_entry"][number - first]
        at = (entry["dir_index"] or 0) - first
        folder = self._program["include_directory"][at] if at >= 0 else b""
        base = b"" if at == first == 0 else self._build_folder
        return posixpath.join(base, folder, entry["name"]).decode(errors="replace")

    def find(self, addresses: Sequence[int], code_start: int) -> dict[int, tuple[str, int]]:
        """The file and line of those that it covers. They must be sorted."""
        found: dict[int, tuple[str, int]] = {}
        last: tuple[int, int, int] | None = None
        waiting: list[int] = []  # from the sequence's last row on, highest first
        for row in self._rows():
            if last is None and row and row[0] >= code_start:
                waiting = [*reversed(addresses[bisect_left(addresses, row[0]) :])]
            while row and last and waiting and waiting[-1] < row[0]:
                found.setdefault(waiting.pop(), (self.file_name(last[1]), last[2]))
                if len(found) == len(addresses):
                    return found
            last = row
            if row is None:
                waiting = []
        return found

    def _rows(self) -> Iterator[tuple[int, int, int] | None]:
        """Address, file and line; None after the row that ends a sequence."""
        data, program = self._section, self._program
        order: Literal["little", "big"] = "little" if program.structs.little_endian else "big"
        step, first_special = program["minimum_instruction_length"], program["opcode_base"]
        line_base, line_range = program["line_base"], program["line_range"]
        operand_counts = program["standard_opcode_lengths"]
        at, end = program.program_start_offset, program.program_end_offset
        address, file, line = 0, 1, 1
        while at < end:
            opcode = data[at]
            at += 1
            if opcode >= first_special:
                address += (opcode - first_special) // line_range * step
                line += line_base + (opcode - first_special) % line_range
                yield address, file, line
            elif opcode == _SET_COLUMN and data[at] < 0x80:  # too frequent for the slow way
                at += 1
            elif opcode == _COPY:
                yield address, file, line
            elif opcode == _EXTENDED:
                size, at = unsigned_leb(data, at)
                if data[at] == _SET_ADDRESS:
                    address = int.from_bytes(data[at + 1 : at + size], order)
                elif data[at] == _END_SEQUENCE:
                    yield address, file, line
                    yield None
                    address, file, line = 0, 1, 1
                at += size
            elif opcode == _ADVANCE_LINE:
                start = at
                advance, at = unsigned_leb(data, at)
                line += advance - (1 << 7 * (at - start) if data[at - 1] & 0x40 else 0)
            elif opcode == _ADVANCE_PC:
                advance, at = unsigned_leb(data, at)
                address += advance * step
            elif opcode == _SET_FILE:
                file, at = unsigned_leb(data, at)
            elif opcode == _CONST_ADD_PC:
                address += (255 - first_special) // line_range * step
            elif opcode == _FIXED_ADVANCE_PC:
                address += int.from_bytes(data[at : at + 2], order)
                at += 2
            else:
                for _ in range(operand_counts[opcode - 1]):
                    at = unsigned_leb(data, at)[1]
