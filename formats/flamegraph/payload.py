"""Profiles as the page's script reads them: `payload.js` is the other half.

Nothing here is done per node or per cell in Python. The browser builds the trees.
"""

import binascii
import zlib
from collections.abc import Sequence
from typing import Any

from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import captions
from jfrtool.formats.flamegraph.colours import KIND_COLOURS
from jfrtool.formats.profile import ONE_BUCKET, Profile, ProfileBuilder
from jfrtool.formats.text import printable

# Where the bytes of a native int64 lie, the least significant first.
_BYTE_OFFSETS = memoryview(bytes(range(8))).cast("q")[0].to_bytes(8, "little")


def describe(profiles: Sequence[Profile], view: View) -> dict[str, Any]:
    """All that the page needs, ready for JSON."""
    profiles = _on_one_tree(profiles)
    first = profiles[0]
    names = [frame.name for frame in first.frames]
    kind_numbers = {kind: number for number, kind in enumerate(KIND_COLOURS)}
    return {
        "view": view._asdict(),
        "kinds": [{"name": kind, **each._asdict()} for kind, each in KIND_COLOURS.items()],
        "frameNames": names if "".join(names).isprintable() else [*map(printable, names)],
        "frameKinds": [kind_numbers[frame.kind] for frame in first.frames],
        "threads": [[printable(str(each)), printable(str(each.process))] for each in first.threads],
        "parents": _planes(first.parents),
        "labels": _planes(first.labels),
        "profiles": [_describe_profile(each, view) for each in profiles],
    }


def _on_one_tree(profiles: Sequence[Profile]) -> Sequence[Profile]:
    trees = [(each.parents, each.labels, each.frames, each.threads) for each in profiles]
    if all(tree == trees[0] for tree in trees):
        return profiles
    shared = ProfileBuilder()
    builders = [shared.sibling(keeps_time=True) for _ in profiles]
    pairs = list(zip(profiles, builders, strict=True))
    for profile, builder in pairs:
        builder.add_profile(profile)
    return [Profile(each.name, each.unit, each.origin, builder) for each, builder in pairs]


def _describe_profile(profile: Profile, view: View) -> dict[str, Any]:
    return {
        "name": printable(profile.name),
        "unit": profile.unit,
        "facts": [*map(printable, captions.facts(profile))],
        "notes": [*map(printable, profile.notes), *captions.view_notes(view)],
        "clock": _clock(profile),
        "cells": {name: _planes(column) for name, column in profile.cells._asdict().items()},
    }


def _clock(profile: Profile) -> dict[str, Any] | None:
    origin = profile.origin
    if profile.bucket_shift == ONE_BUCKET or not origin.span_ns:
        return None
    return {"bucketShift": profile.bucket_shift, "span": origin.span_ns, "pauses": origin.gc_pauses}


def _planes(column: bytes) -> dict[str, Any]:
    """The first byte of every number, then the second, and so on.

    Most planes are one byte repeated, and the rest deflate to a quarter of the size of varints.
    """
    planes: list[int | str] = []
    for offset in _BYTE_OFFSETS:
        plane = column[offset::8]
        if plane == plane[:1] * len(plane):
            planes.append(plane[0] if plane else 0)
        else:
            planes.append(binascii.b2a_base64(zlib.compress(plane, 1), newline=False).decode())
    return {"length": len(column) // 8, "planes": planes}
