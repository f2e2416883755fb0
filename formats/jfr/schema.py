"""JFR formats 1.0, 2.0 and 2.1 as construct schemas: the one description of the format.

They build every header and metadata tree that jfrtool writes. They also parse and build whole
chunks, slowly, which makes them the reference that the C decoder is tested against.

A struct is a list of its fields' values, in declared order; a pool reference is its id.
"""

from __future__ import annotations

import io
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import construct as cs

from jfrtool.formats.jfr.metadata import INTEGER_BITS, STRING, Element, Field, Metadata

Schema: TypeAlias = "cs.Construct[Any, Any]"
if TYPE_CHECKING:
    _Construct = cs.Construct[Any, Any]
else:  # Only the stubs are generic.
    _Construct = cs.Construct

METADATA_TYPE_ID = 0
CHECKPOINT_TYPE_ID = 1


class _Varint(_Construct):
    """Seven bits a byte, lowest first; unlike LEB128, a ninth byte gives eight and ends it."""

    def _parse(self, stream: Any, context: Any, path: str) -> int:
        value = 0
        for shift in range(0, 56, 7):
            byte = cs.stream_read(stream, 1, path)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        return value | cs.stream_read(stream, 1, path)[0] << 56

    def _build(self, obj: int, stream: Any, context: Any, path: str) -> int:
        if not 0 <= obj < 2**64:
            raise cs.IntegerError(f"{obj} does not fit a varint", path=path)
        rest, encoded = obj, bytearray()
        while rest > 0x7F and len(encoded) < 8:
            encoded.append(rest & 0x7F | 0x80)
            rest >>= 7
        encoded.append(rest)
        stream.write(encoded)
        return obj


Varint = _Varint()


def _signed(bits: int) -> Schema:
    sign, mask = 1 << bits - 1, (1 << bits) - 1
    return cs.ExprAdapter(Varint, lambda n, _: (n & mask ^ sign) - sign, lambda n, _: n & mask)


Long = _signed(64)


class Utf16(str):
    """Text that is stored as UTF-16 code units."""


class Latin1(str):
    """Text that is stored as Latin-1."""


class PooledString(int):
    """The id of a string in the `java.lang.String` pool."""


def _text(kind: type[str], encoding: str) -> Schema:
    return cs.ExprAdapter(
        cs.Prefixed(Varint, cs.GreedyBytes),
        lambda raw, _: kind(raw.decode(encoding, "replace")),
        lambda text, _: text.encode(encoding),
    )


def _from_units(units: list[int], _: Any) -> str:
    raw = b"".join((unit & 0xFFFF).to_bytes(2) for unit in units)
    return Utf16(raw.decode("utf-16-be", "replace"))


def _to_units(text: str, _: Any) -> list[int]:
    raw = text.encode("utf-16-be", "surrogatepass")
    return [int.from_bytes(raw[at : at + 2]) for at in range(0, len(raw), 2)]


def _with_tag(value: object, _: Any) -> dict[str, object]:
    tags = {type(None): 0, PooledString: 2, str: 3, Utf16: 4, Latin1: 5}
    # Tag 1 is never built, since jfrconv fails on a symbol that has it.
    return {"tag": tags[type(value)], "value": value}


_STRING_BODIES: dict[int, Schema] = {
    0: cs.Computed(None),
    1: cs.Computed(""),
    2: cs.ExprAdapter(Varint, lambda key, _: PooledString(key), cs.obj_),
    3: _text(str, "utf-8"),
    4: cs.ExprAdapter(cs.PrefixedArray(Varint, Varint), _from_units, _to_units),
    5: _text(Latin1, "latin-1"),
}
String: Schema = cs.ExprAdapter(
    cs.Struct("tag" / cs.Byte, "value" / cs.Switch(cs.this.tag, _STRING_BODIES, cs.Error)),
    lambda tagged, _: tagged.value,
    _with_tag,
)

