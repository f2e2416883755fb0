"""Hard programs at 1 kHz with every engine on. Each does just what it does unprofiled."""

import os
import shutil
from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import jfrtool as api
from jfrtool.recorder.library import find_library
from support.command import JFRTOOL, collapsed
from support.requirements import need, need_program
from support.sampling import PROGRAMS, Recorded, build, new_path, plugin, record, run

NOBODY = 65534
EVENTS = ["cpu", "wall", "alloc", "lock", "page-faults=20"]
CPU, WALL, PERF = "jdk.ExecutionSample", "profiler.WallClockSample", "jfrtool.PerfSample"
MALLOC, FREE, LOCK = "profiler.Malloc", "profiler.Free", "profiler.NativeLock"

C_SCENARIOS = [
    "timed_waits",
    "short_sleeps",
    "reexecs",
    "fork_storm",
    "forks_when_large",
    "short_threads",
    "own_timer_and_fault_handler",
    "recovers_from_stack_overflows",
    "blocks_all_signals",
    "closes_all_descriptors",
    "coroutines",
]
LANGUAGES = ["go", "rust"]  # whose locks are not libc's


@cache
def public_folder():
    folder = TemporaryDirectory(prefix="jfrtool-stress-")
    Path(folder.name).chmod(0o755)
    return folder


@cache
def published(file):
    """A copy that any user can run."""
    copy = Path(shutil.copy(file, public_folder().name))
    copy.chmod(0o755)
    return copy


@cache
def command_of(scenario):
    program = new_path(scenario)
    if scenario == "go":
        environment = os.environ | {"CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOFLAGS": ""}
        run(need_program("go"), "build", "-o", program, PROGRAMS / "stress.go", env=environment)
        return (published(program),)
    if scenario == "rust":
        run(need_program("rustc"), "-O", "--edition=2021", PROGRAMS / "stress.rs", "-o", program)
        return (published(program),)
    if scenario in C_SCENARIOS:
        return published(build("stress.c")), scenario
    libraries = map(published, (plugin("first"), plugin("other")))
    return published(build("stress_loader.cpp")), scenario, *libraries


def run_quietly(*command, **options):
    return run(*command, input="", timeout=300, **options)


@cache
def unprofiled_output(scenario):
    return run_quietly(*command_of(scenario)).stdout


def by_command(folder, *command):
    flags = "-o", folder / "rec.jfr", "-i", "1ms", "-e", ",".join(EVENTS)
    return run_quietly(JFRTOOL, "record", *flags, "--", *command)


def as_root(folder, command):
    need(os.geteuid() == 0, "root")
    return by_command(folder, *command)


def under_seccomp(folder, command):
    """Around `record` itself, the filter would make it refuse the perf event."""
    return by_command(folder, build("sandbox.c"), *command)


def as_nobody(folder, command):
    """By preloading, since that user may be unable to read this Python."""
    change = []
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
        change = [need_program("setpriv"), "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    events = "".join(f"event={event}," for event in EVENTS)
    options = f"JFRTOOL_OPTIONS={events}interval=1000000,file={folder}/rec.jfr"
    preload = f"LD_PRELOAD={published(find_library())}"
    return run_quietly(*change, "env", preload, options, *command, cwd=folder)


def perf_is_open_to_users():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2


@pytest.mark.parametrize("way", [as_root, as_nobody, under_seccomp], ids=lambda way: way.__name__)
@pytest.mark.parametrize("scenario", [*C_SCENARIOS, "loads_throws_and_allocates", *LANGUAGES])
def test_stress(scenario, way):
    expected = {CPU, WALL, MALLOC, FREE} | (set() if scenario in LANGUAGES else {LOCK})
    if way is as_root or (way is as_nobody and perf_is_open_to_users()):
        expected.add(PERF)
    with TemporaryDirectory(dir=public_folder().name) as name:
        done = way(Path(name), command_of(scenario))
        assert done.stdout == unprofiled_output(scenario) != ""
        recording = api.open(*Path(name).iterdir(), strict=True)
        assert expected <= recording.event_counts.keys(), done.stderr
        messages = {each.message for each in recording.events("jfrtool.Warning")}
        assert not [each for each in messages if "ends" in each or "from here on" in each]


def test_sampling_each_page_fault_at_the_end_of_a_stack_makes_progress():
    command = command_of("recovers_from_stack_overflows")
    assert record(*command, flags=["-i", "1ms", "-e", "cpu,page-faults"]).under("recurse")


def test_a_container_without_perf_gets_timers_and_is_told(tmp_path):
    path = tmp_path / "rec.jfr"
    recorder = JFRTOOL, "record", "-o", path, "-i", "1ms", "--"
    done = run_quietly(build("sandbox.c"), *recorder, *command_of("coroutines"))
    recorded = Recorded(path)
    settings = {each.name: each.value for each in recorded.recording.events("jdk.ActiveSetting")}
    assert settings["engine"] == "timer"
    assert "timer" in done.stderr
    assert recorded.under("work")


def test_a_pool_of_workers_is_one_report_that_splits_by_process(tmp_path):
    by_command(tmp_path, build("stress.c"), "pool_of_workers")
    assert [each.name for each in tmp_path.iterdir()] == ["rec.jfr"]
    jobs = defaultdict(set)
    for stack in collapsed(tmp_path / "rec.jfr", "--cpu", "--processes"):
        process, *frames = stack.split(";")
        jobs[process].update(frame for frame in frames if frame.endswith("_job"))
    expected = [["first_job"], ["fourth_job"], ["second_job"], ["third_job"]]
    assert sorted(sorted(each) for each in jobs.values() if each) == expected
