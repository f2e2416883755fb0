"""What a finished recording holds and lacks, for `record` to say."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import NothingSelected
from jfrtool.formats.jfr.catalog import EXECUTION_SAMPLE
from jfrtool.formats.jfr.crashes import Crash, crashes
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profile
from jfrtool.formats.units import counted, format_duration, format_weight
from jfrtool.recorder.options import Options
from jfrtool.recorder.tracing import unmatched_warnings

# Less than this goes unremarked: processes also use CPU time as they die.
_NOTABLE_SHARE = 0.2
_NOTABLE_NS = 300 * 10**6


class _Engine(NamedTuple):
    profiles: tuple[str, ...]  # the first that has data is its own
    amount: str
    if_empty: str


_SHORT = "less than one interval passed"
_ALLOCATED_LITTLE = "the program allocated less than the interval"
_NO_CONTENTION = "no thread waited for a lock for long enough"
_ENGINES = {
    "cpu": _Engine(("cpu",), "{} of cpu", "the program used less CPU time than the interval"),
    "cpu-clock": _Engine(("cpu",), "{} of cpu", "the program used less CPU time than the interval"),
    "wall": _Engine(("wall",), "{} of wall", _SHORT),
    "alloc": _Engine(("alloc", "nativemem"), "{} allocated", _ALLOCATED_LITTLE),
    "nativemem": _Engine(("nativemem",), "{} allocated natively", _ALLOCATED_LITTLE),
    "live": _Engine(("live",), "{} live", "no Java object that was sampled survived a collection"),
    "lock": _Engine(("lock",), "{} waiting for locks", _NO_CONTENTION),
    "nativelock": _Engine(("lock",), "{} waiting for locks", _NO_CONTENTION),
}


class Outcome(NamedTuple):
    amounts: list[str]  # such as "312 samples" and "1.2 GiB allocated"
    lost: dict[str, int]  # samples by cause
    warnings: list[str]
    crashes: list[Crash]


def assess(path: Path, options: Options, warnings: list[str], cpu_ns: int | None) -> Outcome:
    """`cpu_ns` is the CPU time that the recording should account for, if that is known."""
    recording = Recording([path], Observer())
    lost: Counter[str] = Counter()
    for event in recording.events("jfrtool.LostSamples"):
        lost[event.cause] += event.count
    totals = {each.name: _total(recording, each.name, options) for each in options.events}
    amounts = dict.fromkeys(
        _describe(name, total, unit, is_alone=len(totals) == 1)
        for name, (total, unit) in totals.items()
        if total
    )
    doubts = [
        f"no samples of {name}: all were lost"
        if lost and len(totals) == 1 and name in ("cpu", "wall")
        else f"no samples of {name}: in the time that was recorded, {_engine(name).if_empty}"
        for name, (total, _) in totals.items()
        if not total and not (name == "cpu" and cpu_ns is not None)
    ]
    if "cpu" in totals and cpu_ns is not None:
        doubts += _cpu_doubts(options, totals["cpu"][0], lost.total(), cpu_ns)
    if (calls := recording.event_counts.get("jdk.MethodTrace", 0)) or options.traces:
        amounts[counted(calls, "traced call")] = None
    return Outcome(
        [*amounts] or [counted(0, "sample")],
        lost,
        unmatched_warnings(recording, options.traces) + warnings + doubts,
        crashes(recording),
    )


def _engine(name: str) -> _Engine:
    return _ENGINES.get(name) or _Engine((name,), f"{{}} of {name}", "it happened too rarely")


def _describe(event: str, total: int, unit: str, is_alone: bool) -> str:
    amount = format_weight(total, unit)
    return amount if is_alone and unit == "samples" else _engine(event).amount.format(amount)


def _total(recording: Recording, event: str, options: Options) -> tuple[int, str]:
    if event == "cpu" and len(options.events) == 1:  # The usual case needs only the index.
        return recording.event_counts.get(EXECUTION_SAMPLE, 0), "samples"
    for name in _engine(event).profiles:
        if name in recording.profile_names:
            try:
                profile = make_profile(
                    recording, Request(name, keeps_time=False, needs_stacks=False)
                )
            except NothingSelected:
                continue
            return profile.total, profile.unit
    return 0, "samples"


def _cpu_doubts(options: Options, samples: int, lost: int, used_ns: int) -> Iterator[str]:
    """The kernel's account of the CPU time shows what slipped past every hook."""
    interval_ns = options.cpu_interval_ns or options.interval_ns
    used, counted_ns = format_duration(used_ns), (samples + lost) * interval_ns
    notable_ns = max(_NOTABLE_SHARE * used_ns, _NOTABLE_NS, 3 * interval_ns)
    if not samples:
        interval = format_duration(interval_ns)
        yield f"no samples: the command used {used} of CPU time, and the interval is {interval}"
    elif used_ns - counted_ns > notable_ns:
        yield f"the recording accounts for {format_duration(counted_ns)} of {used} of CPU time"
