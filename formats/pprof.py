"""pprof's format: a gzipped `perftools.profiles.Profile` message."""

from __future__ import annotations

import gzip
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.names import source_files
from jfrtool.formats.profile import Numbering, Profile, Thread
from jfrtool.formats.protobuf import nested, number, varint
from jfrtool.formats.text import printable

# The fields of Profile. Those of the small messages in it are named where they are written.
_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = range(1, 7)
_TIME_NS, _DURATION_NS, _COMMENT = 9, 10, 13


def value_type(profile: Profile) -> tuple[str, str]:
    """What the weights are, and their unit."""
    is_count = profile.unit in ("samples", "events")
    return printable(profile.name), "count" if is_count else profile.unit


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    # With no name and no time in its header, the same profile gives the same bytes.
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=out, mtime=0) as packed:
        packed.writelines(_fields(profile, view))


def _fields(profile: Profile, view: View) -> Iterator[bytes]:
    strings = Numbering({"": 0})
    kind, unit = value_type(profile)
    yield nested(_SAMPLE_TYPE, number(1, strings[kind]), number(2, strings[unit]))
    if span_ns := profile.origin.span_ns:
        yield number(_TIME_NS, span_ns[0]) + number(_DURATION_NS, span_ns[1] - span_ns[0])
    for comment in filter(None, (view.title, *profile.notes)):
        yield number(_COMMENT, strings[printable(comment)])

    @cache
    def labels(thread: Thread) -> bytes:
        texts = {"thread": thread.name, "process": thread.process.name}
        ids = {"tid": thread.tid, "pid": thread.process.pid}
        # Ids are text too, since pprof takes numbers for amounts. A label is a key and a text.
        return b"".join(
            nested(3, number(1, strings[key]), number(2, strings[printable(str(value))]))
            for key, value in (texts | ids).items()
            if value
        )

    tree = CallTree(profile, view)
    used = tree.used_labels()
    for path, weights in tree.paths_by_thread([varint(n + 1) for n in range(len(tree.names))]):
        locations = nested(1, b"".join(reversed(path)))
        yield b"".join(
            nested(_SAMPLE, locations, number(2, weight), labels(thread))
            for thread, weight in weights
        )

    # One mapping that has its functions keeps pprof from looking for a binary.
    mapping_id = 1
    yield nested(_MAPPING, number(1, mapping_id), number(7, True))
    files = source_files(profile.frames)
    for label in used:
        own_id = number(1, label + 1)  # of the location and of its function, which its line names
        yield nested(_LOCATION, own_id, number(2, mapping_id), nested(4, own_id))
        # With no system name, pprof leaves the name as it is.
        name = tree.names[label]
        in_file = number(4, strings[files[name]]) if name in files else b""
        yield nested(_FUNCTION, own_id, number(2, strings[name]), in_file)
    yield b"".join(nested(_STRING, text.encode()) for text in strings)
