"""The table of outputs. A new one is a module with a `write` function, and a row here."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import BinaryIO, NamedTuple

from jfrtool.formats.calltree import View
from jfrtool.formats.errors import UsageError
from jfrtool.formats.files import replacing
from jfrtool.formats.profile import Profile


class Output(NamedTuple):
    module: str  # in `jfrtool.formats`; imported only when it is used
    suffixes: tuple[str, ...] = ()  # the first names a file by default; any of them selects it
    is_text: bool = False  # and so goes to standard output by default
    is_binary: bool = False  # and so never goes to a terminal
    uses_time: bool = False
    takes_others: bool = False  # the recording's other profiles, as a last argument
    needs_events: bool = False  # so a profile is not enough, and `write` has other arguments

    def load(self) -> ModuleType:
        return importlib.import_module(f"jfrtool.formats.{self.module}")

    def write(self, profiles: Sequence[Profile], view: View, out: BinaryIO) -> None:
        self.load().write(profiles[0], view, out, *[profiles[1:]] * self.takes_others)


OUTPUTS = {
    "flame": Output("flamegraph.page", (".html", ".htm"), uses_time=True, takes_others=True),
    "collapsed": Output("collapsed", (".collapsed", ".folded"), is_text=True),
    "flat": Output("flat", is_text=True),
    "tree": Output("tree", is_text=True),
    "traces": Output("traces", is_text=True),
    "jfr": Output(
        "jfr.writer", (".out.jfr", ".jfr", ".jfr.gz", ".jfr.zip"), is_binary=True, needs_events=True
    ),
    "svg": Output("flamegraph.svg", (".svg",)),
    "pprof": Output("pprof", (".pb.gz", ".pprof"), is_binary=True),
    "speedscope": Output("speedscope", (".speedscope.json",)),
    "otlp": Output("otlp", (".otlp",), is_binary=True),
    "parquet": Output("parquet", (".parquet",), is_binary=True, needs_events=True),
}

# Their `write` takes a comparison in place of a profile.
DIFF_OUTPUTS = {
    "flat": Output("diff_flat", (".txt",), is_text=True),
    "collapsed": Output("diff_collapsed", OUTPUTS["collapsed"].suffixes, is_text=True),
    "flame": Output("flamegraph.diff_page", OUTPUTS["flame"].suffixes),
}


def format_of(path: Path, outputs: Mapping[str, Output] = OUTPUTS) -> str:
    """The output that a file's name asks for."""
    for name, output in outputs.items():
        if path.name.lower().endswith(output.suffixes):
            return name
    raise UsageError(f"{path}: its suffix names no output; choose one of {', '.join(outputs)}")


def save(profile: Profile, view: View, path: str | os.PathLike[str], name: str | None) -> None:
    name = name or format_of(Path(path))
    known = [each for each, output in OUTPUTS.items() if not output.needs_events]
    if name not in known:
        raise UsageError(f"a profile cannot be saved as {name!r}, only as {', '.join(known)}")
    with replacing(Path(path)) as out:
        OUTPUTS[name].write([profile], view, out)
