"""OpenTelemetry's format: a `ProfilesData` message, with a resource for each process.

It is also a valid `ExportProfilesServiceRequest`. The fields are those of `v1development`, as in
release 1.46 of the Python package `opentelemetry-proto`.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import BinaryIO

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.names import Kind, source_files
from jfrtool.formats.pprof import value_type
from jfrtool.formats.profile import Numbering, Process, Profile, Thread
from jfrtool.formats.protobuf import fixed64, nested, number, varint
from jfrtool.formats.text import printable

_JVM_KINDS = Kind.INTERPRETED, Kind.C1_COMPILED, Kind.COMPILED, Kind.INLINED, Kind.JAVA
_FRAME_TYPES: dict[str, str] = {
    **dict.fromkeys(_JVM_KINDS, "jvm"),
    Kind.PYTHON: "cpython",
    Kind.NATIVE: "native",
    Kind.NATIVE_INLINED: "native",
    Kind.KERNEL: "kernel",
}


class _Dictionary:
    """The tables of a `ProfilesDictionary`, encoded. Each must start with an empty entry."""

    def __init__(self) -> None:
        self._tables = [Numbering({b"": 0}) for _ in range(7)]
        _, self._locations, self._functions, _, self._strings, self._attributes, self.stacks = (
            self._tables
        )

    def string(self, text: str) -> int:
        return self._strings[text.encode()]

    def attributes(self, field: int, values: dict[str, str | int]) -> bytes:
        """A field of attribute indices. Empty values are left out."""
        encoded = [number(1, self.string(k)) + _any_value(v) for k, v in values.items() if v]
        return nested(field, *(varint(self._attributes[each]) for each in encoded))

    def location(self, name: str, file: str, frame_type: str) -> int:
        in_file = number(3, self.string(file)) if file else b""
        function = self._functions[number(1, self.string(name)) + in_file]
        line = nested(3, number(1, function))
        return self._locations[line + self.attributes(4, {"profile.frame.type": frame_type})]

    def fields(self) -> list[bytes]:
        tables = enumerate(self._tables, 1)
        return [nested(field, entry) for field, table in tables for entry in table]


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    dictionary = _Dictionary()
    kind, unit = map(dictionary.string, value_type(profile))
    head = nested(1, number(1, kind), number(2, unit))
    if span_ns := profile.origin.span_ns:
        head += fixed64(3, max(span_ns[0], 0)) + number(4, span_ns[1] - span_ns[0])
    scope = nested(1, nested(1, b"jfrtool"))
    for process, samples in _samples(profile, view, dictionary).items():
        scope_profiles = nested(2, scope, nested(2, head, *samples))
        out.write(nested(1, _resource(process), scope_profiles))
    out.write(nested(2, *dictionary.fields()))


def _samples(profile: Profile, view: View, dictionary: _Dictionary) -> dict[Process, list[bytes]]:
    tree = CallTree(profile, view)
    frame_types = {printable(each.name): _FRAME_TYPES.get(each.kind, "") for each in profile.frames}
    files = source_files(profile.frames)
    locations = [b""] * len(tree.names)
    for label in tree.used_labels():
        name = tree.names[label]
        locations[label] = varint(
            dictionary.location(name, files.get(name, ""), frame_types.get(name, ""))
        )

    @cache
    def attributes(thread: Thread) -> bytes:
        return dictionary.attributes(2, {"thread.name": thread.name, "thread.id": thread.tid})

    samples = defaultdict(list)
    for path, weights in tree.paths_by_thread(locations):
        stack = number(1, dictionary.stacks[nested(1, b"".join(reversed(path)))])
        for thread, weight in weights:
            samples[thread.process].append(nested(2, stack, attributes(thread), number(4, weight)))
    return samples


def _resource(process: Process) -> bytes:
    values: dict[str, str | int] = {"service.name": process.name, "process.pid": process.pid}
    return nested(
        1, *(nested(1, nested(1, k.encode()), _any_value(v)) for k, v in values.items() if v)
    )


def _any_value(value: str | int) -> bytes:
    """As field 2, which it is in both kinds of attribute."""
    is_text = isinstance(value, str)
    return nested(
        2, nested(1, printable(str(value)).encode()) if is_text else number(3, int(value))
    )
