"""Runs a command under the sampler, and leaves one recording."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.child import Child
from jfrtool.recorder.destination import Destination
from jfrtool.recorder.jvm.releases import TOO_OLD, check_launcher
from jfrtool.recorder.library import original_environment, preloading_environment
from jfrtool.recorder.options import Options
from jfrtool.recorder.outcome import Outcome, assess
from jfrtool.recorder.outside.observers import check_events
from jfrtool.recorder.outside.static import StaticPrograms, spawn_traceable
from jfrtool.recorder.program import find_program, is_static
from jfrtool.recorder.run import Order

_LOOK_EVERY_S = 0.25


class FailedAfterRun(JfrtoolError):
    """The program ran, so a failure of its own keeps its exit status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.exit_status = status or 1


class _Finished(NamedTuple):
    warnings: list[str]
    failure: str | None


def record(
    command: Sequence[str], output: Path, options: Options, library: Path
) -> tuple[int, Outcome]:
    """Returns the command's exit status too."""
    program = find_program(command[0])
    check_launcher(program, options)
    is_outside = is_static(program)
    if is_outside:
        check_events(options, f"{program}, which is statically linked")
    with ExitStack() as waiting:
        with ExitStack() as writing:
            destination = Destination(output, options, writing)
            static = StaticPrograms(destination.path, options, library, writing)
            text = destination.sampler_options()
            try:
                is_preloaded = options.follows_children or not is_outside
                environment = (
                    preloading_environment(library, text)
                    if is_preloaded
                    else original_environment()
                )
                spawn = spawn_traceable if is_outside else os.posix_spawn
                child = waiting.enter_context(Child(program, command, environment, spawn))
            except JfrtoolError:
                static.remove_doorbell()
                destination.cancel()
                raise
            static.follow(child.pid, text, is_outside)
            destination.commit()
            has_ended = _await_end_of_recording(child, destination, options, static)
            is_whole = has_ended and _is_whole(destination, options)
            finished = _finish(destination, command[0], static.finish(has_ended))
        # The file is complete, and its name free, even if the program runs on.
        if finished.failure:
            raise FailedAfterRun(finished.failure, child.wait().status)
        # A command that failed has its own status, and maybe a crash to report.
        if TOO_OLD in finished.warnings and not child.wait().status:
            raise FailedAfterRun(f"{TOO_OLD}; any other events are in {output}", 0)
        cpu_ns = child.wait().cpu_ns if is_whole else None
        outcome = assess(destination.path, options, finished.warnings, cpu_ns)
        return child.wait().status, outcome


def _await_end_of_recording(
    child: Child, destination: Destination, options: Options, static: StaticPrograms
) -> bool:
    """Returns whether that is because the command has ended."""
    deadline_ns = options.duration_ns and time.monotonic_ns() + options.duration_ns
    while not child.has_ended_within(static.look(_LOOK_EVERY_S)):
        is_due = deadline_ns and time.monotonic_ns() > deadline_ns
        if is_due or destination.run.state.order == Order.STOP:
            return False
    return True


def _is_whole(destination: Destination, options: Options) -> bool:
    """Whether all of the command's time is meant to be in the recording."""
    state = destination.run.state
    is_limited = options.duration_ns or options.max_age_ns or options.max_size
    is_interrupted = state.was_paused or state.order == Order.STOP
    return options.follows_children and not is_limited and not is_interrupted


def _finish(destination: Destination, command: str, earlier: list[str]) -> _Finished:
    warnings = [*earlier, *destination.end_run()]
    try:
        is_recorded = destination.join_parts()
    except JfrtoolError as error:
        return _Finished(warnings, f"{error}; the other processes stay in {destination.name}.parts")
    cause = "; ".join(warnings) or f"{command} ended before the sampler could write"
    return _Finished(warnings, None if is_recorded else f"nothing was recorded: {cause}")
