"""Events and the values in them as Python objects, for when single events matter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jfrtool.formats.columns import numbers
from jfrtool.formats.jfr.chunk import ALL_TIME, Chunk, Query, time_position
from jfrtool.formats.jfr.metadata import INTEGER_BITS, Class, Field

FOREVER = 2**63 - 1

_NS_PER = {"NANOSECONDS": 1, "MICROSECONDS": 10**3, "MILLISECONDS": 10**6, "SECONDS": 10**9}
_MAX_WRAPPERS = 8


class Record:
    """An event, or a structure in one. Its fields are attributes, and items too.

    Instants are nanoseconds since 1970 and durations are nanoseconds. A missing value is None.
    """

    __slots__ = ("_chunk", "_declared", "_values")

    def __init__(self, chunk: Chunk, declared: Class, values: tuple[Any, ...]) -> None:
        self._chunk = chunk
        self._declared = declared
        self._values = values

    @property
    def type_name(self) -> str:
        return self._declared.name

    @property
    def field_names(self) -> list[str]:
        return [field.name for field in self._declared.fields]

    def __getitem__(self, name: str) -> Any:
        position = self._declared.position(name)
        if position is None:
            raise KeyError(name)
        return field_value(self._chunk, self._declared.fields[position], self._values[position])

    def __iter__(self) -> Iterator[str]:
        return iter(self.field_names)

    def __getattr__(self, name: str) -> Any:
        if name in self.__slots__ or name.startswith("__"):
            raise AttributeError(name)
        if self._declared.position(name) is None:
            fields = ", ".join(self.field_names)
            raise AttributeError(f"{self.type_name} has no field {name!r}, only {fields}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*self.field_names, "field_names", "type_name"]

    def __repr__(self) -> str:
        values = ((name, self[name]) for name in self.field_names)
        shown = (f"{n}={'...' if isinstance(v, Record | list) else repr(v)}" for n, v in values)
        return f"{self.type_name}({', '.join(shown)})"


def record_parts(record: Record) -> tuple[Class, tuple[Any, ...]]:
    """Its declaration, and its values as the decoder gives them."""
    return record._declared, record._values


def raw_events(
    chunk: Chunk, *names: str, span_ns: tuple[int, int] = ALL_TIME
) -> Iterator[tuple[Class, tuple[Any, ...]]]:
    classes = dict(chunk.event_types(*names))
    queries = [Query(type_id, time_position(each)) for type_id, each in classes.items()]
    for batch in chunk.select(queries, span_ns=span_ns):
        for offset in numbers(batch.offsets):
            type_id, values = chunk.native.event(offset)
            yield classes[type_id], values


def events(chunk: Chunk, *names: str) -> Iterator[Record]:
    return (Record(chunk, declared, values) for declared, values in raw_events(chunk, *names))


def field_value(chunk: Chunk, field: Field, raw: Any) -> Any:
    if field.array:
        return [element_value(chunk, field, each) for each in raw]
    return element_value(chunk, field, raw)


def element_value(chunk: Chunk, field: Field, raw: Any) -> Any:
    """One value of the field's type, with references followed and simple types unwrapped."""
    for _ in range(_MAX_WRAPPERS):
        if field.pooled:
            raw = chunk.constant(field.type, raw)
        if not isinstance(raw, tuple):
            return _in_standard_units(chunk, field, raw) if type(raw) is int else raw
        declared = chunk.metadata.classes[field.type]
        if not declared.simple or declared.fields[0].array:
            return Record(chunk, declared, raw)
        field, raw = declared.fields[0], raw[0]
    return None


def pooled_text(chunk: Chunk, field: Field, key: int) -> str:
    """The name of an enumeration's constant or of a class; empty if there is none."""
    value = element_value(chunk, field, key)
    return text_of(value, "name") if isinstance(value, Record) else str(value or "")


def text_of(record: Record | None, name: str) -> str:
    """A field that should hold text. Strangers' files may lack it, or hold something else."""
    value = getattr(record, name, None)
    return value if isinstance(value, str) else ""


def number_of(record: Record | None, name: str) -> int:
    value = getattr(record, name, None)
    return value if isinstance(value, int) else 0


def ns_per_unit(field: Field) -> int:
    """1 for what is not a time, and for ticks, which the decoder converts."""
    kind, unit = field.time_unit() or ("", "")
    default = _NS_PER["MILLISECONDS"] if (kind, unit) == ("Timestamp", "") else 1
    return _NS_PER.get(unit.removesuffix("_SINCE_EPOCH"), default)


def _in_standard_units(chunk: Chunk, field: Field, number: int) -> int | None:
    bits = INTEGER_BITS.get(field.type, 64)
    time = field.time_unit()
    if time is None:
        return number % 2**bits if field.annotation("Unsigned") is not None else number
    kind, unit = time
    if bits >= 32 and number == -(2 ** (bits - 1)):
        return None
    if number == FOREVER:
        return number
    if unit == "TICKS":
        return (
            chunk.native.epoch_ns(number) if kind == "Timestamp" else chunk.native.span_ns(number)
        )
    return number * ns_per_unit(field)