PRIMITIVE_VALUES: dict[str, Schema] = {
    **{name: _signed(bits) for name, bits in INTEGER_BITS.items()},
    "byte": cs.Int8sb,
    "boolean": cs.Flag,
    "char": cs.ExprAdapter(Varint, lambda unit, _: chr(unit & 0xFFFF), lambda char, _: ord(char)),
    "float": cs.Float32b,
    "double": cs.Float64b,
    STRING: String,
}

Header: Schema = cs.Struct(
    "magic" / cs.Const(b"FLR\0"),
    "major" / cs.Default(cs.Int16ub, 2),
    "minor" / cs.Default(cs.Int16ub, 1),
    "size" / cs.Int64sb,
    "checkpoint_offset" / cs.Int64sb,
    "metadata_offset" / cs.Int64sb,
    "start_ns" / cs.Default(cs.Int64sb, 0),
    "duration_ns" / cs.Default(cs.Int64sb, 0),
    "start_ticks" / cs.Default(cs.Int64sb, 0),
    "ticks_per_second" / cs.Default(cs.Int64sb, 10**9),
    "state" / cs.Default(cs.Byte, 0),
    cs.Padding(1),
    "flags" / cs.Default(cs.Int16ub, 1),
)
HEADER_SIZE = Header.sizeof()


class _Record(_Construct):
    """A (type id, body bytes) pair behind a size that counts itself."""

    def _parse(self, stream: Any, context: Any, path: str) -> tuple[int, bytes]:
        start = stream.tell()
        size, type_id = Varint.parse_stream(stream), Varint.parse_stream(stream)
        return type_id, cs.stream_read(stream, start + size - stream.tell(), path)

    def _build(self, obj: tuple[int, bytes], stream: Any, context: Any, path: str) -> Any:
        content = Varint.build(obj[0]) + obj[1]
        width = next(n for n in itertools.count(1) if len(Varint.build(len(content) + n)) == n)
        stream.write(Varint.build(len(content) + width) + content)
        return obj


Record = _Record()

# Name, attributes and children; the numbers index the string table.
_IndexedElement: Schema = cs.Sequence(
    Varint,
    cs.PrefixedArray(Varint, cs.Sequence(Varint, Varint)),
    cs.PrefixedArray(Varint, cs.LazyBound(lambda: _IndexedElement)),
)


def _look_up_strings(table: Any, _: Any) -> Element:
    strings, root = table

    def element(name: int, attributes: Any, children: Any) -> Element:
        named = {strings[key]: strings[value] for key, value in attributes}
        return strings[name], named, [element(*child) for child in children]

    return element(*root)


def _index_strings(root: Element, _: Any) -> Any:
    strings: dict[str, int] = {}

    def index(text: str) -> int:
        return strings.setdefault(text, len(strings))

    def element(name: str, attributes: Mapping[str, str], children: Any) -> Any:
        pairs = [(index(key), index(value)) for key, value in attributes.items()]
        return index(name), pairs, [element(*child) for child in children]

    indexed = element(*root)
    return list(strings), indexed


MetadataBody: Schema = cs.Struct(
    "ticks" / cs.Default(Long, 0),
    "duration" / cs.Default(Long, 0),
    "id" / Long,
    "tree"
    / cs.ExprAdapter(
        cs.Sequence(cs.PrefixedArray(Varint, String), _IndexedElement),
        _look_up_strings,
        _index_strings,
    ),
)


def metadata_record(metadata: Metadata, metadata_id: int) -> bytes:
    body = MetadataBody.build({"id": metadata_id, "tree": metadata.to_tree()})
    return Record.build((METADATA_TYPE_ID, body))


def write_chunk(out: BinaryIO, records: list[bytes], checkpoint: bytes, **times: int) -> None:
    """The records begin with the metadata. Times wrap, as a corrupt input can hold any."""
    checkpoint_offset = HEADER_SIZE + sum(map(len, records))
    header = {name: (time + 2**63) % 2**64 - 2**63 for name, time in times.items()} | {
        "size": checkpoint_offset + len(checkpoint),
        "checkpoint_offset": checkpoint_offset,
        "metadata_offset": HEADER_SIZE,
    }
    out.writelines([Header.build(header), *records, checkpoint])


