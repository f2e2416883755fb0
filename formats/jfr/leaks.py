"""Finds the allocations that were never freed."""

from __future__ import annotations

from collections.abc import Callable

from jfrtool.formats.columns import column, numbers
from jfrtool.formats.jfr.catalog import FREE
from jfrtool.formats.jfr.chunk import Batch, Query, number_position, time_position
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.profile import Process

ADDRESS = "address"


class Leaks:
    """Keeps the last thing that happened at each address. Events may come in any order."""

    def __init__(self) -> None:
        self.saw_allocations = False
        self.saw_frees = False
        # When it happened (time, chunk, offset), and for an allocation its node, thread and weight.
        self._latest: dict[tuple[Process, int], dict[int, tuple[int, ...]]] = {}

    def add_allocations(self, context: Context, batch: Batch) -> None:
        self.saw_allocations |= bool(batch.keys)
        self._add(context, batch, batch.nodes, batch.threads, batch.weights)

    def add_frees(self, context: Context) -> None:
        """All of them, whatever the filters: any thread may free a block, at any time."""
        queries = [
            Query(type_id, time_position(declared), key=number_position(declared, ADDRESS))
            for type_id, declared in context.chunk.event_types(FREE)
        ]
        for batch in context.chunk.select(queries):
            self.saw_frees = True
            self._add(context, batch)

    def _add(self, context: Context, batch: Batch, *details: bytes) -> None:
        latest = self._latest.setdefault(context.address_space, {})
        chunk_starts = [context.chunk.entry.start_ns] * len(numbers(batch.keys))
        when = numbers(batch.times_ns), chunk_starts, numbers(batch.offsets)
        rows = zip(*when, *map(numbers, details), strict=True)
        for address, row in zip(numbers(batch.keys), rows, strict=True):
            if row > latest.get(address, ()):
                latest[address] = row

    def absorb(self, other: Leaks, adopt: Callable[[bytes, bytes], tuple[bytes, bytes]]) -> None:
        """`adopt` renumbers the other's nodes and threads."""
        self.saw_allocations |= other.saw_allocations
        self.saw_frees |= other.saw_frees
        unfreed = other.unfreed()
        adopted = zip(*map(numbers, adopt(unfreed.nodes, unfreed.threads)), strict=True)
        for process, rows in other._latest.items():
            latest = self._latest.setdefault(process, {})
            for address, row in rows.items():
                row = (*row[:3], *next(adopted), row[5]) if len(row) > 3 else row
                latest[address] = max(row, latest.get(address, ()))

    def unfreed(self) -> Batch:
        rows = [row for latest in self._latest.values() for row in latest.values() if len(row) > 3]
        times, _, offsets, *details = (column(row[at] for row in rows) for at in range(6))
        return Batch._make((offsets, times, *details, b""))
