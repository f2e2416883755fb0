"""A profile shaped for showing: one tree of names, in depth-first order."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column, numbers
from jfrtool.formats.errors import NothingSelected, UsageError
from jfrtool.formats.profile import Profile, Thread
from jfrtool.formats.text import printable

_Label = TypeVar("_Label")


class View(NamedTuple):
    """The shaping options that apply after a profile is read."""

    threads: bool = False
    processes: bool = False
    reverse: bool = False
    inverted: bool = False
    minwidth: float = 0  # percent
    title: str | None = None
    top: int | None = None
    opens_at: str = "flame"  # or "tree" or "flat": what the page shows first

    def roots(self, thread: Thread) -> list[str]:
        return [str(thread.process)] * self.processes + [str(thread)] * self.threads

    def least_weight(self, total: int) -> float:
        return total * self.minwidth / 100

    def check_for_graph(self) -> None:
        if self.top is not None:
            raise UsageError("--top does not apply to a flame graph; --minwidth hides small frames")

    def check_width(self, widest: float, total: int) -> None:
        if not widest >= self.least_weight(total):
            raise NothingSelected(
                f"nothing is as large as --minwidth; the largest is {widest / total:.2%}"
            )


def join_by_name(
    profiles: Sequence[Profile], view: View, display: Callable[[str], str]
) -> tuple[list[str], _decoder.Tree, list[bytes]]:
    """Sorted names, one tree that they label, and the node of each cell of each profile."""
    frames = [[display(frame.name) for frame in each.frames] for each in profiles]
    roots = [[[*map(display, view.roots(thread))] for thread in each.threads] for each in profiles]
    names = sorted(set().union(*frames, *chain(*roots)))
    label_of = {name: label for label, name in enumerate(names)}.__getitem__

    tree = _decoder.Tree()
    nodes = [
        tree.graft(
            profile.parents,
            profile.labels,
            column(map(label_of, frame_names)),
            profile.cells.nodes,
            profile.cells.threads,
            column(tree.add_path(column(map(label_of, path))) for path in root_names),
            view.reverse,
        )
        for profile, frame_names, root_names in zip(profiles, frames, roots, strict=True)
    ]
    return names, tree, nodes


class CallTree:
    """Columns with a row for each node. Row 0 is the root, and a subtree is `sizes[row]` rows."""

    def __init__(
        self,
        profile: Profile,
        view: View,
        heaviest_first: bool = False,
        display: Callable[[str], str] = printable,
    ) -> None:
        self.names, self._tree, (self._nodes,) = join_by_name([profile], view, display)
        rows = self._tree.preorder(self._nodes, profile.cells.weights, heaviest_first)
        self.depths, self.labels, self.selves, self.totals, self.sizes = map(numbers, rows)
        self._profile = profile
        self._view = view

    def paths(self, labels: Sequence[_Label]) -> Iterator[tuple[list[_Label], int]]:
        """Each stack that the view keeps, root first, with its weight. The list is reused."""
        return ((path, self.selves[row]) for path, row in self._kept(labels))

    def paths_by_thread(
        self, labels: Sequence[_Label]
    ) -> Iterator[tuple[list[_Label], list[tuple[Thread, int]]]]:
        """Likewise, with each thread's weight. Not for a tree that is heaviest first."""
        cells, threads = self._profile.cells, self._profile.threads
        weights: defaultdict[int, Counter[int]] = defaultdict(Counter)
        columns = map(numbers, (self._nodes, cells.threads, cells.weights))
        for node, thread, weight in zip(*columns, strict=True):
            if weight:
                weights[node][thread] += weight
        # Weighed by their own numbers, the nodes tell which row each is in.
        node_of_row = numbers(self._tree.preorder(column(weights), column(weights), False)[2])
        for path, row in self._kept(labels):
            yield path, sorted((threads[n], w) for n, w in weights[node_of_row[row]].items())

    def used_labels(self) -> list[int]:
        """Those in the stacks that the view keeps."""
        if self._view.top is None and not self._view.minwidth:
            return sorted({*self.labels[1:]})
        return sorted({label for path, _ in self._kept(range(len(self.names))) for label in path})

    def _kept(self, labels: Sequence[_Label]) -> Iterator[tuple[list[_Label], int]]:
        """Each stack that the view keeps, with its row."""
        path: list[_Label] = []
        rows = zip(self.depths[1:], self.labels[1:], self.kept_selves()[1:], strict=True)
        for row, (depth, label, weight) in enumerate(rows, 1):
            del path[depth - 1 :]
            path.append(labels[label])
            if weight:
                yield path, row

    def kept_selves(self) -> memoryview:
        """With 0 for the stacks that the view leaves out."""
        if not self._view.minwidth and self._view.top is None:
            return self.selves
        self._view.check_width(max(self.selves), self.totals[0])
        least = self._view.least_weight(self.totals[0])
        wide_enough = (row for row, weight in enumerate(self.selves) if weight and weight >= least)
        kept = set(sorted(wide_enough, key=lambda row: -self.selves[row])[: self._view.top])
        return numbers(column(weight * (row in kept) for row, weight in enumerate(self.selves)))
