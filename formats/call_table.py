"""`--trace --flat`: a table of traced methods, and then the slowest calls of each."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from jfrtool.formats.calltree import View
from jfrtool.formats.jfr.calls import Call, Calls, calls_by_row
from jfrtool.formats.profile import Thread
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request
from jfrtool.formats.text import printable
from jfrtool.formats.units import counted, format_duration

_USUAL_CALLS = 5
_HEADINGS = ("count", "total", "p50", "p99", "max")


def write(recording: Recording, request: Request, view: View, out: BinaryIO) -> None:
    found = calls_by_row(recording, request, partial(_row_of, view), view.top or _USUAL_CALLS)
    whole_ns = sum(each.total_ns for each in found.values())
    view.check_width(max((each.total_ns for each in found.values()), default=0), whole_ns)
    by_total = sorted(found.items(), key=lambda item: (-item[1].total_ns, item[0]))
    rows = [
        (" ".join(name), calls)
        for name, calls in by_total[: view.top]
        if calls.total_ns >= view.least_weight(whole_ns)
    ]
    for line in _lines(rows, recording.start_ns):
        out.write(f"{printable(line)}\n".encode())


def _row_of(view: View, thread: Thread, method: str) -> tuple[str, ...]:
    return *view.roots(thread), method


def _lines(rows: list[tuple[str, Calls]], origin_ns: int) -> Iterator[str]:
    table = [(*_HEADINGS, "name"), *((*_figures(calls), name) for name, calls in rows)]
    widths = [max(len(row[column]) for row in table) for column in range(len(_HEADINGS))]
    for *figures, name in table:
        yield "  ".join([*map(str.rjust, figures, widths), name])
    for name, calls in rows:
        yield from ("", f"Slowest calls of {name}")
        for call in sorted(calls.slowest, reverse=True):
            yield from _describe(call, origin_ns)


def _figures(calls: Calls) -> tuple[str, ...]:
    longest_ns = max(calls.slowest).duration_ns
    times = calls.total_ns, calls.percentile_ns(50), calls.percentile_ns(99), longest_ns
    return str(calls.durations.total()), *map(format_duration, times)


def _describe(call: Call, origin_ns: int) -> Iterator[str]:
    facts = [
        f"{format_duration(call.duration_ns):>9}",
        f"at {(call.start_ns - origin_ns) / 1e9:.3f}s",
        str(call.thread),
        call.outcome,
        f"(paused for {format_duration(call.suspended_ns)})" if call.suspended_ns else "",
    ]
    yield "  ".join(filter(None, facts))
    yield from (f"{'':11}{variable}" for variable in call.variables)
    if call.omitted_variables:
        yield f"{'':11}and {counted(call.omitted_variables, 'more variable')}"
