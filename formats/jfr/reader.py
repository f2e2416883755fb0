"""Finds the chunks in a file, and what of each is intact."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column, ids, numbers
from jfrtool.formats.inputs import Input, Spool
from jfrtool.formats.jfr.chunk import ChunkEntry, read_types
from jfrtool.formats.jfr.metadata import PRIMITIVES, Metadata
from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.units import counted

MAGIC = b"FLR\0"

# Offsets into a chunk's pools are 32 bits wide. A JVM's chunks are 12 MB, a profiler's 100 MB.
MAX_CHUNK_BYTES = 2**32

# A JVM repeats its header inside the chunk, as a 68-byte array under key 1: that is no new chunk.
_CHUNK_START = re.compile(rb"FLR\0(?<!\x01\x44FLR\0)(?:\0\0\0\x09|\0\x01\0\0|\0\x02\0[\0\x01])")
_SEARCH_BYTES = 2**24
_HEADER = struct.Struct(">4sHHqqqqqqqB3x")


class Header(NamedTuple):
    """`schema.Header`, without the time that construct takes to load."""

    magic: bytes
    major: int
    minor: int
    size: int
    checkpoint_offset: int
    metadata_offset: int
    start_ns: int
    duration_ns: int
    start_ticks: int
    ticks_per_second: int
    state: int

    @classmethod
    def parse(cls, head: bytes) -> Header:
        return cls(*_HEADER.unpack(head))


class _Unreadable(Exception):
    """The chunk holds nothing that can be trusted."""


def find_chunk(file: Input, offset: int) -> int:
    """Where the first chunk at or after `offset` starts, or the size of the file."""
    before, after = 2, 8
    for start in range(offset, file.size, _SEARCH_BYTES):
        low, high = max(start - before, 0), min(start + _SEARCH_BYTES + after, file.size)
        if match := _CHUNK_START.search(file.view(low, high - low), start - low):
            return low + match.start()
    return file.size


class ChunkFinder:
    def __init__(self, file: Input, spool: Spool, observer: Observer) -> None:
        self._file = file
        self._spool = spool
        self._observer = observer
        self.damage: list[Damage] = []

    def chunks(self) -> Iterator[ChunkEntry]:
        offset = 0
        while offset < self._file.size:
            head = self._file.read(offset, _HEADER.size)
            stated_end = offset + self._stated_size(head, offset)
            end = self._real_end(offset, stated_end)
            try:
                yield self._read(head, offset, end, stated_end)
            except _Unreadable as cause:
                self._report(offset, end - offset, str(cause))
            offset = end
            self._observer.on_progress("Indexing", offset, self._file.size)

    def _stated_size(self, head: bytes, offset: int) -> int:
        if len(head) < _HEADER.size or not head.startswith(MAGIC):
            return 0
        header = Header.parse(head)
        if header.major or not 0 < header.size < self._file.size - offset:
            return header.size
        # In format 0.9 that number is the offset of the last record.
        return header.size + int.from_bytes(self._file.read(offset + header.size, 4))

    def _real_end(self, offset: int, stated_end: int) -> int:
        """A size is believed if it leads to a chunk or the end. A cut file may have been joined."""
        is_possible = offset + _HEADER.size <= stated_end <= self._file.size
        if is_possible and self._file.read(stated_end, len(MAGIC)) in (MAGIC, b""):
            return stated_end
        next_chunk = find_chunk(self._file, offset + 1)
        return min(next_chunk, stated_end) if is_possible else next_chunk

    def _read(self, head: bytes, offset: int, end: int, stated_end: int) -> ChunkEntry:
        if not MAGIC.startswith(head[: len(MAGIC)]):
            raise _Unreadable("there are bytes that belong to no chunk")
        if end - offset < _HEADER.size:
            raise _Unreadable("a chunk ends within its header")
        header = Header.parse(head)
        if end - offset >= MAX_CHUNK_BYTES:
            raise _Unreadable("a chunk is larger than the limit of 4 GiB")
        if (header.major, header.minor) == (0, 9):
            return self._translate(offset, end)
        if header.major not in (1, 2):
            raise _Unreadable(f"a chunk has the unknown format {header.major}.{header.minor}")
        entry = self._index(self._file, offset, end - offset, header)
        if not header.metadata_offset:
            self._report(offset, None, "a chunk was never closed, so the stacks in it are lost")
        elif stated_end > end:
            self._report(end, stated_end - end, f"the chunk from offset {offset} is cut short")
        elif stated_end < end:
            self._report(offset, None, "a chunk states an impossible size")
        elif header.state and header.minor:
            self._report(end, None, "an unfinished chunk ends; it is read up to its last flush")
        return entry

    def _translate(self, offset: int, end: int) -> ChunkEntry:
        from jfrtool.formats.jfr import legacy

        path = self._spool.new_path()
        try:
            count, at, size = legacy.translate(self._file.view(offset, end - offset), path)
        except ValueError as error:
            raise _Unreadable(f"a chunk of format 0.9 cannot be read: {error}") from error
        if count:
            self._report(offset + at, size, f"{counted(count, 'record')} could not be decoded")
        modern = Input.of(self._file.name, path)
        header = Header.parse(modern.read(0, _HEADER.size))
        entry = self._index(modern, 0, modern.size, header)
        return entry._replace(origin_offset=offset, format="0.9")

    def _index(self, file: Input, offset: int, size: int, header: Header) -> ChunkEntry:
        if header.ticks_per_second <= 0:
            raise _Unreadable("a chunk's clock has no rate")
        data = file.view(offset, size)
        chain_is_whole, columns = _decoder.scan_records(
            data, header.checkpoint_offset, header.metadata_offset
        )
        type_ids, type_counts, chain, all_checkpoints, all_metadata, runs = columns
        span, metadata = _find_metadata(
            data, [header.metadata_offset, *numbers(all_metadata)[:-4:-1]]
        )

        counts: Counter[str] = Counter()
        undeclared = 0
        for type_id, count in zip(ids(type_ids), numbers(type_counts), strict=True):
            key = metadata.keys.get(type_id)
            if key is None or metadata.classes[key].name in PRIMITIVES:
                undeclared += count
            else:
                counts[metadata.classes[key].name] += count

        is_cut = header.size > size
        edges = numbers(runs)
        for start, end in zip(edges[1::2], [*edges[2::2], size], strict=True):
            if start < end:
                self._report(offset + start, end - start, "records are cut short or corrupt")
        if chain_is_whole and header.checkpoint_offset:
            checkpoints = numbers(chain)[::-1].tobytes()
        else:
            checkpoints = column(sorted({*numbers(chain), *numbers(all_checkpoints)}))
            if not chain_is_whole and not is_cut:
                self._report(offset, None, "a chunk's chain of constant pools is broken")
        return ChunkEntry(
            origin=self._file,
            origin_offset=offset,
            format=f"{header.major}.{header.minor}",
            file=file,
            offset=offset,
            size=size,
            start_ns=header.start_ns,
            duration_ns=max(header.duration_ns, 0),
            clock=(header.start_ns, header.start_ticks, header.ticks_per_second),
            metadata_span=span,
            checkpoints=checkpoints,
            intact_runs=runs,
            counts=counts,
            undeclared_records=undeclared,
            is_from_jvm="jdk.GarbageCollection" in metadata.classes,
        )

    def _report(self, offset: int, lost_bytes: int | None, cause: str) -> None:
        self.damage.append(Damage(self._file.name, offset, lost_bytes, cause))


def _find_metadata(data: memoryview, offsets: list[int]) -> tuple[tuple[int, int], Metadata]:
    """The first of these records that can be read. A cut chunk may still hold an earlier one."""
    causes = []
    for offset in offsets:
        try:
            start, end = _decoder.metadata_span(data, offset)
            return (start, end), read_types(data[start:end]).metadata
        except ValueError as error:
            causes.append(str(error))
        except KeyError as error:
            causes.append(f"it lacks the attribute {error}")
    raise _Unreadable(f"a chunk's metadata cannot be read: {causes[0]}")
