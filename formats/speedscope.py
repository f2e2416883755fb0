"""speedscope's format: JSON with one sampled profile, in which each stack occurs once."""

from __future__ import annotations

import json
from typing import BinaryIO

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.names import source_files
from jfrtool.formats.profile import Profile
from jfrtool.formats.text import printable
from jfrtool.formats.units import listed

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    tree = CallTree(profile, view)
    indexes = {label: b"%d" % index for index, label in enumerate(tree.used_labels())}
    name = printable(view.title or f"{listed(profile.origin.inputs, most=3)}: {profile.name}")
    files = source_files(profile.frames)
    frames = [
        {"name": each, "file": files[each]} if each in files else {"name": each}
        for each in map(tree.names.__getitem__, indexes)
    ]
    file = {
        "$schema": _SCHEMA,
        "exporter": "jfrtool",
        "name": name,
        "shared": {"frames": frames},
    }
    # Stacks are most of the file, so they are written one by one, and never held all at once.
    out.write(b'{%b,"profiles":[{"samples":[' % _members(file))
    weights: list[int] = []
    for path, weight in tree.paths([indexes.get(label, b"") for label in range(len(tree.names))]):
        out.write(b"%b\n[%b]" % (b"," if weights else b"", b",".join(path)))
        weights.append(weight)
    sampled = {
        "type": "sampled",
        "name": name,
        "unit": profile.unit if profile.unit in ("bytes", "nanoseconds") else "none",
        "startValue": 0,
        "endValue": sum(weights),
        "weights": weights,
    }
    out.write(b"],\n%b}]}\n" % _members(sampled))


def _members(members: object) -> bytes:
    """A JSON object without its braces."""
    return json.dumps(members, separators=(",", ":")).encode()[1:-1]
