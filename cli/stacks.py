"""`jfrtool stacks`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from jfrtool.cli.terminal import note, standard_output
from jfrtool.formats.names import Naming
from jfrtool.formats.text import printable

if TYPE_CHECKING:
    from jfrtool.recorder.stacks import ThreadStack


def stacks(
    pid: Annotated[
        int, typer.Argument(min=1, metavar="PID", help="A running process.", show_default=False)
    ],
    lines: Annotated[
        bool, typer.Option("--lines", help="Add line numbers to Python and Java frames.")
    ] = False,
    wants_locals: Annotated[
        bool, typer.Option("--locals", help="Add the arguments and variables of Python frames.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="A list with each thread.")] = False,
) -> None:
    """Show the stack of every thread of a process, now."""
    from jfrtool.recorder.library import find_library

    library = find_library()
    # Only now, since it needs modules that other systems lack.
    from jfrtool.recorder.stacks import take_stacks

    threads, warnings = take_stacks(pid, library, Naming(lines=lines), wants_locals)
    for warning in warnings:
        note(f"warning: {warning}")
    text = (
        json.dumps([_as_json(each, wants_locals) for each in threads])
        if as_json
        else "\n".join(_text(threads))
    )
    with standard_output() as out:
        out.write(f"{text}\n".encode())


def _as_json(thread: "ThreadStack", wants_locals: bool) -> dict[str, object]:
    described = thread._asdict()
    keys = "argument", "name", "type", "value"
    variables = [
        [dict(zip(keys, each, strict=True)) for each in frame]
        for frame in described.pop("variables")
    ]
    return described | ({"locals": variables} if wants_locals else {})


def _text(threads: "list[ThreadStack]") -> Iterator[str]:
    groups: defaultdict[object, list[ThreadStack]] = defaultdict(list)
    for thread in threads:
        groups[thread.frames, thread.variables].append(thread)
    for number, group in enumerate(groups.values()):
        if number:
            yield ""
        if len(group) > 1:
            yield f"{len(group):,} threads:"
        yield from (printable(f'"{each.name}" tid={each.tid} {each.state}') for each in group)
        for frame, variables in zip(group[0].frames, group[0].variables, strict=True):
            yield f"    {printable(frame)}"
            yield from (f"        {printable(str(each))}" for each in variables)
