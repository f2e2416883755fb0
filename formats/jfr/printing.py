"""Events with all their fields, as JSON lines or as text for people."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.context import thread_name_and_id
from jfrtool.formats.jfr.metadata import Class, Field
from jfrtool.formats.jfr.records import (
    FOREVER,
    Record,
    element_value,
    number_of,
    raw_events,
    record_parts,
    text_of,
)
from jfrtool.formats.names import Naming
from jfrtool.formats.text import printable
from jfrtool.formats.units import format_bytes, format_duration, format_time

# Constants refer to each other, in circles too. Where that is cut off stands CUT.
MAX_NESTING = 100
CUT = "..."
# A few constants that each refer twice to the next would otherwise print for ever.
MAX_EVENT_CHARACTERS = 2**27
_MAX_REMEMBERED_CHARACTERS = 2**25

# What writers put for "no value": the minimum, which may be read as unsigned, or an unsigned -1.
_NO_VALUES = {"int": (-(2**31),), "long": (-(2**63), 2**63, 2**64 - 1)}

_NAMING = Naming(raw_names=True, signatures=True, lines=True)


class _Printer(ABC):
    """Renders one chunk's events. A constant is rendered once, while memory allows."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self._remembered: dict[tuple[str, int], str] = {}
        self._remembered_characters = 0
        self._open: set[tuple[str, int]] = set()
        self._nesting = 0

    def events(self, *names: str) -> Iterator[str]:
        return (self.event(*each) for each in raw_events(self.chunk, *names))

    @abstractmethod
    def event(self, declared: Class, values: tuple[Any, ...]) -> str: ...

    @abstractmethod
    def plain(self, field: Field, value: Any) -> str: ...

    @abstractmethod
    def array(self, items: list[str]) -> str: ...

    @abstractmethod
    def struct(self, record: Record) -> str: ...

    def members(self, declared: Class, values: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
        room = MAX_EVENT_CHARACTERS
        for field, raw in zip(declared.fields, values, strict=True):
            items = []
            for each in raw if field.array else [raw]:
                items.append(self._element(field, each))
                room -= len(items[-1])
                if room < 0:
                    raise OverflowError("an event's text passes the limit of 128 MB")
            yield field.name, self.array(items) if field.array else items[0]

    def _element(self, field: Field, raw: Any) -> str:
        if not field.pooled:
            return self._render(field, raw)
        key = field.type, raw
        if key in self._open:
            return self.plain(field, CUT)
        if (text := self._remembered.get(key)) is None:
            self._open.add(key)
            text = self._render(field, raw)
            self._open.remove(key)
            self._remembered_characters += len(text)
            if self._remembered_characters > _MAX_REMEMBERED_CHARACTERS:
                self._remembered, self._remembered_characters = {}, len(text)
            self._remembered[key] = text
        return text

    def _render(self, field: Field, raw: Any) -> str:
        value = element_value(self.chunk, field, raw)
        if not isinstance(value, Record):
            return self.plain(field, value)
        if self._nesting == MAX_NESTING:
            return self.plain(field, CUT)
        self._nesting += 1
        text = self.struct(value)
        self._nesting -= 1
        return text


class JsonPrinter(_Printer):
    def event(self, declared: Class, values: tuple[Any, ...]) -> str:
        fields = self.struct(Record(self.chunk, declared, values))
        return f'{{"type": {json.dumps(declared.name)}, "values": {fields}}}\n'

    def plain(self, field: Field, value: Any) -> str:
        # JSON has no such numbers.
        is_special = isinstance(value, float) and not math.isfinite(value)
        return json.dumps(str(value) if is_special else value)

    def array(self, items: list[str]) -> str:
        return f"[{', '.join(items)}]"

    def struct(self, record: Record) -> str:
        members = self.members(*record_parts(record))
        return f"{{{', '.join(f'{json.dumps(name)}: {text}' for name, text in members)}}}"


class TextPrinter(_Printer):
    def event(self, declared: Class, values: tuple[Any, ...]) -> str:
        return f"{printable(declared.name)} {self._block(declared, values)}\n\n"

    def plain(self, field: Field, value: Any) -> str:
        if value is None:
            return "N/A"
        if isinstance(value, str):
            lines = value.replace("\t", "    ").split("\n")
            return '"' + "\n  ".join(map(printable, lines)) + '"'
        if isinstance(value, bool):
            return str(value).lower()
        return _quantity(field, value) if math.isfinite(value) else str(value)

    def array(self, items: list[str]) -> str:
        return _indented("[", items, "]") if items else "[]"

    def struct(self, record: Record) -> str:
        name = record.type_name
        if name == jdk.THREAD:
            return printable("{} (tid {})".format(*thread_name_and_id(record)))
        if name == jdk.CLASS:
            return printable(_NAMING.class_leaf(text_of(record, "name")).name)
        if name == jdk.METHOD:
            return _method(record, 0)
        if name == jdk.STACK_FRAME:
            return _method(getattr(record, "method", None), number_of(record, "lineNumber"))
        return self._block(*record_parts(record))

    def _block(self, declared: Class, values: tuple[Any, ...]) -> str:
        members = [f"{printable(name)} = {text}" for name, text in self.members(declared, values)]
        return _indented("{", members, "}")


def _indented(opening: str, items: list[str], closing: str) -> str:
    return "\n".join([opening, *items]).replace("\n", "\n  ") + f"\n{closing}"


def _method(method: Any, line: int) -> str:
    owner = text_of(getattr(method, "type", None), "name")
    name, descriptor = text_of(method, "name"), text_of(method, "descriptor")
    return printable(_NAMING.method(owner, name, descriptor, "", line).name)


def _quantity(field: Field, number: float) -> str:
    if time := field.time_unit():
        if number == FOREVER:
            return "forever"
        return format_time(int(number)) if time[0] == "Timestamp" else format_duration(number)
    if number in _NO_VALUES.get(field.type, ()):
        return "N/A"
    is_rate = field.annotation("Frequency") is not None
    if (unit := field.annotation("DataAmount")) is not None:
        amount = f"{number} bit" if unit == "BITS" else format_bytes(number)
        return f"{amount}/s" if is_rate else amount
    if field.annotation("Percentage") is not None:
        return f"{number:.2%}"
    if field.annotation("MemoryAddress") is not None and isinstance(number, int):
        return f"{number % 2**64:#x}"
    text = f"{number:.7g}" if field.type == "float" else str(number)
    return f"{text} Hz" if is_rate else text
