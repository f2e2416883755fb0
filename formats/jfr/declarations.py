"""The metadata of a file being written, and the plan that takes a chunk's values to it.

The JDK carries what it has parsed over to the next chunk by id. So each type id stands for one
declaration throughout the file, including the declarations of the types that it holds.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Hashable
from typing import NamedTuple

from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import FIRST_TYPE_ID, PRIMITIVES, Class, Field, Metadata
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
# JMC fails unless this names an event type, so a setting of an unknown one becomes its own.
_SETTING_OWNER = (jdk.ACTIVE_SETTING.name, "id")
_JAVA_KEYWORD = re.compile(
    "_|abstract|assert|boolean|break|byte|case|catch|char|class|const|continue|default|do|double|"
    "else|enum|extends|false|final|finally|float|for|goto|if|implements|import|instanceof|int|"
    "interface|long|native|new|null|package|private|protected|public|return|short|static|strictfp|"
    "super|switch|synchronized|this|throw|throws|transient|true|try|void|volatile|while"
)


class FieldPlan(NamedTuple):
    position: int  # in the old type
    default_event_id: int  # if not 0, the field holds an event type's id, or else gets this
    stand_in: str | None


class TypePlan(NamedTuple):
    new_id: int
    is_event: bool
    series: int  # types of one name draw their pool ids from one series
    missing_id: int  # what a reference to nothing becomes; pool ids count up from it
    fields: tuple[FieldPlan, ...]  # in their new order


class Declaration(NamedTuple):
    record: bytes
    plans: tuple[TypePlan, ...]  # in the order of the old classes


class Declarations:
    def __init__(self) -> None:
        self._shapes: Numbering[Hashable] = Numbering()
        self._type_ids: Numbering[int] = Numbering()
        self._series: Numbering[str] = Numbering()
        self._metadata_ids: Numbering[bytes] = Numbering()

    def declare(self, old: Metadata) -> Declaration:
        classes = {key: _as_the_jdk_wants(each, old) for key, each in old.classes.items()}
        for field in [field for each in classes.values() for field in each.fields]:
            if field.type not in classes:
                classes[field.type] = Class(f"jfrtool.Undeclared{len(classes)}")
        new = Metadata(classes, self._number(classes), old.region)
        plans = tuple(self._plan(each, new.ids[key]) for key, each in old.classes.items())
        # The JDK skips a tree that has the same id as the last one.
        metadata_id = self._metadata_ids[hashlib.sha256(repr(new.to_tree()).encode()).digest()] + 1
        return Declaration(schema.metadata_record(new, metadata_id), plans)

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

    def _plan(self, declared: Class, new_id: int) -> TypePlan:
        places = [(at, (declared.name, declared.fields[at].name)) for at in _field_order(declared)]
        fields = tuple(
            FieldPlan(at, new_id if place == _SETTING_OWNER else 0, _STAND_INS.get(place))
            for at, place in places
        )
        missing_id = len(jdk.FRAME_TYPES) if declared.name == jdk.FRAME_TYPE else 0
        return TypePlan(new_id, declared.is_event, self._series[declared.name], missing_id, fields)


def _field_order(declared: Class) -> list[int]:
    """The JDK takes an event's first two fields for its start and duration."""
    ranks = {"startTime": 0, "duration": 1} if declared.is_event else {}
    return sorted(
        range(len(declared.fields)), key=lambda at: ranks.get(declared.fields[at].name, 2)
    )


def _as_the_jdk_wants(declared: Class, metadata: Metadata) -> Class:
    fields = tuple(_unwrapped(declared.fields[at], metadata) for at in _field_order(declared))
    name = declared.name if declared.name in PRIMITIVES else _java_name(declared.name)
    return declared._replace(name=name, fields=fields)


def _unwrapped(field: Field, metadata: Metadata) -> Field:
    """The JDK may fail on a simple type that is not pooled. Its content has the same bytes."""
    wrapper = metadata.classes.get(field.type)
    if field.pooled or not wrapper or not wrapper.simple or wrapper.fields[0].array:
        return field
    inner = wrapper.fields[0]
    annotations = field.annotations + inner.annotations
    return field._replace(type=inner.type, pooled=inner.pooled, annotations=annotations)


def _java_name(name: str) -> str:
    """Format 0.9 has URIs: `http://example.com/a/class` becomes `example.com.a._class`."""
    parts = [re.sub(r"[^\w$]", "_", part) for part in re.split("[./]", name.split("://")[-1])]
    return ".".join(
        f"_{part or '_'}"
        if not part or part[0].isdigit() or _JAVA_KEYWORD.fullmatch(part)
        else part
        for part in parts
    )
