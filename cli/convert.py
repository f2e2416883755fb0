"""`jfrtool convert`."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, BinaryIO

from jfrtool.cli import options as o
from jfrtool.cli.terminal import note, reading, standard_output
from jfrtool.formats.calltree import View
from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.files import replacing
from jfrtool.formats.filters import Filters
from jfrtool.formats.inputs import STANDARD_INPUT
from jfrtool.formats.names import Naming
from jfrtool.formats.outputs import OUTPUTS, format_of
from jfrtool.formats.profile import Profile
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profiles
from jfrtool.formats.units import format_weight

_OUTPUT = "Output"
_STANDARD_OUTPUT = Path("-")
_INPUT_SUFFIXES = (".gz", ".lz4", ".zip", ".zst", ".jfr", ".collapsed", ".folded", ".txt")


def convert(
    inputs: o.Inputs,
    output: Annotated[
        Path | None,
        o.option(
            _OUTPUT,
            "Its suffix can choose the output; - is stdout.",
            "-o",
            "--output",
            metavar="FILE",
            readable=False,
        ),
    ] = None,
    flame: Annotated[bool, o.option(_OUTPUT, "An HTML flame graph (default).", "--flame")] = False,
    collapsed: Annotated[bool, o.option(_OUTPUT, "A line for each stack.", "--collapsed")] = False,
    flat: Annotated[bool, o.option(_OUTPUT, "Self and total by function.", "--flat")] = False,
    tree: Annotated[bool, o.option(_OUTPUT, "The call tree.", "--tree")] = False,
    traces: Annotated[bool, o.option(_OUTPUT, "Stacks, heaviest first.", "--traces")] = False,
    jfr: Annotated[bool, o.option(_OUTPUT, "A filtered, merged recording.", "--jfr")] = False,
    cpu: o.Cpu = False,
    wall: o.Wall = False,
    alloc: o.Alloc = False,
    live: o.Live = False,
    lock: o.Lock = False,
    nativemem: o.Nativemem = False,
    leak: o.Leak = False,
    exceptions: o.Exceptions = False,
    io: o.Io = False,
    trace: o.Trace = False,
    event: o.Event = None,
    total: o.Total = False,
    count: o.Count = False,
    start: o.From = None,
    end: o.To = None,
    thread: o.ThreadGlobs = None,
    state: o.States = None,
    include: o.Include = None,
    exclude: o.Exclude = None,
    threads: o.Threads = False,
    processes: o.Processes = False,
    lines: o.Lines = False,
    simple: o.Simple = False,
    signatures: o.Signatures = False,
    annotate: o.Annotate = False,
    raw_names: o.RawNames = False,
    reverse: o.Reverse = False,
    inverted: o.Inverted = False,
    minwidth: o.Minwidth = 0,
    title: o.Title = None,
    top: o.Top = None,
    strict: o.Strict = False,
) -> None:
    """Turn recordings into a flame graph, text or another recording. Inputs are merged."""
    form = o.one_of(
        "output", flame=flame, collapsed=collapsed, flat=flat, tree=tree, traces=traces, jfr=jfr
    )
    profile = o.one_of(
        "profile",
        cpu=cpu,
        wall=wall,
        alloc=alloc,
        live=live,
        lock=lock,
        nativemem=nativemem,
        leak=leak,
        exceptions=exceptions,
        io=io,
        trace=trace,
    )
    filters = Filters.parse(start, end, thread, state, include, exclude)
    naming = Naming(raw_names, simple, signatures, lines, annotate)
    request = Request.parse(profile, event, total, count, filters, naming)
    view = View(threads, processes, reverse, inverted, minwidth, title, top)
    _convert(inputs, form, output, request, view, strict)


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
) -> None:
    form = form or ("flame" if path in (None, _STANDARD_OUTPUT) else format_of(Path(path or "")))
    if form in ("tree", "flat") and path and path.suffix.lower() in OUTPUTS["flame"].suffixes:
        form, view = "flame", view._replace(opens_at=form)
    output = OUTPUTS[form]
    path = path or (_STANDARD_OUTPUT if output.is_text else _default_path(inputs, form))
    with reading(inputs, strict) as recording, _destination(path, form, recording) as out:
        if form == "jfr":
            from jfrtool.formats.jfr import writer

            writer.write(recording, request, out)
        else:
            request = request._replace(keeps_time=output.uses_time)
            profiles = make_profiles(recording, request, output.takes_others)
            _describe(profiles[0], recording)
            output.write(profiles, view, out)
    if path != _STANDARD_OUTPUT:
        note(f"wrote {path}")


def _default_path(inputs: Sequence[Path], form: str) -> Path:
    name = "stdin" if str(inputs[0]) == STANDARD_INPUT else inputs[0].absolute().name
    for suffix in _INPUT_SUFFIXES:
        name = name.removesuffix(suffix)
    return Path((name if len(inputs) == 1 and name else "merged") + OUTPUTS[form].suffixes[0])


def _destination(path: Path, form: str, recording: Recording) -> AbstractContextManager[BinaryIO]:
    if path == _STANDARD_OUTPUT:
        if form == "jfr" and sys.stdout.isatty():
            raise UsageError(f"--{form} is binary, and standard output is a terminal")
        return standard_output()
    if path.is_file() and any(each.exists() and path.samefile(each) for each in recording.files):
        raise JfrtoolError(f"cannot write {path}: it is an input; choose another with -o")
    return replacing(path)


def _describe(profile: Profile, recording: Recording) -> None:
    amount = format_weight(profile.total, profile.unit)
    unit = "" if profile.unit.removesuffix("s") in amount else f", in {profile.unit}"
    note(f"{profile.name} profile: {amount}{unit}, from {', '.join(profile.origin.event_types)}")
    if others := [name for name in recording.profile_names if name != profile.name]:
        note(f"also in the recording: {' '.join(f'--{name}' for name in others)}")
    for text in profile.notes:
        note(f"note: {text}")
