"""Finds the text in a chunk, wherever it is: in events, and in constants whether used or not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.metadata import STRING, Class, Element, Field, Metadata
from jfrtool.formats.jfr.records import element_value, raw_events
from jfrtool.formats.jfr.standard_types import SYMBOL


class Text(NamedTuple):
    declared: Class
    field: Field
    text: str
    siblings: tuple[Any, ...]  # the raw values of all the struct's fields


def is_string(field: Field, metadata: Metadata) -> bool:
    """Symbols count: one symbol can be a class's name in one field and a path in another."""
    if field.type != SYMBOL:
        return field.type == STRING
    symbol = metadata.classes.get(SYMBOL)
    return bool(symbol and symbol.simple and symbol.fields[0][1:4] == (STRING, False, False))


def holds_text(field: Field, metadata: Metadata) -> bool:
    """Characters and bytes can spell text too."""
    return (
        is_string(field, metadata)
        or field.type == "char"
        or (field.type, field.array) == ("byte", True)
    )


def texts(chunk: Chunk, is_wanted: Callable[[Class, Field], bool]) -> Iterator[Text]:
    """The texts in the wanted fields that are not empty."""
    classes = chunk.metadata.classes
    positions = _leading_to_text(chunk.metadata, is_wanted)

    def within(declared: Class, values: tuple[Any, ...]) -> Iterator[Text]:
        for at in positions[id(declared)]:
            field = declared.fields[at]
            items = values[at] if field.array else [values[at]]
            if not holds_text(field, chunk.metadata):
                for item in items:
                    yield from within(classes[field.type], item)
                continue
            found = [element_value(chunk, field, item) for item in items]
            if not is_string(field, chunk.metadata):
                found = [
                    "".join(
                        each if isinstance(each, str) else chr((each or 0) % 256) for each in found
                    ).strip("\0")
                ]
            yield from (Text(declared, field, each, values) for each in found if each)

    holders = {key: each for key, each in classes.items() if positions[id(each)]}
    for declared, values in raw_events(chunk, *(each.name for each in holders.values())):
        yield from within(declared, values)
    for key, declared in holders.items():
        for values in chunk.constants(key):
            if isinstance(values, tuple):
                yield from within(declared, values)


def _leading_to_text(
    metadata: Metadata, is_wanted: Callable[[Class, Field], bool]
) -> dict[int, list[int]]:
    """By the identity of a class: its wanted text fields, and its structs that hold some."""
    positions: dict[int, list[int]] = {id(each): [] for each in metadata.classes.values()}
    holders: dict[str, list[tuple[str, int]]] = {}
    reached = []
    for key, declared in metadata.classes.items():
        for at, field in enumerate(declared.fields):
            if holds_text(field, metadata):
                reached += [(key, at)] if is_wanted(declared, field) else []
            elif not field.pooled:
                holders.setdefault(field.type, []).append((key, at))
    while reached:
        key, at = reached.pop()
        positions[id(metadata.classes[key])].append(at)
        reached += holders.pop(key, [])
    return positions


def all_strings(chunk: Chunk) -> Iterator[tuple[str, str]]:
    """Each with where it is, for a person to review."""
    for each in texts(chunk, lambda _, field: field.type != SYMBOL or not field.pooled):
        yield f"{each.declared.name}.{each.field.name}", each.text
    yield from ((STRING, text) for text in chunk.constants(STRING) if text)
    yield from (("metadata", text) for text in _attribute_values(chunk.metadata.to_tree()))


def _attribute_values(element: Element) -> Iterator[str]:
    _, attributes, children = element
    yield from (text for key, text in attributes.items() if text and key not in ("id", "class"))
    for child in children:
        yield from _attribute_values(child)
