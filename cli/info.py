"""`jfrtool info`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from jfrtool.cli import options as o
from jfrtool.cli.terminal import MAX_WARNINGS, reading, standard_output
from jfrtool.formats.summary import Summary
from jfrtool.formats.text import printable
from jfrtool.formats.units import counted, format_duration, format_time, format_weight, listed


def info(inputs: o.Inputs, as_json: o.Json = False, strict: o.Strict = False) -> None:
    """Say what a recording holds: producer, time, profiles, events, losses and damage."""
    with reading(inputs, strict) as recording:
        summary = Summary(recording)
    lines = [json.dumps(_facts(summary), indent=2)] if as_json else map(printable, _text(summary))
    with standard_output() as out:
        out.writelines(f"{line}\n".encode() for line in lines)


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
        "damage": [each._asdict() for each in recording.damage],
        "sensitive": sorted(summary.sensitive),
    }


def _text(summary: Summary) -> Iterator[str]:
    for heading, text in _headlines(summary):
        yield f"{heading:14}{text}"
    totals = {name: format_weight(total, unit) for name, (unit, total) in summary.profiles.items()}
    yield from _table("Profiles", totals)
    whole = next(iter(summary.profiles.values())).total if summary.hottest else 0
    shares = {each.name: f"{each.self / whole:.1%}" for each in summary.hottest if each.self}
    yield from _table("Hottest methods (self)", shares)
    for heading, counts in (
        ("Events", summary.recording.event_counts),
        ("Lost", +summary.background.lost),
        ("Failed stack walks", +summary.background.failed_walks),
    ):
        yield from _table(heading, {name: f"{count:,}" for name, count in counts.items()})
    for heading, rows in (
        ("Damage", summary.recording.damage[:MAX_WARNINGS]),
        ("May be sensitive", sorted(summary.sensitive)),
    ):
        yield from ["", heading, *(f"  {row}" for row in rows)] if rows else []


def _headlines(summary: Summary) -> Iterator[tuple[str, str]]:
    recording = summary.recording
    yield "Producer", listed(summary.producers) or "unknown"
    if not recording.chunks:
        return
    formats = listed(sorted({entry.format for entry in recording.chunks}))
    yield "Format", f"{formats}, in {counted(len(recording.chunks), 'chunk')}"
    yield "Start", format_time(recording.start_ns)
    yield "Duration", format_duration(recording.duration_ns)
    processes = sorted({each.process for each in summary.threads if each.process.pid})
    if processes:
        yield "Processes", listed([f"{name} ({pid})" for name, pid in processes], most=6)
    if names := sorted({each.name for each in summary.threads}):
        yield "Threads", f"{len(summary.threads):,}: {listed(names, most=6)}"
    if summary.process_load.count:
        loads = {"process": summary.process_load, "machine": summary.machine_load}
        yield (
            "CPU load",
            ", ".join(f"{k} {v.mean:.1%} (peak {v.max:.1%})" for k, v in loads.items()),
        )
    if (pauses := summary.gc_pauses_ns).count:
        total, longest = format_duration(pauses.total), format_duration(pauses.max)
        yield "GC pauses", f"{pauses.count:,}, {total} in all, the longest {longest}"


def _table(heading: str, amounts: Mapping[str, str]) -> list[str]:
    width = max(map(len, amounts.values()), default=0)
    rows = [f"  {amount:>{width}}  {name}" for name, amount in amounts.items()]
    return ["", heading, *rows] if rows else []
