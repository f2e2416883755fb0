"""Fuzzes the C decoder alone, a hundred times faster than through whole commands.

An input is a chunk. Its types are those of a seed, with the changes that its header's clock spells
out, so the fuzzer can bend declarations without having to build a metadata tree.
"""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column, ids, zeros
from jfrtool.formats.jfr import legacy_schema, schema
from jfrtool.formats.jfr.chunk import ALL_TIME, Query, describe_layout
from jfrtool.formats.jfr.declarations import Declarations
from jfrtool.formats.jfr.editor import Edit, Editor
from jfrtool.formats.jfr.legacy_plan import Planner
from jfrtool.formats.jfr.reader import Header
from jfrtool.formats.jfr.texts import is_string
from support.fuzzing import seeds

JVM, _, _, OLD, _ = seeds()
METADATA = schema.Chunk.parse(JVM).metadata
TYPES = describe_layout(METADATA)


class Rewriting(Editor):
    def edit(self, declared, field, metadata):
        return (
            Edit(lambda text, context: context or text, 0) if is_string(field, metadata) else Edit()
        )


PLANS = [Declarations(editor).declare(METADATA).plans for editor in (Editor(), Rewriting())]
_old_metadata = OLD[legacy_schema.Header.parse(OLD).metadata_offset + 8 :]
_, OLD_PLAN = Planner(legacy_schema.MetadataBody.parse(_old_metadata).producers).finish({})


def bent_types(changes):
    types = list(TYPES)
    for which, how, new_type in zip(changes[::3], changes[1::3], changes[2::3], strict=True):
        *head, fields = types[which % len(types)]
        if fields and how & 0x80:
            at = (how & 7) % len(fields)
            new_type = new_type % len(types) if how & 8 else fields[at][1]
            field = fields[at][0], new_type, bool(how & 16), bool(how & 32), how >> 6 & 1
            types[which % len(types)] = (*head, (*fields[:at], field, *fields[at + 1 :]))
    return tuple(types)


def query(type_id, fields, choice):
    at = {name: position for position, (name, *_) in enumerate(fields)}
    return Query(
        type_id,
        time=at.get("startTime", -1),
        resolves_stack=True,
        stack=at.get("stackTrace", -1),
        leaf=at.get("objectClass", at.get("method", -1)),
        leaf_kind=choice % 3,
        factor=choice % (len(fields) + 1) - 1,
        number_window=None if choice % 5 else lambda _: 0,
        windows=column([0, 0, 2**62]),
    )


def read_chunk(data, header):
    types = bent_types(bytes(data[32:47]))
    _, (type_ids, _, chain, checkpoints, _, runs) = _decoder.scan_records(
        data, header.checkpoint_offset, header.metadata_offset
    )
    with suppress(ValueError):
        start, end = _decoder.metadata_span(data, header.metadata_offset)
        _decoder.metadata_tree(data[start:end])
    clock = header.start_ns, header.start_ticks, max(header.ticks_per_second, 1)
    chunk = _decoder.Chunk(data, _decoder.Layout(types), chain + checkpoints, runs, clock)
    tree, tally, labels = _decoder.Tree(), _decoder.Tally(), iter(range(2**20))
    frames = _decoder.FrameTable(tree, lambda *_: (next(labels), 0), header.state & 1)
    copier = _decoder.Copier(chunk, _decoder.Identities(), PLANS[header.state >> 2 & 1], 0)
    queries = tuple(
        query(n, fields, header.state) for n, _, _, fields in types if fields and n in ids(type_ids)
    )
    for offsets, times, nodes, threads, weights, _ in _decoder.Selection(
        chunk, queries, frames, *ALL_TIME, False
    ):
        tally.add(nodes, threads, times, weights)
        tree.preorder(nodes, weights, True)
        relabel = column(range(next(labels)))
        _decoder.Tree().graft(*tree.columns(), relabel, nodes, threads, zeros(1), header.state & 2)
        copier.events(offsets)
        for offset in ids(offsets):
            chunk.event(offset)
    copier.checkpoint(0)
    for type_id, *_ in types:
        for position in range(len(ids(chunk.keys(type_id)))):
            chunk.entry(type_id, position)


def run(content):
    # AddressSanitizer guards the exact end of this, where `bytes` has one to spare.
    data = memoryview((ctypes.c_ubyte * len(content)).from_buffer_copy(content)).cast("B")
    if content[4:8] == OLD[4:8]:
        _decoder.translate_legacy(data, column([*content[8:16]]), OLD_PLAN)
    elif len(content) >= schema.HEADER_SIZE:
        with suppress(OverflowError):
            read_chunk(data, Header.parse(content[: schema.HEADER_SIZE]))


atheris.Setup(sys.argv, run)
atheris.Fuzz()
