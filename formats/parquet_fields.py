"""An event type's own fields as Parquet columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.chunk import Chunk, reference_position, thread_position, time_position
from jfrtool.formats.jfr.context import thread_name_and_id
from jfrtool.formats.jfr.metadata import INTEGER_BITS, Class, Field
from jfrtool.formats.jfr.printing import JsonPrinter
from jfrtool.formats.jfr.profiles import Plan
from jfrtool.formats.jfr.records import FOREVER, Record, field_value, text_of
from jfrtool.formats.names import Naming
from jfrtool.formats.observer import Observer

# In UTC, but not marked so: DuckDB would then round it to microseconds.
TIME = pa.timestamp("ns")

_PLAIN_TYPES = {"boolean": pa.bool_(), "float": pa.float64(), "double": pa.float64()}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NAMING = Naming(raw_names=True)


class FieldColumns:
    """Chunks may declare a type differently. A column is text where they disagree."""

    def __init__(self, plan: Plan, observer: Observer) -> None:
        self.types: dict[str, pa.DataType] = {}
        self._event = plan.name
        for part in plan.parts:
            with part.entry.open(observer) as chunk:
                for _, declared in chunk.event_types(self._event):
                    for _, field in _own_fields(declared):
                        found = _type_of(field)
                        if self.types.setdefault(field.name, found) != found:
                            self.types[field.name] = pa.string()

    def of(self, chunk: Chunk, offsets: Sequence[int]) -> list[pa.Array]:
        columns: dict[str, list[Any]] = {name: [None] * len(offsets) for name in self.types}
        readers = {
            type_id: [
                (at, columns[field.name], _reader(chunk, field, self.types[field.name]))
                for at, field in _own_fields(declared)
            ]
            for type_id, declared in chunk.event_types(self._event)
        }
        for row, offset in enumerate(offsets):
            type_id, values = chunk.native.event(offset)
            for at, column, read in readers[type_id]:
                column[row] = read(values[at])
        return [pa.array(columns[name], type) for name, type in self.types.items()]


def _own_fields(declared: Class) -> Iterator[tuple[int, Field]]:
    """Without those that the columns of every table hold."""
    stack = reference_position(declared, "stackTrace")
    shown = time_position(declared), thread_position(declared), stack
    return ((at, field) for at, field in enumerate(declared.fields) if at not in shown)


def _type_of(field: Field) -> pa.DataType:
    if field.array or field.pooled:
        return pa.string()
    if field.type not in INTEGER_BITS:
        return _PLAIN_TYPES.get(field.type, pa.string())
    if time := field.time_unit():
        return TIME if time[0] == "Timestamp" else pa.int64()
    is_unsigned = field.type == "long" and field.annotation("Unsigned") is not None
    return pa.uint64() if is_unsigned else pa.int64()


def _reader(chunk: Chunk, field: Field, type: pa.DataType) -> Callable[[Any], Any]:
    if type == pa.string():
        read = partial(_text, JsonPrinter(chunk), field)
        return cache(read) if field.pooled and not field.array else read
    if field.time_unit():
        return lambda raw: _clamped(field_value(chunk, field, raw))
    return partial(field_value, chunk, field)


def _clamped(time_ns: int | None) -> int | None:
    """Milliseconds and seconds can be more than 64 bits of nanoseconds hold."""
    return None if time_ns is None else max(min(time_ns, FOREVER), -FOREVER)


def _text(printer: JsonPrinter, field: Field, raw: Any) -> str | None:
    """Threads, classes and methods by name; other structures, and arrays, as JSON."""
    value = field_value(printer.chunk, field, raw)
    if value is None:
        return None
    if not isinstance(value, str):
        value = (isinstance(value, Record) and _name(value)) or _json(printer, field, raw)
    return _LONE_SURROGATE.sub("\ufffd", value)


def _name(record: Record) -> str | None:
    if record.type_name == jdk.THREAD:
        return thread_name_and_id(record)[0]
    if record.type_name == jdk.CLASS:
        return _NAMING.class_leaf(text_of(record, "name")).name
    if record.type_name == jdk.METHOD:
        owner = text_of(getattr(record, "type", None), "name")
        name, descriptor = text_of(record, "name"), text_of(record, "descriptor")
        return _NAMING.method(owner, name, descriptor, "", 0).name
    return None


def _json(printer: JsonPrinter, field: Field, raw: Any) -> str:
    ((_, text),) = printer.members(Class("", (field,)), (raw,))
    return text
