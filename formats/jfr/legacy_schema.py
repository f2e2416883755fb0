"""The header and metadata of format 0.9, as construct schemas.

A record is an i32 size that counts itself, an i32 type and a body. The metadata record is last.
"""

from enum import IntEnum

import construct as cs

from jfrtool.formats.jfr.schema import Schema

HEADER_SIZE = 16


class DataType(IntEnum):
    BOOLEAN = 0
    I8 = 1
    U8 = 2
    I16 = 3
    U16 = 4
    I32 = 5
    U32 = 6
    I64 = 7
    U64 = 8
    FLOAT = 9
    DOUBLE = 10
    UTF8 = 11
    UTF16 = 12
    ARRAY = 13  # of the data type in the field's `index`
    STRUCT = 14  # the producer's struct at `index`
    STRUCT_ARRAY = 15


_Text: Schema = cs.ExprAdapter(
    cs.Prefixed(cs.Int16ub, cs.GreedyBytes),
    lambda raw, _: raw.decode(errors="replace"),
    lambda text, _: text.encode(),
)


def _list(item: Schema) -> Schema:
    return cs.PrefixedArray(cs.Int32ub, item)


_Field = cs.Struct(
    "name" / _Text,
    "label" / cs.Default(_Text, ""),
    "description" / cs.Default(_Text, ""),
    "transition" / cs.Default(cs.Byte, 0),
    "data_type" / cs.Byte,
    "content_type" / cs.Default(cs.Int32ub, 0),  # a unit, or the id of a pool
    "index" / cs.Default(cs.Int32ub, 0),
    cs.Padding(4),
)

_EventType = cs.Struct(
    "id" / cs.Int32ub,
    "label" / cs.Default(_Text, ""),
    "description" / cs.Default(_Text, ""),
    "path" / _Text,
    "has_start" / cs.Flag,
    "has_thread" / cs.Flag,
    "has_stack" / cs.Flag,
    "requestable" / cs.Default(cs.Flag, False),
    "struct" / cs.Int32ub,
    cs.Padding(4),
)

_Pool = cs.Struct(
    "id" / cs.Int32ub,
    "name" / _Text,
    "description" / cs.Default(_Text, ""),
    "key_type" / cs.Byte,
    "struct" / cs.Int32ub,
)

_Producer = cs.Struct(
    "id" / cs.Int32ub,
    "name" / cs.Default(_Text, ""),
    "description" / cs.Default(_Text, ""),
    "uri" / _Text,
    "relations" / cs.Default(_list(_Text), []),
    "structs" / _list(_list(_Field)),
    "events" / _list(_EventType),
    "pools" / _list(_Pool),
)

Header: Schema = cs.Struct(cs.Const(b"FLR\0\0\0\0\x09"), "metadata_offset" / cs.Int64ub)

MetadataBody: Schema = cs.Struct(
    "producers" / _list(_Producer),
    "start_ms" / cs.Int64sb,
    "end_ms" / cs.Int64sb,
    "start_ticks" / cs.Int64sb,
    "ticks_per_second" / cs.Int64sb,
    "checkpoint_offset" / cs.Default(cs.Int64sb, 0),
    "region" / cs.Optional(cs.Struct("locale" / _Text, "gmt_offset_ms" / cs.Int32sb)),
)
