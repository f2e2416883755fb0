"""A comparison by function: the table, and the verdict of `--fail-over`."""

from __future__ import annotations

from statistics import NormalDist
from typing import BinaryIO, NamedTuple

from jfrtool.formats.calltree import View
from jfrtool.formats.diff import NOISE_IN_STANDARD_ERRORS, Comparison, DiffTree, standard_errors


class Change(NamedTuple):
    """One function's. Points are hundredths of BEFORE's total, as scaled."""

    name: str
    before: float  # scaled
    after: int
    points: float
    self_points: float
    standard_errors: float

    @property
    def is_noise(self) -> bool:
        return self.standard_errors <= NOISE_IN_STANDARD_ERRORS

    @property
    def marks(self) -> list[str]:
        holds = {"gone": not self.after, "new": not self.before, "noise": self.is_noise}
        return [mark for mark in holds if holds[mark]]


def changes(comparison: Comparison, view: View) -> list[Change]:
    """Of each function's total, in which a recursive one counts once. The largest come first."""
    tree = DiffTree(comparison, view._replace(reverse=False))
    outermost: dict[int, list[int]] = {}
    selves = [[0, 0] for _ in tree.names]
    for row in range(1, len(tree.labels)):
        label = tree.labels[row]
        rows = outermost.setdefault(label, [row])
        if row >= rows[-1] + tree.sizes[rows[-1]]:
            rows.append(row)
        selves[label][0] += tree.before.selves[row]
        selves[label][1] += tree.after.selves[row]

    old = comparison.before.total
    new = comparison.after.total if comparison.is_normalized else old

    def points(before: int, after: int) -> float:
        return 100 * (after * old - before * new) / (old * new)  # exact, to compare with a limit

    found = []
    for label, rows in outermost.items():
        before, after = tree.before.amount(*rows), tree.after.amount(*rows)
        found.append(
            Change(
                tree.names[label],
                before.weight * comparison.scale,
                after.weight,
                points(before.weight, after.weight),
                points(*selves[label]),
                standard_errors(before, after, comparison.is_normalized),
            )
        )
    return sorted(found, key=lambda c: (c.is_noise, -abs(c.points), -abs(c.self_points), c.name))


class Verdict(NamedTuple):
    regressions: list[Change]
    doubts: list[Change]  # that grew by more than the limit, but may be noise


def judge(comparison: Comparison, limit_points: float) -> Verdict:
    """A regression grew by more than the limit and beyond noise, even after an allowance."""
    found = changes(comparison, View())
    least = limit_points / 100 * comparison.before.total * comparison.scale
    most = comparison.after.total - least
    # Functions with the same weights are nearly always one chain of calls.
    could_fail = {(c.before, c.after) for c in found if c.after > least and c.before < most}
    allowance = _allowance(len(could_fail))

    verdict = Verdict([], [])
    # First comes the function that got slower itself, not its callers.
    for each in sorted(found, key=lambda each: (-each.self_points, -each.points)):
        if each.points > limit_points:
            errors = each.standard_errors - allowance
            is_sure = (
                errors > NOISE_IN_STANDARD_ERRORS
                and each.points * (errors / each.standard_errors) > limit_points
            )
            (verdict.regressions if is_sure else verdict.doubts).append(each)
    return verdict


def _allowance(functions: int) -> float:
    """The standard errors that chance adds to the largest of so many changes (by Bonferroni)."""
    normal = NormalDist()
    chance_for_one = 2 * normal.cdf(-NOISE_IN_STANDARD_ERRORS)
    bar = -normal.inv_cdf(chance_for_one / max(functions, 2))
    return bar - NOISE_IN_STANDARD_ERRORS


def write(comparison: Comparison, view: View, out: BinaryIO) -> None:
    least = view.least_weight(comparison.after.total)
    found = changes(comparison, view)
    view.check_width(max(max(each.before, each.after) for each in found), comparison.after.total)
    shown = [each for each in found if max(each.before, each.after) >= least]
    largest = max(round(comparison.before.total * comparison.scale), comparison.after.total)
    width = max(len(str(largest)), len("before"))

    def write_row(
        before: object, after: object, total: str, own: str, marks: str, name: str
    ) -> None:
        numbers = f"{before:>{width}}  {after:>{width}}  {total:>9}  {own:>8}"
        out.write(f"{numbers}  {marks:10}  {name}\n".encode())

    write_row("before", "after", "total +/-", "self +/-", "", "name")
    for each in shown[: view.top]:
        points = f"{each.points:+z.2f}%", f"{each.self_points:+z.2f}%"
        write_row(round(each.before), each.after, *points, " ".join(each.marks), each.name)
