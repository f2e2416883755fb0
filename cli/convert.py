"""`jfrtool convert`."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from jfrtool.cli import options as o
from jfrtool.cli.cores import spread_over_cores
from jfrtool.cli.destination import STANDARD_OUTPUT, destination
from jfrtool.cli.selection import selects
from jfrtool.cli.terminal import headline, note, reading
from jfrtool.formats.calltree import View
from jfrtool.formats.errors import UsageError
from jfrtool.formats.extras import require
from jfrtool.formats.inputs import STANDARD_INPUT
from jfrtool.formats.outputs import OUTPUTS, format_of
from jfrtool.formats.profile import Profile
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profiles, option_for, settle

_INPUT_SUFFIXES = (".gz", ".lz4", ".zip", ".zst", ".jfr", ".collapsed", ".folded", ".txt")


@selects
def convert(
    request: Request,
    view: View,
    inputs: o.Inputs,
    output: o.OutputFile = None,
    flame: Annotated[bool, o.output("An HTML flame graph (default).", "--flame")] = False,
    collapsed: Annotated[bool, o.output("A line for each stack.", "--collapsed")] = False,
    flat: Annotated[bool, o.output("Self and total by function.", "--flat")] = False,
    tree: Annotated[bool, o.output("The call tree.", "--tree")] = False,
    traces: Annotated[bool, o.output("Stacks, heaviest first.", "--traces")] = False,
    jfr: Annotated[bool, o.output("A filtered, merged recording.", "--jfr")] = False,
    svg: Annotated[bool, o.output("A flame graph as a picture.", "--svg")] = False,
    pprof: Annotated[bool, o.output("For go tool pprof.", "--pprof")] = False,
    speedscope: Annotated[bool, o.output("For speedscope.", "--speedscope")] = False,
    otlp: Annotated[bool, o.output("OpenTelemetry profiles.", "--otlp")] = False,
    parquet: Annotated[bool, o.output("A table with a row for each event.", "--parquet")] = False,
    strict: o.Strict = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Read on a Dask cluster that sees the same files."),
    ] = None,
) -> None:
    """Turn recordings into a flame graph, text or another format. Inputs are merged."""
    form = o.one_of(
        "output",
        flame=flame,
        collapsed=collapsed,
        flat=flat,
        tree=tree,
        traces=traces,
        jfr=jfr,
        svg=svg,
        pprof=pprof,
        speedscope=speedscope,
        otlp=otlp,
        parquet=parquet,
    )
    _convert(inputs, form, output, request, view, strict, scheduler)


def write_flame_graph(recording: Path) -> None:
    """What `convert RECORDING --flame` does."""
    _convert([recording], "flame", None, Request(), View(), strict=False)


def _convert(
    inputs: Sequence[Path],
    form: str | None,
    path: Path | None,
    request: Request,
    view: View,
    strict: bool,
    scheduler: str | None = None,
) -> None:
    form = form or ("flame" if path in (None, STANDARD_OUTPUT) else format_of(Path(path or "")))
    if form in ("tree", "flat") and path and path.suffix.lower() in OUTPUTS["flame"].suffixes:
        form, view = "flame", view._replace(opens_at=form)
    output = OUTPUTS[form]
    path = path or (STANDARD_OUTPUT if output.is_text else _default_path(inputs, form))
    if output.needs_events and scheduler:
        raise UsageError(f"--{form} is written by one process, so leave out --scheduler")
    if form == "parquet":
        require("pyarrow", "--parquet")
    with (
        nullcontext(Recording)
        if output.needs_events
        else spread_over_cores([inputs], scheduler) as read,
        reading(inputs, strict, read) as recording,
        destination(path, output, recording.files) as out,
    ):
        request = settle(recording, request)
        if form == "jfr":
            from jfrtool.formats.compression import packed

            with packed(out, path) as stream:
                output.load().write(recording, request, stream)
        else:
            request = request._replace(
                keeps_time=output.uses_time,
                naming=request.naming._replace(kinds=not output.is_text),
            )
            profiles = make_profiles(recording, request, output.takes_others)
            _describe(profiles[0], recording)
            if form == "flat" and profiles[0].name == "trace" and not recording.texts:
                from jfrtool.formats import call_table

                call_table.write(recording, request, view, out)
            elif output.needs_events:
                output.load().write(recording, request, profiles[0], view, out)
            else:
                output.write(profiles, view, out)
    if path != STANDARD_OUTPUT:
        note(f"wrote {path}")


def _default_path(inputs: Sequence[Path], form: str) -> Path:
    name = "stdin" if str(inputs[0]) == STANDARD_INPUT else inputs[0].absolute().name
    for suffix in _INPUT_SUFFIXES:
        name = name.removesuffix(suffix)
    return Path((name if len(inputs) == 1 and name else "merged") + OUTPUTS[form].suffixes[0])


def _describe(profile: Profile, recording: Recording) -> None:
    note(headline(profile))
    if others := [name for name in recording.profile_names if name != profile.name]:
        note(f"also in the recording: {' '.join(map(option_for, others))}")
    for text in profile.notes:
        note(f"note: {text}")
