"""Profiles as the page's script reads them: `payload.js` is the other half.

Nothing here is done per node or per cell in Python. The browser builds the trees.
"""

import binascii
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jfrtool.formats import _decoder
from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import captions
from jfrtool.formats.flamegraph.colours import KIND_COLOURS
from jfrtool.formats.names import Frame
from jfrtool.formats.profile import (
    MAX_GC_PAUSES,
    ONE_BUCKET,
    Cells,
    Profile,
    ProfileBuilder,
    Thread,
)
from jfrtool.formats.text import printable

_BYTES_WORTH_THREADS = 2**20


class _Stacks(NamedTuple):
    """What the cells of a profile refer to."""

    frames: list[Frame]
    threads: list[Thread]
    parents: bytes
    labels: bytes


def describe(profiles: Sequence[Profile], view: View) -> dict[str, Any]:
    """All that the page needs, ready for JSON."""
    stacks, cells = _on_one_tree(profiles)
    names = [frame.name for frame in stacks.frames]
    kind_numbers = {kind: number for number, kind in enumerate(KIND_COLOURS)}
    data: dict[str, Any] = {
        "view": view._asdict(),
        "kinds": [{"name": kind, **each._asdict()} for kind, each in KIND_COLOURS.items()],
        "frameNames": names if "".join(names).isprintable() else [*map(printable, names)],
        "frameKinds": [kind_numbers[frame.kind] for frame in stacks.frames],
        "threads": [[printable(f"{t}"), printable(f"{t.process}")] for t in stacks.threads],
        "parentDistances": _planes(stacks.parents, as_distance=True),
        "labels": _planes(stacks.labels),
        "profiles": [_describe_profile(*pair, view) for pair in zip(profiles, cells, strict=True)],
    }
    cell_columns = [column for each in data["profiles"] for column in each["cells"].values()]
    _pack([data["parentDistances"], data["labels"], *cell_columns])
    return data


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
        "cells": {name: _planes(column) for name, column in cells._asdict().items()},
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


def _planes(column: bytes, as_distance: bool = False) -> dict[str, Any]:
    """The first byte of every number, then the second, and so on.

    Most planes are one byte repeated, and the rest deflate to a quarter of the size of varints.
    """
    planes = _decoder.byte_planes(column, as_distance)
    return {"length": len(column) // 8, "planes": [*planes]}


def _pack(columns: list[dict[str, Any]]) -> None:
    """Deflates their planes in place. Of a large profile that takes longer than all else here."""
    planes = [plane for column in columns for plane in column["planes"]]
    packed: Iterator[int | str]
    if sum(map(len, planes)) < _BYTES_WORTH_THREADS:
        packed = map(_packed, planes)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(4) as pool:
            packed = pool.map(_packed, planes)
    for column in columns:
        column["planes"] = [next(packed) for _ in column["planes"]]


def _packed(plane: bytes) -> int | str:
    if len(plane) <= 1:
        return sum(plane)
    return binascii.b2a_base64(zlib.compress(plane, 1), newline=False).decode()
