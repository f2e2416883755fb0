"""A Parquet table with a row for each event of a profile.

The profile is made first, as for any output. That settles the plan, the unit and all the stacks,
and a second reading gives the rows, a batch at a time.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.columns import numbers
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.jfr.chunk import Batch, Chunk
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.profiles import Gatherer, Plan, Weight
from jfrtool.formats.jfr.selector import Selector
from jfrtool.formats.parquet_fields import TIME, FieldColumns
from jfrtool.formats.profile import Numbering, Profile, ProfileBuilder
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, choose
from jfrtool.formats.text import printable

ROW_GROUP_BYTES = 2**25
# However deep the stacks, no more frames than this are spelt out at once.
_FRAMES_AT_ONCE = 2**22
_REMEMBERED_STACKS = 2**16

_NAME = pa.dictionary(pa.int32(), pa.string())
_COLUMNS = {
    "time": TIME,
    "process": pa.string(),
    "pid": pa.int64(),
    "thread": pa.string(),
    "tid": pa.int64(),
    "leaf": pa.string(),
    "stack": pa.list_(_NAME),
}


def write(
    recording: Recording, request: Request, profile: Profile, view: View, out: BinaryIO
) -> None:
    """The profile is the one that the request gave."""
    if recording.texts:
        raise JfrtoolError(f"{recording.texts[0].name}: collapsed stacks have no single events")
    plan = choose(recording, request)
    if profile.unit != plan.unit:  # the events turned out to have no weights
        plan = plan._replace(weight=Weight.COUNT)
    is_by_type = request.event and not plan.is_of_perf_event
    fields = FieldColumns(plan, recording.observer) if is_by_type else None
    more = fields.types if fields else {"weight": pa.int64()}
    # An event's fields keep their names, which SQL compares without case.
    taken = {name.lower() for name in more}
    own = {f"event_{name}" if name in taken else name: type for name, type in _COLUMNS.items()}
    schema = pa.schema([*own.items(), *zip(map(printable, more), more.values(), strict=True)])

    builder = ProfileBuilder()
    builder.add_profile(profile)
    rows = _Rows(profile, view, builder)
    selector = Selector(request.filters, request.naming, builder, recording.span_ns)

    def tables() -> Iterator[pa.Table]:
        for chunk, batch in _batches(recording, _Collector(plan, selector, builder)):
            for columns, weights, offsets in rows.of(batch):
                columns += fields.of(chunk, offsets.to_pylist()) if fields and chunk else [weights]
                yield pa.table(columns, schema=schema)

    with pq.ParquetWriter(
        out,
        schema,
        compression="zstd",
        dictionary_pagesize_limit=2**30,
        store_schema=False,  # so that every reader sees names as plain strings
        write_statistics=[each.name for each in schema if each.type != _COLUMNS["stack"]],
    ) as writer:
        facts = {"profile": profile.name, "unit": profile.unit, "notes": "\n".join(profile.notes)}
        writer.add_key_value_metadata(
            {f"jfrtool.{key}": text.encode(errors="replace") for key, text in facts.items()}
        )
        for group in _row_groups(tables()):
            writer.write_table(group)


class _Collector(Gatherer):
    """Holds batches for the taking, and adds nothing up."""

    def __init__(self, plan: Plan, selector: Selector, builder: ProfileBuilder) -> None:
        super().__init__(plan, selector, builder)
        self.batches: list[Batch] = []

    def keep(self, batch: Batch) -> None:
        self.batches.append(batch)


def _batches(recording: Recording, collector: _Collector) -> Iterator[tuple[Chunk | None, Batch]]:
    """Leaks are known only at the end, and come with no chunk."""
    for done, entry in enumerate(recording.chunks, 1):
        if collector.needs(entry):
            with entry.open(recording.observer) as chunk:
                collector.add(Context(chunk))
                yield from ((chunk, batch) for batch in collector.batches)
                collector.batches.clear()
        recording.observer.on_progress("Writing", done, len(recording.chunks))
    collector.finish()
    yield from ((None, batch) for batch in collector.batches)


def _row_groups(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    group, held_bytes = [], 0
    for table in tables:
        group.append(table)
        held_bytes += table.nbytes
        if held_bytes >= ROW_GROUP_BYTES:
            yield pa.concat_tables(group)
            group, held_bytes = [], 0
    if group:
        yield pa.concat_tables(group)


class _Rows:
    """Turns the numbers in batches into the columns that every table has."""

    def __init__(self, profile: Profile, view: View, builder: ProfileBuilder) -> None:
        names: Numbering[str] = Numbering()
        name_of_label = [names[printable(frame.name)] for frame in builder.frames]
        self._roots = [(*(names[printable(n)] for n in view.roots(t)),) for t in builder.threads]
        parents, labels = map(numbers, builder.tree.columns())
        self._parents = parents.tolist()
        self._name_of_node = [0, *map(name_of_label.__getitem__, labels[1:])]
        self._is_reversed = view.reverse
        self._stack = lru_cache(_REMEMBERED_STACKS)(self._spell_out)
        self._names = pa.array([*names], pa.string())
        self._thread_columns = [
            pa.array([printable(each.process.name) for each in builder.threads]),
            pa.array([each.process.pid or None for each in builder.threads], pa.int64()),
            pa.array([printable(each.name) for each in builder.threads]),
            pa.array([each.tid or None for each in builder.threads], pa.int64()),
        ]
        tree = CallTree(profile, view)
        self._rows_at_once = max(_FRAMES_AT_ONCE // max(tree.depths), 1)
        self._kept = None
        if view.top or view.minwidth:
            paths = tree.paths([names[name] for name in tree.names])
            self._kept = {array("i", path).tobytes() for path, _ in paths}

    def of(self, batch: Batch) -> Iterator[tuple[list[pa.Array], pa.Array, pa.Array]]:
        """Those columns, weights and offsets, for some events at a time."""
        packed = batch.times_ns, batch.nodes, batch.threads, batch.weights, batch.offsets
        whole = [_array(pa.int64(), each) for each in packed]
        for start in range(0, len(whole[0]), self._rows_at_once):
            times, nodes, threads, weights, offsets = (
                each.slice(start, self._rows_at_once) for each in whole
            )
            roots = map(self._roots.__getitem__, threads.to_pylist())
            node_list = nodes.to_pylist()
            stacks = [*map(self._stack, roots, node_list)]
            ends = array("i", accumulate((len(each) // 4 for each in stacks), initial=0))
            frames = _array(pa.int32(), b"".join(stacks))
            leaves = [*map(self._name_of_node.__getitem__, node_list)]
            columns = [
                times.cast(TIME),
                *(each.take(threads) for each in self._thread_columns),
                self._names.take(pa.array(leaves, pa.int32())),
                pa.ListArray.from_arrays(
                    _array(pa.int32(), ends.tobytes()),
                    pa.DictionaryArray.from_arrays(frames, self._names),
                ),
                weights,
                offsets,
            ]
            if self._kept is not None:
                is_kept = pa.array([each in self._kept for each in stacks])
                columns = [each.filter(is_kept) for each in columns]
            yield columns[:-2], columns[-2], columns[-1]

    def _spell_out(self, roots: tuple[int, ...], node: int) -> bytes:
        """The numbers of a stack's names, 32 bits each."""
        names, name_of_node, parents = [], self._name_of_node, self._parents
        while node:
            names.append(name_of_node[node])
            node = parents[node]
        return array("i", [*roots, *(names if self._is_reversed else reversed(names))]).tobytes()


def _array(type: pa.DataType, packed: bytes) -> pa.Array:
    return pa.Array.from_buffers(type, len(packed) // type.byte_width, [None, pa.py_buffer(packed)])
