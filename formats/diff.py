"""Two profiles side by side, and which of their differences are more than sampling noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from operator import sub
from typing import NamedTuple

from jfrtool.formats.calltree import View, join_by_name
from jfrtool.formats.columns import column, numbers
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.profile import Profile
from jfrtool.formats.text import printable

NOISE_IN_STANDARD_ERRORS = 3

# Squared weights outgrow 64 bits, so a tree adds them up as fractions of their sum, in this base.
_WHOLE = 2**60


class Comparison(NamedTuple):
    before: Profile
    after: Profile
    scale: float  # multiply BEFORE's weights by it
    is_normalized: bool = True  # if not, the scale is 1, and weights are compared, not shares

    @classmethod
    def of(cls, before: Profile, after: Profile, normalize: bool = True) -> Comparison:
        if before.unit != after.unit:
            raise JfrtoolError(
                f"a profile in {before.unit} cannot be compared with one in {after.unit}"
            )
        return cls(before, after, after.total / before.total if normalize else 1.0, normalize)


class Amount(NamedTuple):
    """Some of a profile's events, and all of them."""

    weight: int
    squares: float  # the sum of each event's weight squared, which is the variance of `weight`
    whole_weight: int
    whole_squares: float
    whole_events: int

    @property
    def share(self) -> float:
        return self.weight / self.whole_weight

    def variance_about(self, share: float) -> float:
        others = max(self.whole_squares - self.squares, 0)
        return ((1 - share) ** 2 * self.squares + share**2 * others) / self.whole_weight**2


def standard_errors(before: Amount, after: Amount, is_normalized: bool) -> float:
    """The size of a change. Up to NOISE_IN_STANDARD_ERRORS, it is noise.

    Where all events weigh the same, this is the z-test of two proportions (or of two counts).
    """
    if is_normalized:
        change, n, m = after.share - before.share, before.whole_events, after.whole_events
        share = (n * before.share + m * after.share) / (n + m)
        u, v = before.variance_about(share), after.variance_about(share)
        # Separate and pooled estimates each run low when one side has far fewer events.
        variance = max(u + v, u * n / m + v * m / n)
    else:
        change, variance = after.weight - before.weight, before.squares + after.squares
    return abs(change) / math.sqrt(variance) if variance else 0


class Side:
    """One profile's columns in a `DiffTree`. Weights are not scaled."""

    def __init__(
        self, profile: Profile, add_up: Callable[[Iterable[int]], tuple[list[int], list[int]]]
    ) -> None:
        weights, counts = numbers(profile.cells.weights), numbers(profile.cells.counts)
        # A cell's events are taken to weigh the same.
        squares = [w * w / n if n else 0 for w, n in zip(weights, counts, strict=True)]
        self._whole = profile.total, math.fsum(squares), sum(counts)
        self._square_unit = self._whole[1] / _WHOLE
        self.selves, self.totals = add_up(weights)
        _, self._squares = add_up(round(each / self._square_unit) for each in squares)

    def amount(self, *rows: int) -> Amount:
        """Of the events under these rows, none of which may lie under another."""
        squares = sum(self._squares[row] for row in rows) * self._square_unit
        return Amount(sum(self.totals[row] for row in rows), squares, *self._whole)


class DiffTree:
    """A `CallTree` of the stacks of both profiles, with the weights of each."""

    def __init__(
        self, comparison: Comparison, view: View, display: Callable[[str], str] = printable
    ) -> None:
        profiles = comparison.before, comparison.after
        self._is_normalized = comparison.is_normalized
        self.names, tree, nodes = join_by_name(profiles, view, display)
        # A tree leaves out what weighs nothing. A base under each column keeps their rows in step.
        base_nodes = b"".join(nodes)
        base = column(weight > 0 for each in profiles for weight in numbers(each.cells.weights))
        rows = tree.preorder(base_nodes, base, False)
        self.depths, self.labels, base_selves, base_totals, self.sizes = map(numbers, rows)

        def side(profile: Profile, own_nodes: bytes) -> Side:
            def add_up(values: Iterable[int]) -> tuple[list[int], list[int]]:
                rows = tree.preorder(base_nodes + own_nodes, base + column(values), False)
                _, _, selves, totals, _ = map(numbers, rows)
                return [*map(sub, selves, base_selves)], [*map(sub, totals, base_totals)]

            return Side(profile, add_up)

        self.before, self.after = map(side, profiles, nodes)

    def is_noise(self, row: int) -> bool:
        """Whether the change in this row's total is."""
        before, after = self.before.amount(row), self.after.amount(row)
        return standard_errors(before, after, self._is_normalized) <= NOISE_IN_STANDARD_ERRORS