class Values:
    """The schemas of events and checkpoints, which follow from a chunk's metadata."""

    def __init__(self, metadata: Metadata) -> None:
        self.of: dict[str, Schema] = {}
        for key, declared in metadata.classes.items():
            fields = cs.Sequence(*map(self._field, declared.fields))
            self.of[key] = PRIMITIVE_VALUES.get(declared.name, fields)
        entries: dict[int, Schema] = {
            type_id: cs.PrefixedArray(Varint, cs.Sequence(Varint, self.of[key]))
            for type_id, key in metadata.keys.items()
        }
        pool = cs.Struct(
            "type_id" / Varint, "entries" / cs.Switch(cs.this.type_id, entries, cs.Error)
        )
        self.checkpoint: Schema = cs.Struct(
            "ticks" / cs.Default(Long, 0),
            "duration" / cs.Default(Long, 0),
            "delta" / Long,  # to the previous checkpoint; 0 ends the chain
            "mask" / cs.Default(cs.Byte, 0),
            "pools" / cs.PrefixedArray(Varint, pool),
        )

    def _field(self, declared: Field) -> Schema:
        value: Schema = Varint if declared.pooled else cs.LazyBound(lambda: self.of[declared.type])
        return cs.PrefixedArray(Varint, value) if declared.array else value


@dataclass
class Event:
    type: str
    values: list[Any]


@dataclass
class Checkpoint:
    pools: list[tuple[str, list[tuple[int, Any]]]]


@dataclass
class ChunkContent:
    metadata: Metadata
    records: list[Event | Checkpoint]
    header: dict[str, Any] = field(default_factory=dict)  # sizes and offsets are worked out
    metadata_id: int = 1


class _Chunk(_Construct):
    """A whole chunk, as a `ChunkContent`. Pads and events of undeclared types are left out."""

    def _parse(self, stream: Any, context: Any, path: str) -> ChunkContent:
        header = Header.parse_stream(stream)
        data = bytes(HEADER_SIZE) + cs.stream_read(stream, header.size - HEADER_SIZE, path)
        declared = MetadataBody.parse(Record.parse(data[header.metadata_offset :])[1])
        metadata = Metadata.from_tree(declared.tree)
        values = Values(metadata)
        records: list[Event | Checkpoint] = []
        body = io.BytesIO(data[HEADER_SIZE:])
        while body.tell() < header.size - HEADER_SIZE:
            type_id, content = Record.parse_stream(body)
            if type_id == CHECKPOINT_TYPE_ID:
                pools = [
                    (metadata.keys[pool.type_id], [(key, value) for key, value in pool.entries])
                    for pool in values.checkpoint.parse(content).pools
                ]
                records += [Checkpoint(pools)] if pools else []
            elif type_id != METADATA_TYPE_ID and (key := metadata.keys.get(type_id)):
                records.append(Event(key, values.of[key].parse(content)))
        public = {name: value for name, value in header.items() if name != "_io"}
        return ChunkContent(metadata, records, public, declared.id)

    def _build(self, obj: ChunkContent, stream: Any, context: Any, path: str) -> Any:
        values, ids = Values(obj.metadata), obj.metadata.ids
        body = bytearray(metadata_record(obj.metadata, obj.metadata_id))
        newest_checkpoint = 0
        for record in obj.records:
            if isinstance(record, Event):
                body += Record.build(
                    (ids[record.type], values.of[record.type].build(record.values))
                )
                continue
            offset = HEADER_SIZE + len(body)
            pools = [{"type_id": ids[key], "entries": entries} for key, entries in record.pools]
            delta = newest_checkpoint and newest_checkpoint - offset
            content = values.checkpoint.build({"delta": delta, "pools": pools})
            body += Record.build((CHECKPOINT_TYPE_ID, content))
            newest_checkpoint = offset
        layout = {
            "size": HEADER_SIZE + len(body),
            "metadata_offset": HEADER_SIZE,
            "checkpoint_offset": newest_checkpoint,
        }
        stream.write(Header.build(obj.header | layout) + body)
        return obj


Chunk = _Chunk()
File: Schema = cs.FocusedSeq("chunks", "chunks" / cs.GreedyRange(Chunk), cs.Terminated)
