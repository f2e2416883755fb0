"""Profiles as the page's script reads them: `payload.js` is the other half.

Nothing here is done per node or per cell in Python. The browser builds the trees.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import captions
from jfrtool.formats.flamegraph.colours import KIND_COLOURS
from jfrtool.formats.flamegraph.planes import split
from jfrtool.formats.names import Frame, source_files
from jfrtool.formats.profile import (
    MAX_GC_PAUSES,
    ONE_BUCKET,
    Cells,
    Profile,
    ProfileBuilder,
    Thread,
)
from jfrtool.formats.text import printable

_CALL_TEXTS = ("method", "thread", "outcome")


class _Stacks(NamedTuple):
    """What the cells of a profile refer to."""

    frames: list[Frame]
    threads: list[Thread]
    parents: bytes
    labels: bytes


def describe(profiles: Sequence[Profile], view: View) -> dict[str, Any]:
    """All that the page needs, ready for `document.assemble`."""
    view.check_for_graph()
    stacks, cells = _on_one_tree(profiles)
    names = [frame.name for frame in stacks.frames]
    kind_numbers = {kind: number for number, kind in enumerate(KIND_COLOURS)}
    return {
        "view": view._asdict(),
        "kinds": [{"name": kind, **each._asdict()} for kind, each in KIND_COLOURS.items()],
        "frameNames": names if "".join(names).isprintable() else [*map(printable, names)],
        "frameKinds": [kind_numbers[frame.kind] for frame in stacks.frames],
        "calls": [
            {"start": start, "ns": ns, **dict(zip(_CALL_TEXTS, map(printable, texts), strict=True))}
            for start, ns, *texts in profiles[0].origin.calls
        ],
        "sourceFiles": [*source_files(stacks.frames).items()],
        "threads": [[printable(f"{t}"), printable(f"{t.process}")] for t in stacks.threads],
        "parentDistances": split(stacks.parents, as_distance=True),
        "labels": split(stacks.labels, repeats=True),
        "profiles": [_describe_profile(*pair, view) for pair in zip(profiles, cells, strict=True)],
    }


def _on_one_tree(profiles: Sequence[Profile]) -> tuple[_Stacks, list[Cells]]:
    """Profiles that were read together share a tree already."""
    first, *rest = (_Stacks(p.frames, p.threads, p.parents, p.labels) for p in profiles)
    if all(each == first for each in rest):
        return first, [profile.cells for profile in profiles]
    shared = ProfileBuilder()
    cells = []
    for profile in profiles:
        nodes, threads = shared.adopt(profile, profile.cells.nodes, profile.cells.threads)
        cells.append(profile.cells._replace(nodes=nodes, threads=threads))
    return _Stacks([*shared.frames], [*shared.threads], *shared.tree.columns()), cells


def _describe_profile(profile: Profile, cells: Cells, view: View) -> dict[str, Any]:
    return {
        "name": printable(profile.name),
        "unit": profile.unit,
        "facts": [*map(printable, captions.facts(profile))],
        "notes": [*map(printable, profile.notes), *captions.view_notes(view)],
        "clock": _clock(profile),
        "cells": {name: split(column) for name, column in cells._asdict().items()},
    }


def _clock(profile: Profile) -> dict[str, Any] | None:
    origin = profile.origin
    if profile.bucket_shift == ONE_BUCKET or not origin.span_ns:
        return None
    return {
        "bucketShift": profile.bucket_shift,
        "span": origin.span_ns,
        "pauses": origin.gc_pauses,
        "hasAllPauses": len(origin.gc_pauses) < MAX_GC_PAUSES,
    }
