"""`jfrtool info`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

import typer

from jfrtool.cli import options as o
from jfrtool.cli.terminal import MAX_WARNINGS, note, reading, standard_output
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.jfr.crashes import crashes
from jfrtool.formats.jfr.texts import all_strings
from jfrtool.formats.recording import Recording
from jfrtool.formats.scrub.hiding import without_folders
from jfrtool.formats.summary import Summary
from jfrtool.formats.text import printable
from jfrtool.formats.units import counted, format_duration, format_time, format_weight, listed

_MARKDOWN_ROWS = 10


def info(
    inputs: o.Inputs,
    as_json: o.Json = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="A summary to paste in a report.")
    ] = False,
    strings: Annotated[
        bool, typer.Option("--strings", help="List all its text, for review.")
    ] = False,
    strict: o.Strict = False,
) -> None:
    """Say what a recording holds: producer, time, profiles, events, losses and damage."""
    o.one_of("form", json=as_json, markdown=markdown, strings=strings)
    with reading(inputs, strict) as recording, standard_output() as out:
        if strings:
            out.writelines(
                f"{printable(place)}\t{printable(text)}\n".encode()
                for place, text in _strings(recording)
            )
            return
        summary = Summary(recording)
        if as_json:
            lines: Iterable[str] = [json.dumps(_facts(summary), indent=2)]
        else:
            lines = map(printable, _markdown(summary) if markdown else _text(summary))
        out.writelines(f"{line}\n".encode() for line in lines)
    if summary.sensitive:
        fields = counted(len(summary.sensitive), "field")
        note(f"warning: {fields} may hold sensitive text; to share it, use `jfrtool scrub`")


def _strings(recording: Recording) -> list[tuple[str, str]]:
    if recording.texts:
        raise JfrtoolError(f"{recording.texts[0].name}: is text already, so read it as it is")
    found: set[tuple[str, str]] = set()
    for entry in recording.chunks:
        with entry.open(recording.observer) as chunk:
            found.update(all_strings(chunk))
    return sorted(found)


def _facts(summary: Summary) -> dict[str, Any]:
    recording, pauses = summary.recording, summary.gc_pauses_ns
    loads = {"process": summary.process_load, "machine": summary.machine_load}
    return {
        "producers": summary.producers,
        "formats": sorted({entry.format for entry in recording.chunks}),
        "chunks": len(recording.chunks),
        "start_ns": recording.start_ns,
        "duration_ns": recording.duration_ns,
        "threads": [
            {"name": each.name, "tid": each.tid, "pid": each.process.pid}
            for each in sorted(summary.threads)
        ],
        "profiles": {name: total._asdict() for name, total in summary.profiles.items()},
        "events": recording.event_counts,
        "cpu_load": {k: {"mean": v.mean, "max": v.max} for k, v in loads.items() if v.count},
        "gc_pauses": {"count": pauses.count, "total_ns": pauses.total, "max_ns": pauses.max},
        "hottest_methods": [each._asdict() for each in summary.hottest if each.self],
        "lost": +summary.background.lost,
        "failed_walks": +summary.background.failed_walks,
        "warnings": list(summary.background.warnings),
        "crashes": [each._asdict() for each in crashes(recording)],
        "damage": [each._asdict() for each in recording.damage],
        "sensitive": summary.sensitive,
    }


def _text(summary: Summary) -> Iterator[str]:
    yield from (f"{heading:14}{text}" for heading, text in _headlines(summary, names_threads=True))
    for heading, amounts in _tables(summary):
        width = max(map(len, amounts.values()))
        yield from [
            "",
            heading,
            *(f"  {amount:>{width}}  {name}" for name, amount in amounts.items()),
        ]
    for heading, rows in (
        ("Crashes", [line for each in crashes(summary.recording) for line in each.lines()]),
        ("The recorder's warnings", list(summary.background.warnings)[:MAX_WARNINGS]),
        ("Damage", summary.recording.damage[:MAX_WARNINGS]),
        ("May be sensitive", summary.sensitive),
    ):
        yield from ["", heading, *(f"  {row}" for row in rows)] if rows else []


def _markdown(summary: Summary) -> Iterator[str]:
    """It names no thread and no file. Code spans keep a recording's text from being markup."""

    def code(text: str) -> str:
        return "`{}`".format(text.replace("`", "'").replace("|", "\\|") or " ")

    yield from ("| Recording | |", "|---|---|")
    yield from (
        f"| {heading} | {code(text)} |"
        for heading, text in _headlines(summary, names_threads=False)
    )
    if summary.recording.damage:
        yield f"| Damage | in {counted(len(summary.recording.damage), 'place')} |"
    for heading, amounts in _tables(summary, without_folders):
        yield from ("", f"| {heading} | |", "|---|--:|")
        yield from (
            f"| {code(name)} | {amount} |"
            for name, amount in islice(amounts.items(), _MARKDOWN_ROWS)
        )
        if len(amounts) > _MARKDOWN_ROWS:
            yield f"| and {len(amounts) - _MARKDOWN_ROWS} more | |"


def _tables(
    summary: Summary, method_name: Callable[[str], str] = str
) -> list[tuple[str, dict[str, str]]]:
    def shown(counts: Mapping[str, int]) -> dict[str, str]:
        return {name: f"{count:,}" for name, count in counts.items()}

    whole = next(iter(summary.profiles.values())).total if summary.hottest else 0
    tables = {
        "Profiles": {
            name: format_weight(total, unit) for name, (unit, total) in summary.profiles.items()
        },
        "Hottest methods (self)": {
            method_name(each.name): f"{each.self / whole:.1%}"
            for each in summary.hottest
            if each.self
        },
        "Events": shown(summary.recording.event_counts),
        "Lost": shown(+summary.background.lost),
        "Failed stack walks": shown(+summary.background.failed_walks),
    }
    return [(heading, amounts) for heading, amounts in tables.items() if amounts]


def _headlines(summary: Summary, names_threads: bool) -> Iterator[tuple[str, str]]:
    recording = summary.recording
    yield "Producer", listed(summary.producers) or "unknown"
    if not recording.chunks:
        return
    formats = listed(sorted({entry.format for entry in recording.chunks}))
    yield "Format", f"{formats}, in {counted(len(recording.chunks), 'chunk')}"
    yield "Start", format_time(recording.start_ns)
    yield "Duration", format_duration(recording.duration_ns)
    processes = sorted({each.process for each in summary.threads if each.process.pid})
    if processes and names_threads:
        yield "Processes", listed([f"{name} ({pid})" for name, pid in processes], most=6)
    if names := sorted({each.name for each in summary.threads}):
        yield "Threads", f"{len(summary.threads):,}" + f": {listed(names, most=6)}" * names_threads
    if summary.process_load.count:
        loads = {"process": summary.process_load, "machine": summary.machine_load}
        yield (
            "CPU load",
            ", ".join(f"{k} {v.mean:.1%} (peak {v.max:.1%})" for k, v in loads.items()),
        )
    if (pauses := summary.gc_pauses_ns).count:
        total, longest = format_duration(pauses.total), format_duration(pauses.max)
        yield "GC pauses", f"{pauses.count:,}, {total} in all, the longest {longest}"
