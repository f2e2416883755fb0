"""An ELF file: its identity, its links to other files, its sections and its symbols."""

from __future__ import annotations

import io
import lzma
import os
import stat
import struct
import sys
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAGIC = b"\x7fELF"
_SMALLEST_HEADER = 52
_ZSTD = 2  # a section's ch_type
_FUNCTION_TYPES = 2, 10  # STT_FUNC, STT_GNU_IFUNC
_MAX_MINI_DEBUG_BYTES = 2**30


class Symbol(NamedTuple):
    address: int
    size: int
    name: str


def open_if_elf(path: Path) -> IO[bytes] | None:
    """The path may be a stranger's. Devices, pipes and the sizeless files of /proc stay shut."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_size < _SMALLEST_HEADER:
        return None
    stream = path.open("rb")
    if stream.read(len(_MAGIC)) == _MAGIC:
        return stream
    stream.close()
    return None


class Elf:
    """Any method may raise anything on a corrupt file, as pyelftools does."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self.path = path
        self.file = ELFFile(stream)

    @cached_property
    def build_id(self) -> str:
        """A DWARF 5 supplementary file has a checksum in its place."""
        for section in self.file.iter_sections("SHT_NOTE"):
            assert isinstance(section, NoteSection)
            for note in section.iter_notes():
                if note["n_type"] == "NT_GNU_BUILD_ID" and note["n_name"] == "GNU":
                    return str(note["n_desc"])
        is_supplement, _, checksum = self._debug_sup()
        return checksum if is_supplement else ""

    def _debug_sup(self) -> tuple[bool, str, str]:
        content = self.section(".debug_sup")
        name, _, checksum = content[3:].partition(b"\0")
        return content[2:3] == b"\1", os.fsdecode(name), checksum[1:].hex()

    def supplement_link(self) -> tuple[str, str] | None:
        """The path and id of the file to which dwz moved what several debug files share."""
        if content := self.section(".gnu_debugaltlink"):
            name, _, build_id = content.partition(b"\0")
            return os.fsdecode(name), build_id.hex()
        _, path, checksum = self._debug_sup()
        return (path, checksum) if path else None

    def debug_link(self) -> tuple[str, int] | None:
        """The name and CRC of its debug file."""
        link = self.file.get_dwarf_link()
        return (os.fsdecode(link["filename"]), link["checksum"]) if link else None

    def crc(self) -> int:
        crc = 0
        self.file.stream.seek(0)
        while block := self.file.stream.read(2**20):
            crc = zlib.crc32(block, crc)
        return crc

    @cached_property
    def code_start(self) -> int:
        """Debug information for code that the linker threw away has addresses below this."""
        sections = self.file.iter_sections()
        starts = (each["sh_addr"] for each in sections if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
        return min(starts, default=0)

    def section(self, name: str) -> bytes:
        """Its content, decompressed; empty if there is none."""
        section = self.file.get_section_by_name(name)
        if section is None and name.startswith(".debug_"):
            old_style = self.section(f".z{name[1:]}")  # "ZLIB", a size, and the stream
            return old_style and zlib.decompress(old_style[12:])
        if section is None or section["sh_type"] == "SHT_NOBITS":
            return b""
        if section["sh_offset"] + section["sh_size"] > self.file.stream_len:
            raise ValueError(f"{name} is cut short")
        if section.compressed:
            stream, header = self.file.stream, self.file.structs.Elf_Chdr
            stream.seek(section["sh_offset"])
            if header.parse_stream(stream)["ch_type"] in (_ZSTD, "ELFCOMPRESS_ZSTD"):
                return zstd.decompress(stream.read(section["sh_size"] - header.sizeof()))
        return section.data()

    def symbols(self) -> Iterator[Symbol]:
        """Functions, with those of its MiniDebugInfo."""
        yield from self._table(".symtab", ".strtab")
        yield from self._table(".dynsym", ".dynstr")
        if packed := self.section(".gnu_debugdata"):
            inner = lzma.LZMADecompressor().decompress(packed, _MAX_MINI_DEBUG_BYTES)
            yield from Elf(self.path, io.BytesIO(inner))._table(".symtab", ".strtab")

    def _table(self, table: str, strings: str) -> Iterator[Symbol]:
        """By `struct`, as a large program has too many for pyelftools to parse one by one."""
        order = "<" if self.file.little_endian else ">"
        entries, names = self.section(table), self.section(strings)
        if self.file.elfclass == 64:
            rows = struct.iter_unpack(f"{order}IBxHQQ", entries)
        else:
            narrow = struct.iter_unpack(f"{order}IIIBxH", entries)
            rows = ((name, info, index, at, size) for name, at, size, info, index in narrow)
        thumb_bit = self.file["e_machine"] == "EM_ARM"
        for name, info, section_index, address, size in rows:
            if name and section_index and info & 15 in _FUNCTION_TYPES:
                unversioned = names[name : names.index(0, name)].partition(b"@")[0]
                yield Symbol(address & ~thumb_bit, size, unversioned.decode(errors="replace"))


class SymbolTable:
    """Chooses among aliases as the sampler does, so that a function has one name either way."""

    def __init__(self, symbols: list[Symbol]) -> None:
        self._at: dict[int, Symbol] = {}
        for symbol in symbols:
            if alias := self._at.get(symbol.address):
                name = min(alias.name, symbol.name, key=_obscurity)
                symbol = Symbol(symbol.address, max(alias.size, symbol.size), name)
            self._at[symbol.address] = symbol
        self._starts = sorted(self._at)

    def find(self, address: int) -> Symbol | None:
        if not (after := bisect_right(self._starts, address)):
            return None
        nearest = self._at[self._starts[after - 1]]
        return nearest if address - nearest.address < max(nearest.size, 1) else None


def _obscurity(name: str) -> tuple[int, int]:
    return len(name) - len(name.lstrip("_")), len(name)
