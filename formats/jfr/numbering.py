"""Type ids for a file that is made of many recordings' chunks.

The JDK carries what it has parsed over to the next chunk by id. So each id stands for one
declaration throughout a file, including the declarations of the types that it holds.
"""

from __future__ import annotations

from collections.abc import Hashable

from jfrtool.formats.jfr.metadata import FIRST_TYPE_ID, Metadata
from jfrtool.formats.profile import Numbering

# How far a change in one type is passed on to those that hold it. A stack trace is 6 from a string.
_REACH = 8


class TypeIds:
    def __init__(self) -> None:
        self._shapes: Numbering[Hashable] = Numbering()
        self._ids: Numbering[int] = Numbering()

    def renumber(self, metadata: Metadata) -> Metadata:
        classes = metadata.classes
        own = {
            key: self._shapes[
                key, each.super_type, each.simple, *((*f[:4], f.time_unit()) for f in each.fields)
            ]
            for key, each in classes.items()
        }
        shapes = own
        for _ in range(_REACH):
            shapes = {
                key: self._shapes[own[key], *(shapes.get(field.type) for field in each.fields)]
                for key, each in classes.items()
            }
        ids = {key: FIRST_TYPE_ID + self._ids[shape] for key, shape in shapes.items()}
        return Metadata(classes, ids, metadata.region)
