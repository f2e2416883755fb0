"""`jfrtool scrub`."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from jfrtool.cli import options as o
from jfrtool.cli.destination import STANDARD_OUTPUT, destination
from jfrtool.cli.terminal import note, reading
from jfrtool.formats.compression import packed
from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.filters import Filters
from jfrtool.formats.jfr import writer
from jfrtool.formats.outputs import OUTPUTS
from jfrtool.formats.request import Request
from jfrtool.formats.scrub.fitting import newest_that_fits, parse_size
from jfrtool.formats.scrub.pseudonyms import Pseudonyms
from jfrtool.formats.scrub.scrubber import Choices, Scrubber
from jfrtool.formats.units import EPOCH, format_bytes, format_duration, format_time, listed

_PLACES = "TYPE[.FIELD]"


def scrub(
    inputs: o.Recordings,
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="FILE", readable=False, help="A .gz or .zip is compressed."
        ),
    ],
    keep: Annotated[
        list[str] | None, typer.Option(metavar=_PLACES, help="Keep this text as it is.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar=_PLACES, help="Remove this too.")
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Give these classes and functions pseudonyms."),
    ] = None,
    map_path: Annotated[
        Path | None,
        typer.Option(
            "--map", metavar="FILE", help="The private list of pseudonyms, made or extended."
        ),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Keep the newest part that fits, such as 25MB."),
    ] = None,
    start: o.From = None,
    end: o.To = None,
    thread: o.ThreadGlobs = None,
    strict: o.Strict = False,
) -> None:
    """Make a copy that is fit for a public bug report. Only text known to be safe is kept."""
    filters = Filters.parse(start, end, thread)
    choices = Choices(
        *(
            [name for each in given or () for name in each.split(",")]
            for given in (keep, drop, hide)
        )
    )
    most_bytes = None if max_size is None else parse_size(max_size)
    if choices.hide and not map_path:
        if output == STANDARD_OUTPUT:
            raise UsageError("--hide with -o - needs --map FILE")
        map_path = Path(f"{output}.private-map.json")
    if map_path and map_path.resolve() == output.resolve():
        raise UsageError("the map is private, so it cannot be the output; choose another --map")
    pseudonyms = Pseudonyms.load(map_path) if map_path else Pseudonyms()

    with (
        reading(inputs, strict) as recording,
        destination(output, OUTPUTS["jfr"], recording.files) as out,
    ):
        scrubber = Scrubber(recording, choices, pseudonyms)

        def write(to: BinaryIO, from_ns: int | None) -> None:
            cut = (
                filters.start
                if from_ns is None
                else EPOCH + timedelta(microseconds=from_ns // 1000)
            )
            with packed(to, output) as stream:
                writer.write(
                    recording, Request(filters=filters._replace(start=cut)), stream, scrubber
                )

        cut_ns = None
        if most_bytes is None:
            write(out, None)
        else:
            first, last = filters.span_ns(*recording.span_ns)
            span_ns = max(first, recording.span_ns[0]), min(last, recording.span_ns[1])
            content, cut_ns = newest_that_fits(write, span_ns, most_bytes)
            out.write(content)
        if scrubber.hider.unmatched:
            raise JfrtoolError(
                f"--hide {listed(scrubber.hider.unmatched)} matches no class or function"
            )
        if map_path:
            pseudonyms.save(map_path)

    for line in _report(scrubber):
        note(line)
    if cut_ns is not None:
        kept = format_duration(span_ns[1] - cut_ns)
        note(f"to fit, it holds only the last {kept}, from {format_time(cut_ns)}")
    if map_path:
        note(f"wrote {map_path}, which is private: do not share it")
    if output.is_file():
        size = output.stat().st_size
        note(f"wrote {output}: {format_bytes(size)} ({size:,} bytes)")
        note(f"to review all its text: jfrtool info --strings {output}")


def _report(scrubber: Scrubber) -> Iterator[str]:
    rows = [(count, f"{name}, whole events") for name, count in scrubber.dropped_events.items()]
    rows += [
        (count, place)
        for place, count in sorted(scrubber.survey.unsafe.items())
        if place.rpartition(".")[0] not in scrubber.dropped_events
    ]
    yield "removed or replaced:" if rows or scrubber.emptied else "no text had to be removed"
    yield from (f"{count:9,}  {what}" for count, what in rows)
    yield from (f"{'all':>9}  {place}" for place in sorted(scrubber.emptied))
    yield "text that remains:"
    yield from (f"  {kind}" for kind in sorted({"type and field names", *scrubber.remaining}))
