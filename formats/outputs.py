"""The table of outputs. A new one is a module with a `write` function, and a row here."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jfrtool.formats.calltree import View
from jfrtool.formats.errors import UsageError
from jfrtool.formats.files import replacing
from jfrtool.formats.profile import Profile


class Output(NamedTuple):
    module: str  # in `jfrtool.formats`; imported only when it is used
    suffixes: tuple[str, ...] = ()  # the first names a file by default; any of them selects it
    is_text: bool = False  # and so goes to standard output by default
    uses_time: bool = False
    takes_others: bool = False  # the recording's other profiles, as a last argument

    def write(self, profiles: Sequence[Profile], view: View, out: BinaryIO) -> None:
        module = importlib.import_module(f"jfrtool.formats.{self.module}")
        module.write(profiles[0], view, out, *[profiles[1:]] * self.takes_others)


OUTPUTS = {
    "flame": Output("flamegraph.page", (".html", ".htm"), uses_time=True, takes_others=True),
    "collapsed": Output("collapsed", (".collapsed", ".folded"), is_text=True),
    "flat": Output("flat", is_text=True),
    "tree": Output("tree", is_text=True),
    "traces": Output("traces", is_text=True),
    "jfr": Output("jfr.writer", (".out.jfr", ".jfr")),  # made of events, not of a profile
}


def format_of(path: Path) -> str:
    """The output that a file's name asks for."""
    for name, output in OUTPUTS.items():
        if path.name.lower().endswith(output.suffixes):
            return name
    raise UsageError(f"{path}: its suffix names no output; choose one of {', '.join(OUTPUTS)}")


def save(profile: Profile, view: View, path: str | os.PathLike[str], name: str | None) -> None:
    name = name or format_of(Path(path))
    if name not in OUTPUTS or name == "jfr":
        known = ", ".join(each for each in OUTPUTS if each != "jfr")
        raise UsageError(f"a profile cannot be saved as {name!r}, only as {known}")
    with replacing(Path(path)) as out:
        OUTPUTS[name].write([profile], view, out)
