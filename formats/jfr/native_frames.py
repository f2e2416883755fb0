"""Reads where the sampler's frames were in their modules, and writes them back as source frames."""

from __future__ import annotations

import copy
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column, numbers
from jfrtool.formats.inputs import Input, Spool
from jfrtool.formats.jfr import schema, writer
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.chunk import NOWHERE, Chunk, ChunkEntry, Query, reference_position
from jfrtool.formats.jfr.metadata import Metadata
from jfrtool.formats.jfr.own_types import OWN_TYPES
from jfrtool.formats.jfr.records import events, pooled_text, record_parts, text_of
from jfrtool.formats.names import module_of_unnamed
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request

_MODULE, _FUNCTION = "jfrtool.Module", "jfrtool.Function"
_REWRITTEN_TYPES = jdk.SYMBOL, jdk.FRAME_TYPE, jdk.METHOD, jdk.STACK_FRAME, jdk.STACK_TRACE
_NATIVE = jdk.NATIVE_DESCRIPTOR, jdk.INTERPRETER_DESCRIPTOR
_MAX_INT = 2**31 - 1

_Frame: TypeAlias = tuple[int, int, int, int]  # method, line, offset into the function, type


class Module(NamedTuple):
    """All three are a stranger's text."""

    name: str
    path: str
    build_id: str


class SourceFrame(NamedTuple):
    """Empty or 0 where it is not known."""

    name: str
    file: str = ""
    line: int = 0


class Place(NamedTuple):
    """What is at an address: the inlined functions, innermost first, and then the real one."""

    frames: tuple[SourceFrame, ...]
    function_address: int | None


Places: TypeAlias = Mapping[Module, Mapping[int, Place]]


class Survey(NamedTuple):
    """The frames that have no line yet."""

    addresses: dict[Module, set[int]]
    unnamed: dict[Module, set[int]]  # those among them that have no name either


class _Function(NamedTuple):
    module: Module
    name: str
    address: int
    started: int  # its event's time
    language: str


def survey(recording: Recording) -> Survey:
    found = Survey(defaultdict(set), defaultdict(set))
    for entry in recording.chunks:
        if _FUNCTION not in entry.counts:
            continue
        with entry.open(recording.observer) as chunk:
            if not _has_own_types(chunk.metadata):
                continue
            stacks = _Stacks(chunk)
            for method, _, offset, _ in stacks.bare_frames():
                function = stacks.functions[method]
                found.addresses[function.module].add(function.address + offset)
                if module_of_unnamed(function.name):
                    found.unnamed[function.module].add(function.address + offset)
    return found


def write(recording: Recording, places: Places, out: BinaryIO) -> None:
    spool = Spool()
    amended = copy.copy(recording)
    amended.chunks = list(recording.chunks)
    for at, entry in enumerate(recording.chunks):
        if _FUNCTION in entry.counts:
            with entry.open(recording.observer) as chunk:
                if _has_own_types(chunk.metadata):
                    amended.chunks[at] = _Amendment(chunk, places).apply(spool.new_path())
        recording.observer.on_progress("Naming", at + 1, len(recording.chunks))
    writer.write(amended, Request(), out)


def _has_own_types(metadata: Metadata) -> bool:
    """Fields are taken by position here, so they must be the sampler's."""

    def shape(types: Metadata, key: str) -> list[Any]:
        namesakes = types.keys_by_name.get(key, ())
        return [field[:4] for each in namesakes for field in types.classes[each].fields]

    return all(
        shape(metadata, key) == shape(OWN_TYPES, key) for key in (*_REWRITTEN_TYPES, _FUNCTION)
    )


class _Stacks:
    """A chunk's stack traces, and the native functions in them.

    The sampler has already taken return addresses one byte back, so a function's address plus a
    frame's offset is always inside the instruction that was running or calling.
    """

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.functions = dict(self._functions())
        self.inlined_types = {
            key
            for key in chunk.pool_keys(jdk.FRAME_TYPE)
            if self.text(jdk.FRAME_TYPE, key) == "Inlined"
        }

    def text(self, pool: str, key: int) -> str:
        return pooled_text(self.chunk, jdk.reference("", pool), key)

    def _modules(self) -> Iterator[tuple[int, Module]]:
        for event in events(self.chunk, _MODULE):
            declared, values = record_parts(event)
            at = reference_position(declared, "module")
            if at != NOWHERE:
                name = text_of(event["module"], "name")
                yield values[at], Module(name, text_of(event, "path"), text_of(event, "buildId"))

    def _functions(self) -> Iterator[tuple[int, _Function]]:
        modules = dict(self._modules())
        for event in events(self.chunk, _FUNCTION):
            started, method, address, *_ = record_parts(event)[1]
            owner, symbol, descriptor, *_ = self.chunk.constant(jdk.METHOD, method) or (0, 0, 0)
            if owner in modules and self.text(jdk.SYMBOL, descriptor) in _NATIVE:
                name, language = self.text(jdk.SYMBOL, symbol), text_of(event, "language")
                yield method, _Function(modules[owner], name, address, started, language)

    def traces(self) -> Iterator[tuple[int, bool, list[tuple[_Frame, bool]]]]:
        """Key, truncation and frames, each with whether it is a native one that has no line."""
        for key in dict.fromkeys(self.chunk.pool_keys(jdk.STACK_TRACE)):
            is_truncated, frames = self.chunk.constant(jdk.STACK_TRACE, key) or (False, [])
            marked, follows_inlined = [], False
            for frame in frames:
                is_inlined = frame[3] in self.inlined_types
                is_done = is_inlined or follows_inlined or frame[1] > 0
                marked.append((frame, not is_done and frame[0] in self.functions))
                follows_inlined = is_inlined
            yield key, is_truncated, marked

    def bare_frames(self) -> set[_Frame]:
        return {frame for _, _, frames in self.traces() for frame, is_bare in frames if is_bare}


