"""The metadata of a file being written, and the plan that takes a chunk's values to it.

The JDK carries what it has parsed over to the next chunk by id. So each type id stands for one
declaration throughout the file, including the declarations of the types that it holds.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.chunk import NOWHERE
from jfrtool.formats.jfr.editor import Editor
from jfrtool.formats.jfr.metadata import (
    FIRST_TYPE_ID,
    PRIMITIVES,
    STRING,
    Annotation,
    Class,
    Field,
    Metadata,
    java_name,
)
from jfrtool.formats.jfr.texts import is_string
from jfrtool.formats.profile import Numbering

# How far a change in one type is passed on to those that hold it. A stack trace is 6 from a string.
_REACH = 8

# `jfr print` fails where one of these refers to nothing, so it gets a blank with this text.
_STAND_INS = {
    (jdk.STACK_FRAME, "method"): "",
    (jdk.METHOD, "type"): "",
    (jdk.METHOD, "name"): "",
    (jdk.METHOD, "descriptor"): "()V",
    (jdk.CLASS, "name"): "",
}
_BYTES = jdk.annotate("DataAmount", "BYTES")
# JMC fails unless this names an event type, so a setting of an unknown one becomes its own.
_SETTING_OWNER = (jdk.ACTIVE_SETTING.name, "id")


class FieldPlan(NamedTuple):
    position: int  # in the old type
    default_event_id: int  # if not 0, the field holds an event type's id, or else gets this
    stand_in: str | None
    # The rest is an `editor.Edit`.
    rewrite: Callable[[str, str | None], str | None] | None = None
    context: int = NOWHERE
    replacement: bytes | None = None


class TypePlan(NamedTuple):
    new_id: int
    is_event: bool
    is_symbol: bool
    series: int  # types of one name draw their pool ids from one series
    missing_id: int  # what a reference to nothing becomes; pool ids count up from it
    fields: tuple[FieldPlan, ...]  # in their new order


class Declaration(NamedTuple):
    record: bytes
    keys: frozenset[str]
    plans: tuple[TypePlan, ...]  # in the order of the old classes


class Declarations:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shapes: Numbering[Hashable] = Numbering()
        self._type_ids: Numbering[int] = Numbering()
        self._series: Numbering[str] = Numbering()
        self._metadata_ids: Numbering[bytes] = Numbering()

    def declare(self, old: Metadata) -> Declaration:
        classes = self._needed(old)
        new = Metadata(classes, self._number(classes), self._editor.region(old))
        plans = tuple(
            self._plan(each, new.ids.get(key, 0), old) for key, each in old.classes.items()
        )
        # The JDK skips a tree that has the same id as the last one.
        metadata_id = self._metadata_ids[hashlib.sha256(repr(new.to_tree()).encode()).digest()] + 1
        return Declaration(schema.metadata_record(new, metadata_id), frozenset(classes), plans)

    def _needed(self, old: Metadata) -> dict[str, Class]:
        """The types that the editor declares, and all that they refer to, in their old order."""
        pending = [key for key, each in old.classes.items() if self._editor.declares(each)]
        pending += [name for name in PRIMITIVES if name in old.classes]
        needed: dict[str, Class] = {}
        while pending:
            if (key := pending.pop()) in needed:
                continue
            if key not in old.classes:
                needed[key] = Class(f"jfrtool.Undeclared{len(needed)}")
                continue
            each = needed[key] = _as_the_jdk_wants(self._editor.describe(old.classes[key]), old)
            annotations = [*each.annotations, *(a for f in each.fields for a in f.annotations)]
            pending += [field.type for field in each.fields]
            pending += [used.type for used in annotations if used.type in old.classes]
        return {key: needed[key] for key in (*old.classes, *needed) if key in needed}

    def _number(self, classes: dict[str, Class]) -> dict[str, int]:
        own = {
            key: self._shapes[
                key, each.super_type, each.simple, *((*f[:4], f.time_unit()) for f in each.fields)
            ]
            for key, each in classes.items()
        }
        shapes = own
        for _ in range(_REACH):
            shapes = {
                key: self._shapes[own[key], *(shapes[field.type] for field in each.fields)]
                for key, each in classes.items()
            }
        return {key: FIRST_TYPE_ID + self._type_ids[shape] for key, shape in shapes.items()}

    def _plan(self, declared: Class, new_id: int, old: Metadata) -> TypePlan:
        """The id is 0 for a type that is left out."""

        def field_plan(at: int) -> FieldPlan:
            place = declared.name, declared.fields[at].name
            edit = self._editor.edit(declared, declared.fields[at], old)
            return FieldPlan(at, new_id * (place == _SETTING_OWNER), _STAND_INS.get(place), *edit)

        fields = tuple(map(field_plan, _field_order(declared)))
        missing_id = len(jdk.FRAME_TYPES) if declared.name == jdk.FRAME_TYPE else 0
        return TypePlan(
            new_id,
            declared.is_event and new_id > 0,
            declared.name == jdk.SYMBOL and is_string(Field("", jdk.SYMBOL), old),
            self._series[declared.name],
            missing_id,
            fields,
        )


def _field_order(declared: Class) -> list[int]:
    """The JDK takes an event's first two fields for its start and duration."""
    ranks = {"startTime": 0, "duration": 1} if declared.is_event else {}
    return sorted(
        range(len(declared.fields)), key=lambda at: ranks.get(declared.fields[at].name, 2)
    )


def _as_the_jdk_wants(declared: Class, metadata: Metadata) -> Class:
    fields = tuple(_unwrapped(declared.fields[at], metadata) for at in _field_order(declared))
    if declared.name == _BYTES.type and not fields:  # early JDK 9 builds had no unit for it
        fields = (Field("value", STRING),)
    fields = tuple(
        each._replace(annotations=tuple(map(_with_unit, each.annotations))) for each in fields
    )
    name = java_name(declared.name)
    return declared._replace(name=name, fields=fields)


def _with_unit(annotation: Annotation) -> Annotation:
    return (
        _BYTES
        if annotation.type == _BYTES.type and "value" not in annotation.values
        else annotation
    )


def _unwrapped(field: Field, metadata: Metadata) -> Field:
    """The JDK may fail on a simple type that is not pooled. Its content has the same bytes."""
    wrapper = metadata.classes.get(field.type)
    if field.pooled or not wrapper or not wrapper.simple or wrapper.fields[0].array:
        return field
    inner = wrapper.fields[0]
    annotations = field.annotations + inner.annotations
    return field._replace(type=inner.type, pooled=inner.pooled, annotations=annotations)
