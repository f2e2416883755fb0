"""Collapsed stacks: a line each, root first, joined by `;`, and then the weight."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from jfrtool.formats import _decoder
from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.columns import column, zeros
from jfrtool.formats.errors import Unreadable
from jfrtool.formats.filters import Filters
from jfrtool.formats.inputs import Input
from jfrtool.formats.names import NO_STACK, Naming
from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.profile import (
    ONE_BUCKET,
    UNKNOWN_THREAD,
    Process,
    Profile,
    ProfileBuilder,
    Thread,
)
from jfrtool.formats.text import printable
from jfrtool.formats.units import counted

# Room for 65,536 frames of 256 characters.
MAX_LINE_CHARACTERS = 2**24

_WEIGHT = re.compile(r"([0-9]{1,18})(?:\.([0-9]*))?")


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    tree = CallTree(profile, view, display=lambda name: printable(name).replace(";", ":"))
    names = [name.encode() for name in tree.names]
    _decoder.write_paths(tree.depths, tree.labels, tree.kept_selves(), names, out.write)


def check(file: Input) -> None:
    """Raises unless the file begins as collapsed stacks do."""
    first = next(_lines(file), None)
    if first is None:
        raise Unreadable(file.name, "holds nothing but blank lines and comments")
    if not _split(first[2]):
        raise Unreadable(file.name, "is not a JFR recording, nor collapsed stacks")


def read(
    file: Input, builder: ProfileBuilder, filters: Filters, naming: Naming, observer: Observer
) -> list[str]:
    """Add the file's stacks to the builder, and give remarks on them."""
    labels: dict[str, int] = {}
    marks: dict[str, int] = {}
    weights: dict[int, int] = {}
    rounded = 0
    has_one_weight = False
    for number, offset, line in _lines(file):
        parts = _split(line)
        if not parts:
            cause = f"line {number} does not end in a weight"
            observer.damaged(Damage(file.name, offset, None, cause))
            continue
        texts, whole, fraction = parts
        has_one_weight = has_one_weight or not _split(texts[-1])
        for text in sorted({*texts}.difference(labels)):
            frame = naming.from_text(text)
            labels[text], marks[text] = builder.frames[frame], filters.marks(frame.name, text)
        if filters.has_frames and not filters.keeps_stack(map(marks.__getitem__, texts)):
            continue
        node = builder.tree.add_path(column(map(labels.__getitem__, texts)))
        weights[node] = weights.get(node, 0) + int(whole) + (fraction >= "5")
        rounded += bool(fraction.strip("0"))

    thread = builder.threads[Thread(UNKNOWN_THREAD, 0, Process(file.base_name))]
    builder.tally.widen_to(ONE_BUCKET)
    threads = column([thread] * len(weights))
    weighed = column(weights.values())
    builder.tally.add(column(weights), threads, zeros(len(weights)), weighed, weighed)
    remarks = [f"rounded {counted(rounded, 'fractional weight')}"] if rounded else []
    if weights and not has_one_weight:
        remarks.append("every line ends in two numbers, as in a diff; the last is its weight")
    return [f"{file.name}: {remark}" for remark in remarks]


def _split(line: str) -> tuple[list[str], str, str] | None:
    *stack, last = line.rsplit(None, 1) or [""]
    weight = _WEIGHT.fullmatch(last)
    if not weight or not (stack or line[0].isspace()):
        return None
    texts = [*filter(None, stack[0].strip().split(";"))] if stack else []
    return texts or [NO_STACK.name], weight[1], weight[2] or ""


def _lines(file: Input) -> Iterator[tuple[int, int, str]]:
    """The number, offset in characters and text of each line that is not blank or a comment."""
    import json

    encoding = json.detect_encoding(file.read(0, 4))
    offset = 0
    with io.TextIOWrapper(file.open(), encoding, newline="") as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise Unreadable(
                        file.name,
                        f"is not a JFR recording, and line {number} passes the limit "
                        f"of {MAX_LINE_CHARACTERS:,} characters for collapsed stacks",
                    )
                # Joining two files leaves the second one's byte order mark at the start of a line.
                content = line.removeprefix("\ufeff")
                if content.strip() and not content.startswith("# "):
                    yield number, offset, content
                offset += len(line)
        except UnicodeError as error:
            raise Unreadable(
                file.name, "is not a JFR recording, nor text in UTF-8 or UTF-16"
            ) from error
