"""The stack of every thread of a running process, now."""

import errno
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from jfrtool.formats.calltree import CallTree, View
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.jfr.calls import Variable
from jfrtool.formats.names import Kind, Naming
from jfrtool.formats.observer import Observer
from jfrtool.formats.profile import Thread
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profile
from jfrtool.recorder.jvm import session as jvm
from jfrtool.recorder.jvm.agent import AlreadyRecorded
from jfrtool.recorder.jvm.thread_dump import read_threads
from jfrtool.recorder.options import Options
from jfrtool.recorder.outside import target
from jfrtool.recorder.outside.worker import Worker, await_all

_DEPTH = 2048
_JVM_DURATION = "150ms"
_ONLY_JAVA = "is being recorded, so these are only its Java frames, at a safepoint"
# What the kernel adds to "blocked".
_STATES = {"D": "uninterruptible", "T": "stopped", "t": "stopped"}


class ThreadStack(NamedTuple):
    tid: int
    name: str
    state: str
    frames: tuple[str, ...]  # leaf first
    variables: tuple[tuple[Variable, ...], ...]  # of each frame


def take_stacks(
    pid: int, library: Path, naming: Naming, wants_locals: bool
) -> tuple[list[ThreadStack], list[str]]:
    """Returns warnings too. It goes by way of a recording, so that names are as in any output."""
    with TemporaryDirectory(prefix="jfrtool-") as folder:
        path = Path(folder, "stacks.jfr")
        is_jvm = target.is_jvm(pid)
        letters = {
            tid: target.status_of(tid).get("State", " ")[0] for tid in target.threads_of(pid)
        }
        if is_jvm:
            options = Options.parse("wall", "10ms", _JVM_DURATION, _DEPTH, False)
            try:
                jvm.record(pid, path, options, library)
            except AlreadyRecorded:
                return _ask_jvm(pid, naming), [f"process {pid} {_ONLY_JAVA}"]
        else:
            _take_snapshot(pid, path, library, wants_locals)
        recording = Recording([path], Observer())
        if "wall" not in recording.profile_names:
            raise JfrtoolError(f"process {pid} ended before its stacks could be read")
        warnings = [each.message for each in recording.events("jfrtool.Warning")]
        if wants_locals and "jfrtool.FrameVariable" not in recording.event_counts:
            warnings.append("--locals shows the variables of Python functions, and found none")
        return _read_stacks(recording, letters, naming), [*dict.fromkeys(warnings)]


def _ask_jvm(pid: int, naming: Naming) -> list[ThreadStack]:
    """The states are read first, since the JVM stops its threads to list them."""
    states = {}
    for tid in target.threads_of(pid):
        status = target.status_of(tid)
        letter, own_tid = status.get("State", " ")[0], status.get("NSpid", str(tid)).split()[-1]
        states[int(own_tid)] = "running" if letter == "R" else _STATES.get(letter, "sleeping")
    return [
        ThreadStack(tid, name, states.get(tid, "running"), frames, ((),) * len(frames))
        for tid, name, frames in sorted(read_threads(jvm.thread_dump(pid), naming))
    ]


def _take_snapshot(pid: int, path: Path, library: Path, wants_locals: bool) -> None:
    process = target.check_target(pid)
    options = f"depth={_DEPTH},locals={wants_locals:d}"
    with path.open("w+b") as file:
        worker = Worker.snapshot(library, process, options, file.fileno())
        try:
            await_all([worker])
        finally:  # At Ctrl-C, none is left behind.
            worker.ask_to_end()
            (result,) = await_all([worker])
    if result.code == errno.ESRCH:
        raise JfrtoolError(f"process {pid} ended before its stacks could be read")
    if result.code:
        raise JfrtoolError(f"cannot read process {pid}: {result.message}")


def _read_stacks(
    recording: Recording, letters: dict[int, str], naming: Naming
) -> list[ThreadStack]:
    """Of several samples of a thread, as a JVM gives, the most common counts."""
    profile = make_profile(recording, Request("wall", naming=naming, keeps_time=False))
    tree = CallTree(profile, View(), display=str)
    seen: defaultdict[int, Counter[tuple[Thread, tuple[str, ...]]]] = defaultdict(Counter)
    for path, weights in tree.paths_by_thread(tree.names):
        for thread, weight in weights:
            seen[thread.tid][thread, tuple(reversed(path))] += weight
    states = _read_states(recording, letters)
    python_names = {frame.name for frame in profile.frames if frame.kind is Kind.PYTHON}
    variables: defaultdict[tuple[int, int], list[Variable]] = defaultdict(list)
    for event in recording.events("jfrtool.FrameVariable"):
        variables[event.eventThread.osThreadId, event.frame].append(Variable.of(event))

    def of_frames(tid: int, frames: tuple[str, ...]) -> tuple[tuple[Variable, ...], ...]:
        numbers = count()
        return tuple(
            (*variables[tid, next(numbers)],) if name in python_names else () for name in frames
        )

    return [
        ThreadStack(tid, thread.name, states[tid], frames, of_frames(tid, frames))
        for tid, stacks in sorted(seen.items())
        for (thread, frames), _ in stacks.most_common(1)
    ]


def _read_states(recording: Recording, letters: dict[int, str]) -> dict[int, str]:
    sleep_over_run: Counter[int] = Counter()
    for event in recording.events("profiler.WallClockSample"):
        sign = 1 if event.state == "STATE_SLEEPING" else -1
        sleep_over_run[event.sampledThread.osThreadId] += sign * event.samples
    return {
        tid: _STATES.get(letters.get(tid, ""), "sleeping") if balance > 0 else "running"
        for tid, balance in sleep_over_run.items()
    }
