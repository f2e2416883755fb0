"""Two profiles side by side, and which of their differences are more than sampling noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from copy import copy
from operator import sub
from typing import NamedTuple

from jfrtool.formats.calltree import View, join_by_name
from jfrtool.formats.columns import column, numbers
from jfrtool.formats.errors import JfrtoolError, NothingSelected
from jfrtool.formats.profile import Process, Profile, Thread
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profile
from jfrtool.formats.text import printable
from jfrtool.formats.units import listed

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
                f"BEFORE is in {before.unit} and AFTER in {after.unit}; name a profile that both "
                "have, or compare numbers of events with --count"
            )
        scale = after.total / before.total if normalize else 1.0
        return cls(_without_ids(before), _without_ids(after), scale, normalize)


def _without_ids(profile: Profile) -> Profile:
    """Threads and processes have other ids in each run, so they are matched by name."""

    def process(own: Process) -> Process:
        """One that is known only by its file would never match the other side's."""
        is_only_file = not own.pid and profile.origin.inputs == (own.name,)
        return Process("process" if is_only_file else own.name)

    named = copy(profile)
    named.threads = [Thread(each.name, 0, process(each.process)) for each in profile.threads]
    return named


def compare(before: Recording, after: Recording, request: Request, normalize: bool) -> Comparison:
    """With no profile named, the first that both have. Collapsed stacks go with any."""
    if before.chunks and after.chunks and not (request.name or request.event):
        common = [name for name in before.profile_names if name in after.profile_names]
        if not common and before.profile_names and after.profile_names:
            held = (f"{each.name} has {listed(each.profile_names)}" for each in (before, after))
            raise NothingSelected(f"there is no profile to compare: {', and '.join(held)}")
        request = request._replace(name=next(iter(common), None))
    old, new = (make_profile(each, request) for each in (before, after))
    if request.event and old.name != new.name:
        raise JfrtoolError(f"--event matches {old.name} in BEFORE, but {new.name} in AFTER")
    return Comparison.of(old, new, normalize)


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
