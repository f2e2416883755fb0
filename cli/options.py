"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jfrtool.formats.errors import UsageError


def option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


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
Strict = Annotated[bool, typer.Option("--strict", help="Fail on damage; do not read around it.")]
Json = Annotated[bool, typer.Option("--json", help="JSON, with times in nanoseconds.")]

_PROFILE = "Profile (default: the first that has data)"
Cpu = Annotated[bool, option(_PROFILE, "CPU samples.", "--cpu")]
Wall = Annotated[bool, option(_PROFILE, "Samples of running and blocked threads.", "--wall")]
Alloc = Annotated[bool, option(_PROFILE, "Bytes allocated on a managed heap.", "--alloc")]
Live = Annotated[bool, option(_PROFILE, "Bytes in objects that stayed alive.", "--live")]
Lock = Annotated[bool, option(_PROFILE, "Time spent waiting for locks.", "--lock")]
Nativemem = Annotated[bool, option(_PROFILE, "Bytes from malloc.", "--nativemem")]
Leak = Annotated[bool, option(_PROFILE, "Bytes from malloc that were never freed.", "--leak")]
Exceptions = Annotated[bool, option(_PROFILE, "Exceptions made.", "--exceptions")]
Io = Annotated[bool, option(_PROFILE, "Time in file and socket I/O.", "--io")]
Trace = Annotated[bool, option(_PROFILE, "Time in traced methods.", "--trace")]
Event = Annotated[
    str | None, option(_PROFILE, "Count the events of any type.", "--event", metavar="TYPE")
]
Total = Annotated[bool, option(_PROFILE, "Weigh samples in nanoseconds.", "--total")]
Count = Annotated[bool, option(_PROFILE, "Count events; do not weigh them.", "--count")]

_FILTERS = "Filters"
From = Annotated[
    str | None,
    option(_FILTERS, "30s, -1m (from the end), or a date and time.", "--from", metavar="TIME"),
]
To = Annotated[str | None, option(_FILTERS, "Where to stop, likewise.", "--to", metavar="TIME")]
ThreadGlobs = Annotated[
    list[str] | None, option(_FILTERS, "Threads with this name or id.", "--thread", metavar="GLOB")
]
States = Annotated[
    list[str] | None,
    option(_FILTERS, "Thread states, such as runnable,sleeping.", "--state", metavar="LIST"),
]
Include = Annotated[
    list[str] | None,
    option(_FILTERS, "Keep stacks where a frame matches.", "-I", "--include", metavar="REGEX"),
]
Exclude = Annotated[
    list[str] | None,
    option(_FILTERS, "Drop stacks where a frame matches.", "-X", "--exclude", metavar="REGEX"),
]

_SHAPING = "Shaping"
Threads = Annotated[bool, option(_SHAPING, "Split by thread.", "-t", "--threads")]
Processes = Annotated[bool, option(_SHAPING, "Split by process.", "--processes")]
Lines = Annotated[bool, option(_SHAPING, "Add line numbers.", "--lines")]
Simple = Annotated[bool, option(_SHAPING, "Leave packages out.", "-s", "--simple")]
Signatures = Annotated[bool, option(_SHAPING, "Add parameter types.", "-g", "--signatures")]
Annotate = Annotated[bool, option(_SHAPING, "Mark how each frame ran.", "-a", "--annotate")]
RawNames = Annotated[bool, option(_SHAPING, "Do not demangle or tidy names.", "--raw-names")]
Reverse = Annotated[bool, option(_SHAPING, "Start stacks at the leaf.", "-r", "--reverse")]
Inverted = Annotated[bool, option(_SHAPING, "Hang the graph from the top.", "-i", "--inverted")]
Minwidth = Annotated[
    float,
    option(_SHAPING, "Leave out what is smaller.", "--minwidth", metavar="PERCENT", min=0, max=100),
]
Title = Annotated[str | None, option(_SHAPING, "The graph's title.", "--title", metavar="TEXT")]
Top = Annotated[
    int | None, option(_SHAPING, "Only the heaviest rows or stacks.", "--top", metavar="N", min=1)
]
