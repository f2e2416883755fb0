"""The flame graph as a picture. It has no script, so it shows wherever an image does."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple
from unicodedata import east_asian_width

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.columns import numbers
from jfrtool.formats.flamegraph import captions
from jfrtool.formats.flamegraph.colours import KIND_COLOURS
from jfrtool.formats.flamegraph.markup import escaped
from jfrtool.formats.names import Kind
from jfrtool.formats.profile import Profile
from jfrtool.formats.text import printable
from jfrtool.formats.units import format_weight

WIDTH = 1200
_MARGIN = 10
_GRAPH_WIDTH = WIDTH - 2 * _MARGIN
_ROW = 17
_CHARACTER = 6.7  # the width of one, in the usual monospace fonts at 11 px
_THINNEST_PERCENT = 0.05  # about half a pixel
_STYLE = "text{font:11px monospace;fill:#1b1f27;pointer-events:none}g:hover>rect{stroke:#1b1f27}"
# A package, class or namespace. `sort.part.0`, `sort.cold` and `libc.so` have none.
_QUALIFIER = re.compile(r"[\w$]+(?:\.|::)(?!(?:[a-z_]+\.)?\d|cold$|so\b)")


class _Box(NamedTuple):
    name: str
    depth: int
    start: int  # the weight to its left
    weight: int


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    view.check_for_graph()
    drawn = view._replace(minwidth=max(view.minwidth, _THINNEST_PERCENT))
    tree = CallTree(profile, view, heaviest_first=True)
    boxes = list(_boxes(tree, drawn.least_weight(profile.total)))
    kinds = _kinds_by_name(profile)
    notes = profile.notes + (captions.view_notes(drawn) if len(boxes) < len(tree.totals) else [])
    about = " · ".join([captions.amount(profile), *captions.facts(profile)])
    columns = int(_GRAPH_WIDTH / _CHARACTER)
    lines = [line for text in (about, *notes) for line in textwrap.wrap(printable(text), columns)]

    top = (len(lines) + 3) * _ROW
    deepest = max(box.depth for box in boxes)
    height = top + (deepest + 1) * _ROW + _MARGIN
    title = escaped(captions.title(profile, view))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}">',
        # At each frame's title, Chromium searches for this one. Without it, loading is quadratic.
        f"<title>{title}</title>",
        f"<style>{_STYLE}</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_MARGIN}" y="21" style="font:bold 15px sans-serif">{title}</text>',
        *(_text(_MARGIN, (at + 1.5) * _ROW, line) for at, line in enumerate(lines)),
        *_legend({kinds[box.name] for box in boxes[1:]}, top - 1.5 * _ROW),
    ]
    for box in boxes:
        y = top + _ROW * (box.depth if view.inverted else deepest - box.depth)
        parts.append(_frame(box, y, kinds[box.name] if box.depth else Kind.MARKER, profile))
    out.write("\n".join([*parts, "</svg>\n"]).encode())


def _boxes(tree: CallTree, least_weight: float) -> Iterator[_Box]:
    next_start = {0: 0}  # by depth
    row = 0
    while row < len(tree.totals):
        depth, weight = tree.depths[row], tree.totals[row]
        start = next_start[depth + 1] = next_start[depth]
        next_start[depth] += weight
        if weight < least_weight:
            row += tree.sizes[row]
        else:
            yield _Box(tree.names[tree.labels[row]] if row else "all", depth, start, weight)
            row += 1


def _kinds_by_name(profile: Profile) -> defaultdict[str, Kind]:
    """For each name, the kind that has the most weight. Threads and processes are markers."""
    parents, labels = numbers(profile.parents), numbers(profile.labels)
    totals = [0] * len(parents)
    cells = profile.cells
    for node, weight in zip(numbers(cells.nodes), numbers(cells.weights), strict=True):
        totals[node] += weight
    by_label: Counter[int] = Counter()
    for node in range(len(parents) - 1, 0, -1):
        totals[parents[node]] += totals[node]
        by_label[labels[node]] += totals[node]
    heaviest_last = (profile.frames[label] for label, _ in reversed(by_label.most_common()))
    return defaultdict(lambda: Kind.MARKER, {printable(f.name): f.kind for f in heaviest_last})


def _legend(kinds: set[Kind], y: float) -> Iterator[str]:
    x: float = _MARGIN
    for kind, colour in KIND_COLOURS.items():
        if kind in kinds:
            yield f'<rect x="{x:.1f}" y="{y + 3}" width="10" height="10" fill="{colour.fill()}"/>'
            yield _text(x + 14, y, colour.legend)
            x += len(colour.legend) * _CHARACTER + 28


def _frame(box: _Box, y: int, kind: Kind, profile: Profile) -> str:
    x = _MARGIN + box.start / profile.total * _GRAPH_WIDTH
    width = box.weight / profile.total * _GRAPH_WIDTH
    amount = f"{format_weight(box.weight, profile.unit)}, {box.weight / profile.total:.2%}"
    label = _fitted(box.name, int((width - 6) / _CHARACTER))
    return (
        f"<g><title>{escaped(f'{box.name} ({amount})')}</title>"
        f'<rect x="{x:.2f}" y="{y}" width="{width - min(width / 4, 1):.2f}" height="{_ROW - 1}" '
        f'fill="{KIND_COLOURS[kind].fill(box.name)}"/>{label and _text(x + 3, y, label)}</g>'
    )


def _text(x: float, row_top: float, text: str) -> str:
    return f'<text x="{x:.1f}" y="{row_top + 12:g}">{escaped(text)}</text>'


def _fitted(name: str, columns: int) -> str:
    """Drops qualifiers from the front of a name that is too long, and then cuts it short."""
    if columns < 3:
        return ""
    while _columns(name[: columns + 1]) > columns and (qualifier := _QUALIFIER.match(name)):
        name = name[qualifier.end() :]
    cut = name[: columns + 1]
    while _columns(cut) > columns:
        cut = cut[:-2] + "…"
    return cut


def _columns(text: str) -> int:
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)
