"""A comparison as collapsed stacks with two weights, which is what `flamegraph.pl` colours."""

from itertools import accumulate, pairwise
from typing import BinaryIO

from jfrtool.formats.calltree import View
from jfrtool.formats.diff import Comparison, DiffTree
from jfrtool.formats.text import printable


def write(comparison: Comparison, view: View, out: BinaryIO) -> None:
    tree = DiffTree(comparison, view, display=lambda name: printable(name).replace(";", ":"))
    before, after = _scaled(tree.before.selves, comparison), tree.after.selves
    view.check_width(max(max(before), max(after)), comparison.after.total)
    least = view.least_weight(comparison.after.total)
    # A stack stays even if it is scaled to nothing, so that all that vanished is seen.
    rows = [
        row
        for row, weight in enumerate(tree.before.selves)
        if (weight or after[row]) and max(before[row], after[row]) >= least
    ]
    kept = {*sorted(rows, key=lambda row: -max(before[row], after[row]))[: view.top]}

    names = [name.encode() for name in tree.names]
    path: list[bytes] = []
    for row in range(1, len(tree.depths)):
        path[tree.depths[row] - 1 :] = [names[tree.labels[row]]]
        if row in kept:
            out.write(b"%b %d %d\n" % (b";".join(path), before[row], after[row]))


def _scaled(weights: list[int], comparison: Comparison) -> list[int]:
    """Whole numbers with the right sum under every frame.

    Rounded one by one, the many stacks of a single sample would all err the same way.
    """
    if not comparison.is_normalized:
        return weights
    old, new = comparison.before.total, comparison.after.total
    edges = [(2 * each * new + old) // (2 * old) for each in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(edges)]