class _Amendment:
    """Records to add to a copy of a chunk, for the writer to make a proper chunk of.

    Of two constants with one key the decoder keeps the earlier, so a checkpoint that is listed
    first replaces the stack traces, and no sample has to be touched.
    """

    def __init__(self, chunk: Chunk, places: Places) -> None:
        self._chunk = chunk
        self._places = places
        self._stacks = _Stacks(chunk)
        self._values = schema.Values(chunk.metadata).of
        self._pools: dict[str, list[bytes]] = defaultdict(list)
        self._free_keys = {pool: _keys_outside(chunk, pool) for pool in _REWRITTEN_TYPES}
        self._function_events: list[bytes] = []
        self._methods: dict[tuple[int, int, str, int, str], int] = {}
        self._kept_methods: set[int] = set()
        known = self._stacks.inlined_types
        self._inlined = min(known) if known else self._add(jdk.FRAME_TYPE, "Inlined")

    def apply(self, path: Path) -> ChunkEntry:
        self._replace_traces()
        entry = self._chunk.entry
        data = entry.file.view(entry.offset, entry.size)
        added = b"".join(self._function_events)
        with path.open("wb") as file:
            file.writelines([data, added, self._checkpoint()])
        # Only intact runs are read. An edge that two spans share cancels out.
        edges = [*numbers(entry.intact_runs), entry.size, entry.size + len(added)]
        for offset in self._outdated_events():
            edges += offset, offset + schema.Varint.parse(data[offset : offset + 9].tobytes())
        amended = Input.of(entry.file.name, path)
        return entry._replace(
            file=amended,
            offset=0,
            size=amended.size,
            checkpoints=column([entry.size + len(added)]) + entry.checkpoints,
            intact_runs=column(sorted(edge for edge, n in Counter(edges).items() if n % 2)),
        )

    def _replace_traces(self) -> None:
        encoded: dict[tuple[_Frame, bool], tuple[int, bytes]] = {}
        for key, is_truncated, frames in self._stacks.traces():
            for marked in frames:
                if marked not in encoded:
                    frame, is_bare = marked
                    new = self._source_frames(frame) if is_bare else [frame]
                    self._kept_methods.update(each[0] for each in new)
                    encoded[marked] = len(new), _varints(*itertools.chain(*new))
            parts = [encoded[marked] for marked in frames]
            head = _varints(key, is_truncated, sum(count for count, _ in parts))
            self._pools[jdk.STACK_TRACE].append(head + b"".join(part for _, part in parts))

    def _source_frames(self, frame: _Frame) -> list[_Frame]:
        method, _, offset, frame_type = frame
        function = self._stacks.functions[method]
        address = function.address + offset
        place = self._places.get(function.module, {}).get(address)
        if not place:
            return [frame]
        *inlined, real = place.frames
        start = function.address
        if real.name and module_of_unnamed(function.name):
            start = place.function_address or start
        else:
            real = real._replace(name=function.name)
        if not inlined and real == SourceFrame(function.name):
            return [frame]
        return [
            *((self._method(method, each, 0), _line(each), 0, self._inlined) for each in inlined),
            (self._method(method, real, start), _line(real), address - start, frame_type),
        ]

    def _method(self, old_key: int, frame: SourceFrame, address: int) -> int:
        owner, _, descriptor, *flags = self._chunk.constant(jdk.METHOD, old_key)
        identity = owner, descriptor, frame.name, address, frame.file
        if identity not in self._methods:
            name = self._add(jdk.SYMBOL, frame.name)
            key = self._add(jdk.METHOD, owner, name, descriptor, *flags)
            old = self._stacks.functions[old_key]
            values = [old.started, key, address, old.language, frame.file or None]
            body = self._values[_FUNCTION].build(values)
            self._function_events.append(schema.Record.build((self._type_id(_FUNCTION), body)))
            self._methods[identity] = key
        return self._methods[identity]

    def _add(self, pool: str, *values: object) -> int:
        key = next(self._free_keys[pool])
        self._pools[pool].append(_varints(key) + self._values[pool].build(values))
        return key

    def _outdated_events(self) -> Iterator[int]:
        """The offsets of the events about functions that no stack has any more."""
        outdated = self._stacks.functions.keys() - self._kept_methods
        for batch in self._chunk.select([Query(self._type_id(_FUNCTION))]):
            for offset in numbers(batch.offsets):
                if self._chunk.native.event(offset)[1][1] in outdated:
                    yield offset

    def _checkpoint(self) -> bytes:
        parts = [_varints(0, 0, 0, 0, len(self._pools))]  # time, duration, delta and mask
        for pool, entries in self._pools.items():
            parts += _varints(self._type_id(pool), len(entries)), *entries
        return schema.Record.build((schema.CHECKPOINT_TYPE_ID, b"".join(parts)))

    def _type_id(self, key: str) -> int:
        return self._chunk.metadata.ids[key]


def _keys_outside(chunk: Chunk, pool: str) -> Iterator[int]:
    """They start high, so as not to give a meaning to a damaged chunk's dangling references."""
    taken = set(chunk.pool_keys(pool))
    yield from (key for key in itertools.count(2**40) if key not in taken)


def _line(frame: SourceFrame) -> int:
    return frame.line if 0 < frame.line <= _MAX_INT else 0


def _varints(*values: int) -> bytes:
    return _decoder.varints(column((value + 2**63) % 2**64 - 2**63 for value in values))
