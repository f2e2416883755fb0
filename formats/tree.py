"""The call tree as indented text, heaviest callee first."""

from typing import BinaryIO

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.profile import Profile

# Deeper rows state their depth, or a deep recursion would fill the output with spaces.
MAX_INDENT = 128


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    tree = CallTree(profile, view, heaviest_first=True)
    whole = profile.total
    view.check_width(max(tree.totals[1:]), whole)
    width = max(len(str(whole)), len("total"))
    out.write(f"{'total':>{width}}  total %  {'self':>{width}}  name\n".encode())
    rows = [
        row for row in range(1, len(tree.totals)) if tree.totals[row] >= view.least_weight(whole)
    ]
    if view.top is not None:
        # The sort is stable, so a node that is kept has its callers kept too.
        rows = sorted(sorted(rows, key=lambda row: -tree.totals[row])[: view.top])
    for row in rows:
        depth, total = tree.depths[row] - 1, tree.totals[row]
        indent = "  " * depth if depth <= MAX_INDENT else f"{'  ' * MAX_INDENT}[depth {depth}] "
        numbers = f"{total:{width}}  {total / whole:7.2%}  {tree.selves[row]:{width}}"
        out.write(f"{numbers}  {indent}{tree.names[tree.labels[row]]}\n".encode())
