"""`jfrtool record`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jfrtool.cli.terminal import MAX_WARNINGS, note
from jfrtool.formats.errors import JfrtoolError, UsageError

if TYPE_CHECKING:
    from jfrtool.recorder.outcome import Outcome

_MOST_CRASHES = 3


def record(
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="-- COMMAND...", help="The program and its arguments.", show_default=False
        ),
    ] = None,
    pid: Annotated[
        int | None,
        typer.Option("--pid", min=1, help="Record this running process instead.", metavar="PID"),
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="With --pid: return at once; see `control`.")
    ] = False,
    output: Annotated[
        Path,
        typer.Option(
            "-o",
            "--output",
            help="An earlier file is kept as FILE.old.",
            metavar="FILE",
            readable=False,
        ),
    ] = Path("rec.jfr"),
    events: Annotated[
        str, typer.Option("-e", "--event", help="What to sample; see `events`.", metavar="NAME,...")
    ] = "cpu",
    interval: Annotated[
        str,
        typer.Option("-i", "--interval", help="Time between cpu or wall samples.", metavar="TIME"),
    ] = "10ms",
    duration: Annotated[
        str | None,
        typer.Option(
            "-d", "--duration", help="Stop recording then; the program runs on.", metavar="TIME"
        ),
    ] = None,
    depth: Annotated[
        int, typer.Option("-j", "--depth", help="The most frames in a stack.", metavar="N")
    ] = 2048,
    max_age: Annotated[
        str | None,
        typer.Option("--max-age", help="Keep only the newest data, such as 10m.", metavar="TIME"),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(
            "--max-size", help="Keep only the newest data, such as 100MB.", metavar="SIZE"
        ),
    ] = None,
    traces: Annotated[
        list[str] | None,
        typer.Option(
            "--trace",
            help="Record each call that matches and takes this long, as in 'Cart.check*:50ms'.",
            metavar="PATTERN[:TIME]",
        ),
    ] = None,
    wants_locals: Annotated[
        bool, typer.Option("--locals", help="Add the traced calls' arguments and variables.")
    ] = False,
    no_children: Annotated[
        bool, typer.Option("--no-children", help="Record the command's own process only.")
    ] = False,
    signal: Annotated[
        str | None,
        typer.Option("--signal", help="Sample by this signal, not by URG.", metavar="NAME"),
    ] = None,
    flame: Annotated[bool, typer.Option("--flame", help="Write a flame graph when done.")] = False,
) -> None:
    """Run a program and record where its time and memory go."""
    from jfrtool.recorder.library import find_library
    from jfrtool.recorder.options import Options

    if bool(command) == (pid is not None):
        raise UsageError("give either a command, as in `record -- ./server`, or --pid PID")
    if detach and (command or flame):
        raise UsageError("--detach goes with --pid, and not with a command or --flame")
    options = Options.parse(
        events,
        interval,
        duration,
        depth,
        not no_children,
        max_age,
        max_size,
        signal,
        traces or (),
        wants_locals,
    )
    library = find_library()
    # Only now, since it needs modules that other systems lack.
    from jfrtool.recorder import launch
    from jfrtool.recorder.jvm import session as jvm
    from jfrtool.recorder.outside import session as outside
    from jfrtool.recorder.outside import target

    if pid is None:
        status, outcome = launch.record(command or (), output, options, library)
    elif not target.is_jvm(pid):
        if detach:
            raise JfrtoolError("--detach needs a JVM; for others, run `record` in the background")
        if traces or wants_locals:
            raise JfrtoolError(
                "with --pid, --trace and --locals need a JVM; start other programs under `record`"
            )
        status, outcome = 0, outside.record(pid, output, options, library)
    elif detach:
        file = jvm.detach(pid, output, options, library)
        note(f"process {pid} is recording to {file}; `jfrtool control stop {pid}` ends that")
        return
    else:
        status, outcome = 0, jvm.record(pid, output, options, library)
    _report(output, outcome)
    if flame:
        from jfrtool.cli.convert import write_flame_graph

        try:
            write_flame_graph(output)
        except JfrtoolError as error:
            raise launch.FailedAfterRun(str(error), status) from error
    raise typer.Exit(status)


def _report(output: Path, outcome: "Outcome") -> None:
    for warning in outcome.warnings[:MAX_WARNINGS]:
        note(f"warning: {warning}")
    if more := outcome.warnings[MAX_WARNINGS:]:
        note(f"warning: and {len(more):,} more; `jfrtool print --events Warning` lists them")
    for first, *frames in (crash.lines() for crash in outcome.crashes[:_MOST_CRASHES]):
        for line in (f"crashed: {first}", *frames):
            note(line)
    lost = ", ".join(f"{count:,} ({cause})" for cause, count in outcome.lost.items())
    note(f"wrote {output}: {', '.join(outcome.amounts)}{lost and f'; lost {lost}'}")
