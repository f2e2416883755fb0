"""`jfrtool control`."""

import json
import time
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jfrtool.cli import options as o
from jfrtool.cli.terminal import MAX_WARNINGS, note, standard_output
from jfrtool.formats.errors import UsageError
from jfrtool.formats.text import printable
from jfrtool.formats.units import format_bytes, format_duration, format_time

if TYPE_CHECKING:
    from jfrtool.recorder.control import Status


class Action(StrEnum):
    STATUS = "status"
    PAUSE = "pause"
    RESUME = "resume"
    DUMP = "dump"
    STOP = "stop"


def control(
    action: Annotated[
        Action, typer.Argument(metavar="ACTION", help="status, pause, resume, dump or stop.")
    ],
    pid: Annotated[
        int,
        typer.Argument(
            min=1, metavar="PID", help="Of any recorded process, or of `jfrtool record`."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            help="For dump; by default dump-PID-TIME.jfr.",
            metavar="FILE",
            readable=False,
        ),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Steer a running recording, with all of its processes."""
    if output and action != Action.DUMP:
        raise UsageError(f"-o goes with dump, not with {action}")
    if str(output) == "-":
        raise UsageError("a dump must be a file")
    if as_json and action != Action.STATUS:
        raise UsageError(f"--json goes with status, not with {action}")
    from jfrtool.recorder.library import find_library

    find_library()  # which says so if this system has no sampler
    from jfrtool.recorder.control import connect
    from jfrtool.recorder.run import Order

    with connect(pid) as run:
        if action == Action.STATUS:
            _print_status(run.status(), as_json)
        elif action == Action.DUMP:
            output = output or _unused_name(f"dump-{pid}-{time.strftime('%Y%m%d-%H%M%S')}")
            if not run.dump(output):
                note("warning: a process did not answer, so its last moments may be missing")
            note(f"wrote {output}")
        elif action == Action.STOP:
            run.stop()
            note(f"stopped: {run.file}" + f" and {run.file}.parts" * run.has_unjoined_parts)
        else:
            run.give(Order.PAUSE if action == Action.PAUSE else Order.RECORD)
            note(f"{run.state}: {run.file}")


def _unused_name(stem: str) -> Path:
    path, count = Path(f"{stem}.jfr"), 1
    while path.exists():
        count += 1
        path = Path(f"{stem}-{count}.jfr")
    return path


def _print_status(status: "Status", as_json: bool) -> None:
    rows = (f"{heading:11}{printable(text)}" for heading, text in _rows(status))
    text = json.dumps(status._asdict(), indent=2) if as_json else "\n".join(rows)
    with standard_output() as out:
        out.write(f"{text}\n".encode())


def _rows(status: "Status") -> Iterator[tuple[str, str]]:
    yield "State", status.state
    yield "File", status.file
    yield "Events", ", ".join(status.events)
    yield "Processes", f"{status.processes:,}"
    kept = f"{format_duration(status.duration_ns)} from {format_time(status.start_ns)}"
    yield "Kept", f"{format_bytes(status.size)}, {kept}"
    limits = [
        *([format_bytes(status.max_size)] if status.max_size else []),
        *([format_duration(status.max_age_ns)] if status.max_age_ns else []),
    ]
    yield "Limits", ", ".join(limits) or "none"
    yield from (("Warning", each) for each in status.warnings[:MAX_WARNINGS])
