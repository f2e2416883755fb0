"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jfrtool.formats.errors import UsageError


def option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


def output(help: str, *names: str, **more: Any) -> Any:
    return option("Output", help, *names, **more)


def one_of(what: str, **flags: bool) -> str | None:
    """The name of the flag that is set, if any."""
    chosen = [name for name, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise UsageError(f"choose one {what}, not --{' and --'.join(chosen)}")
    return chosen[0] if chosen else None


Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...",
        help="Recordings or collapsed stacks, compressed or not; folders; - for standard input.",
        show_default=False,
        readable=False,
    ),
]
Recordings = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...",
        help="Recordings, compressed or not; folders; - for standard input.",
        show_default=False,
        readable=False,
    ),
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on damage; do not read around it.")]
Json = Annotated[bool, typer.Option("--json", help="JSON, with times in nanoseconds.")]
OutputFile = Annotated[
    Path | None,
    output(
        "Its suffix can choose the output; - is stdout.",
        "-o",
        "--output",
        metavar="FILE",
        readable=False,
    ),
]

FILTERS = "Filters"
From = Annotated[
    str | None,
    option(FILTERS, "30s, -1m (from the end), or a date and time.", "--from", metavar="TIME"),
]
To = Annotated[str | None, option(FILTERS, "Where to stop, likewise.", "--to", metavar="TIME")]
ThreadGlobs = Annotated[
    list[str] | None, option(FILTERS, "Threads with this name or id.", "--thread", metavar="GLOB")
]
