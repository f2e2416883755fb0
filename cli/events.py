"""`jfrtool events`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated

import typer

from jfrtool.cli.terminal import standard_output
from jfrtool.formats.errors import NothingSelected

_OTHER_ENGINES = {
    "wall": "elapsed time, running or blocked",
    "alloc": "bytes allocated",
    "lock": "time spent waiting for locks",
    "live": "objects that are still alive, in a JVM",
    "nativemem": "as alloc, but of native code even in a JVM",
    "nativelock": "as lock, but of native code even in a JVM",
}

# A form of name, an example that is tried in its place, and what it is.
_TRACEPOINT = "GROUP:NAME", "sched:sched_switch", "a tracepoint; `jfrtool events '*:*'` lists them"
_FORMS = (
    ("rHEX", "r00c0", "a raw hardware event"),
    _TRACEPOINT,
    ("mem:SYMBOL[:w|rw|x]", "mem:example", "a breakpoint on a function, a variable or 0xADDRESS"),
)


def events(
    pattern: Annotated[
        str | None,
        typer.Argument(metavar="[GLOB]", help="List only these, tracepoints included."),
    ] = None,
) -> None:
    """List what `record -e` can sample on this machine, and why not the rest."""
    rows = [*_rows()]
    if pattern:
        rows = [row for row in [*rows, *_tracepoint_rows()] if fnmatchcase(row[0], pattern)]
    if not rows:
        raise NothingSelected(f"no event matches {pattern}; {_advice(pattern or '')}")
    width = max(len(name) for name, _, _ in rows)
    with standard_output() as out:
        for name, is_available, remark in rows:
            line = f"{name:{width}}  {'yes' if is_available else 'no':3}  {remark}"
            out.write(f"{line.rstrip()}\n".encode())


def _advice(pattern: str) -> str:
    """Tracepoints cannot even be listed without tracefs."""
    _, is_available, reason = _perf_row(*_TRACEPOINT)
    if ":" in pattern and not pattern.startswith("mem:") and not is_available:
        return f"tracepoints cannot be sampled: {reason}"
    return "`jfrtool events` lists them"


def _rows() -> Iterator[tuple[str, bool, str]]:
    from jfrtool.recorder import perf_events

    yield "cpu", True, f"CPU time; {_fast_cpu_remark()}"
    yield from ((name, True, meaning) for name, meaning in _OTHER_ENGINES.items())
    yield _perf_row("cpu-clock", "cpu-clock", "as cpu, but by a perf event in kernel mode too")
    yield from (_perf_row(name, name, "") for name in perf_events.listed_names())
    yield from (_perf_row(*form) for form in _FORMS)


def _fast_cpu_remark() -> str:
    _, is_available, limit = _perf_row("cpu", "cpu", "")
    if not is_available:
        return "by timers alone, which the kernel checks at its tick"
    return f"above the tick rate by a perf event, {'without' if limit else 'with'} kernel frames"


def _perf_row(name: str, example: str, meaning: str) -> tuple[str, bool, str]:
    from jfrtool.recorder import perf_events

    is_available, reason = perf_events.check(example) or (False, "")
    if is_available and reason:
        return name, True, f"user mode only: {reason}"
    return name, is_available, reason or meaning


def _tracepoint_rows() -> Iterator[tuple[str, bool, str]]:
    """One answer serves for all, since trying each would take minutes."""
    from jfrtool.recorder import perf_events

    _, example, _ = _TRACEPOINT
    _, is_available, remark = _perf_row("", example, "")
    return ((name, is_available, remark) for name in perf_events.tracepoints())
