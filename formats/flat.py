"""A table of functions, with the weight in each (self) and under each (total)."""

from typing import BinaryIO, NamedTuple

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.profile import Profile


class Function(NamedTuple):
    name: str
    self: int
    total: int


def functions(profile: Profile, view: View) -> list[Function]:
    """Sorted by self. A recursive function counts once in each stack."""
    tree = CallTree(profile, view._replace(reverse=False))
    selves, totals, counted_until = ([0] * len(tree.names) for _ in range(3))
    rows = zip(tree.labels[1:], tree.selves[1:], tree.totals[1:], tree.sizes[1:], strict=True)
    for row, (label, self, total, size) in enumerate(rows):
        selves[label] += self
        if row >= counted_until[label]:
            totals[label] += total
            counted_until[label] = row + size
    view.check_width(max(totals), profile.total)
    least = max(view.least_weight(profile.total), 1)
    found = [each for each in map(Function, tree.names, selves, totals) if each.total >= least]
    return sorted(found, key=lambda each: (-each.self, -each.total))[: view.top]


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    rows, whole = functions(profile, view), profile.total
    width = max(len(str(whole)), len("total"))
    out.write(f"{'self':>{width}}   self %  {'total':>{width}}  total %  name\n".encode())
    for name, self, total in rows:
        numbers = f"{self:{width}}  {self / whole:7.2%}  {total:{width}}  {total / whole:7.2%}"
        out.write(f"{numbers}  {name}\n".encode())
