"""`jfrtool print`."""

from typing import Annotated

import typer

from jfrtool.cli import options as o
from jfrtool.cli.terminal import note, reading, standard_output
from jfrtool.formats.jfr.printing import JsonPrinter, TextPrinter
from jfrtool.formats.request import no_such_events


def print_events(
    inputs: o.Recordings,
    events: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB,...", help="Only these types, such as 'jdk.GC*,CPULoad'."),
    ] = None,
    as_json: o.Json = False,
    strict: o.Strict = False,
) -> None:
    """Print events with all their fields. JSON is one object a line."""
    globs = [glob.strip() for each in events or ["*"] for glob in each.split(",")]
    printer = JsonPrinter if as_json else TextPrinter
    with reading(inputs, strict) as recording, standard_output() as out:
        names = recording.matching_types(globs)
        if not names:
            raise no_such_events(recording, ",".join(globs))
        for glob in globs:
            if not recording.matching_types([glob]):
                note(f"note: no events match {glob}")
        for done, entry in enumerate(recording.chunks, 1):
            with entry.open(recording.observer) as chunk:
                out.writelines(text.encode() for text in printer(chunk).events(*names))
            if not out.isatty():
                recording.observer.on_progress("Printing", done, len(recording.chunks))
