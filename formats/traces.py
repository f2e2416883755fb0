"""Whole stacks, heaviest first, each with its leaf on top as in a thread dump."""

from typing import BinaryIO

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.profile import Profile


def write(profile: Profile, view: View, out: BinaryIO) -> None:
    tree = CallTree(profile, view)
    stacks = [(path[::-1], weight) for path, weight in tree.paths(tree.names)]
    for names, weight in sorted(stacks, key=lambda stack: -stack[1]):
        frames = "".join(f"  [{depth:2}] {name}\n" for depth, name in enumerate(names))
        out.write(
            f"--- {weight} {profile.unit} ({weight / profile.total:.2%})\n{frames}\n".encode()
        )
