"""Changes that can be made to a recording as it is rewritten."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr.chunk import NOWHERE
from jfrtool.formats.jfr.context import DESCRIPTIVE_EVENTS
from jfrtool.formats.jfr.metadata import Class, Field, Metadata

# What readers show as "no value", where a type has such.
_BLANKS = {
    "int": schema.PRIMITIVE_VALUES["int"].build(-(2**31)),
    "long": schema.PRIMITIVE_VALUES["long"].build(-(2**63)),
    "float": schema.PRIMITIVE_VALUES["float"].build(math.nan),
    "double": schema.PRIMITIVE_VALUES["double"].build(math.nan),
}
_MAX_BLANK_FIELDS = 10_000


class Edit(NamedTuple):
    """For one field. A string or symbol that is not null goes through `rewrite`, together with the
    text that names the field at `context`. A `replacement` takes the place of any field's bytes."""

    rewrite: Callable[[str, str | None], str | None] | None = None
    context: int = NOWHERE
    replacement: bytes | None = None


class Editor:
    """This one changes nothing."""

    def keeps_events(self, declared: Class) -> bool:
        return True

    def is_descriptive(self, declared: Class) -> bool:
        """Whether its events pass every filter."""
        return declared.name in DESCRIPTIVE_EVENTS

    def declares(self, declared: Class) -> bool:
        """If not, the type stays only where a declared one needs it, and its settings go."""
        return True

    def edit(self, declared: Class, field: Field, metadata: Metadata) -> Edit:
        return Edit()

    def describe(self, declared: Class) -> Class:
        """May change names and annotations, but not how values lie."""
        return declared

    def region(self, metadata: Metadata) -> Mapping[str, str]:
        return metadata.region


def blank(field: Field, metadata: Metadata) -> bytes:
    """The field's bytes when it has no value."""
    parts: list[bytes] = []
    pending = [field]
    for _ in range(_MAX_BLANK_FIELDS):
        if not pending:
            return b"".join(parts)
        field = pending.pop()
        inner = metadata.classes.get(field.type)
        if field.array or field.pooled:
            parts.append(b"\0")
        elif inner and inner.fields and inner.name not in schema.PRIMITIVE_VALUES:
            pending += reversed(inner.fields)
        else:
            parts.append(_BLANKS.get(field.type, b"\0"))
    raise OverflowError(f"a struct passes the limit of {_MAX_BLANK_FIELDS} fields")
