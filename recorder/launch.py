"""Runs a command under the sampler, and leaves one recording."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.formats.units import format_duration
from jfrtool.recorder import child
from jfrtool.recorder.destination import Destination
from jfrtool.recorder.events import count_samples
from jfrtool.recorder.library import preloading_environment
from jfrtool.recorder.options import Options
from jfrtool.recorder.program import check_preloadable, find_program

# Less than this goes unremarked: processes also use CPU time as they die.
_NOTABLE_SHARE = 0.2
_NOTABLE_NS = 300 * 10**6


class Outcome(NamedTuple):
    status: int
    samples: int
    lost: dict[str, int]  # samples by cause
    warnings: list[str]


class FailedAfterRun(JfrtoolError):
    """The program ran, so a failure of its own keeps its exit status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.exit_status = status or 1


def record(command: Sequence[str], output: Path, options: Options, library: Path) -> Outcome:
    program = find_program(command[0])
    check_preloadable(program)
    with ExitStack() as cleanup:
        destination = Destination(output, cleanup)
        try:
            told = options.for_sampler(destination.path, destination.run)
            ending = child.run(program, command, preloading_environment(library, told))
        except JfrtoolError:
            destination.cancel()
            raise
        warnings = destination.end_run()
        try:
            is_recorded = destination.join_parts()
        except JfrtoolError as error:
            message = f"{error}; the other processes stay in {output}.parts"
            raise FailedAfterRun(message, ending.status) from error
    if not is_recorded:
        cause = "; ".join(warnings) or f"{command[0]} ended before the sampler could write"
        raise FailedAfterRun(f"nothing was recorded: {cause}", ending.status)

    recording = Recording([destination.path], Observer())
    samples = recording.event_counts.get("jdk.ExecutionSample", 0)
    lost: dict[str, int] = {}
    for event in recording.events("jfrtool.LostSamples"):
        lost[event.cause] = lost.get(event.cause, 0) + event.count
    warnings += _doubts(options, samples, sum(lost.values()), ending.cpu_ns)
    return Outcome(ending.status, count_samples(recording), lost, warnings)


def _doubts(options: Options, samples: int, lost: int, used_ns: int) -> Iterator[str]:
    """The kernel's account of the CPU time shows what slipped past every hook."""
    if not (interval_ns := options.cpu_interval_ns):
        return
    used, counted_ns = format_duration(used_ns), (samples + lost) * interval_ns
    is_meant_whole = options.follows_children and options.duration_ns is None
    notable_ns = max(_NOTABLE_SHARE * used_ns, _NOTABLE_NS, 3 * interval_ns)
    if not samples:
        interval = format_duration(interval_ns)
        yield f"no samples: the command used {used} of CPU time, and the interval is {interval}"
    elif is_meant_whole and used_ns - counted_ns > notable_ns:
        yield f"the recording accounts for {format_duration(counted_ns)} of {used} of CPU time"
