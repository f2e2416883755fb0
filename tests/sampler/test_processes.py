"""Every process of a command ends up in one file, with its last samples."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.command import JFRTOOL, collapsed
from support.requirements import need
from support.sampling import Recorded, assert_sampled, assert_unharmed, build, record

EXECS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat"]
CHILDREN = ["fork", "forkpty", "vfork", "posix_spawn", "posix_spawnp", "system"]


def processes_of(stacks, function):
    return {stack.partition(";")[0] for stack in stacks if function in stack.split(";")}


@pytest.mark.parametrize("way", EXECS + CHILDREN)
def test_the_next_program_is_followed(way):
    recorded = record(build("processes.c"), "continues_by", way)
    assert_sampled(recorded, "in_parent", 100)
    assert_sampled(recorded, "in_child", 100)
    assert recorded.lost["process starting"] < 10
    stacks = collapsed("--processes", recorded.path)
    is_one_process = processes_of(stacks, "in_parent") == processes_of(stacks, "in_child")
    assert is_one_process == (way in EXECS)


@pytest.mark.parametrize("way", ["execv", "fork", "vfork", "posix_spawn", "system"])
def test_no_children_keeps_to_one_process(way):
    recorded = record(build("processes.c"), "continues_by", way, flags=["--no-children"])
    assert recorded.under("in_parent")
    assert bool(recorded.under("in_child")) == (way == "execv")


def test_no_children_takes_the_sampler_out_of_their_environment():
    recorded = record("sh", "-c", "env; true", flags=["--no-children"])
    assert "PATH=" in recorded.done.stdout
    assert "libjfrsampler" not in recorded.done.stdout


@pytest.mark.parametrize(
    ("way", "status"),
    [
        ("return", 0),
        ("atexit", 0),
        ("_exit", 0),
        ("_Exit", 0),
        ("quick_exit", 0),
        ("system call", 7),
        ("handler", signal.SIGTERM),
        ("abort", 128 + signal.SIGABRT),
    ],
)
def test_the_last_samples_are_written(way, status):
    assert_sampled(record(build("processes.c"), "ends_by", way, status=status), "in_parent", 100)


def test_a_failed_exec_leaves_the_recording_going():
    assert_sampled(assert_unharmed(build("processes.c"), "survives_failed_exec"), "in_child", 200)


@pytest.mark.parametrize("event", ["cpu", "cpu-clock"])
def test_no_signal_survives_exec_and_the_mask_does(event):
    recorded = record(build("processes.c"), "execs_itself", 300, flags=["-e", f"{event}=100us"])
    assert recorded.under("in_parent")


def test_forks_from_several_threads():
    recorded = assert_unharmed(build("processes.c"), "forks_among_threads")
    stacks = collapsed("--processes", recorded.path)
    assert len(processes_of(stacks, "in_child")) > 10


def test_a_large_process_can_fork_at_a_short_interval():
    recorded = record(build("processes.c"), "forks_when_large", flags=["-i", "1ms"])
    assert recorded.under("forks_when_large")


def test_children_without_samples_leave_nothing_to_merge():
    recorded = record("sh", "-c", "for n in $(seq 50); do env true; done", flags=["-i", "1h"])
    assert len(list(recorded.recording.events("jfrtool.Process"))) == 1


def test_a_shell_command_after_clearenv_is_reported():
    recorded = record(build("processes.c"), "clears_and_runs_a_shell")
    assert "the environment was cleared" in recorded.warnings[0]


def test_children_that_may_not_write_are_reported():
    need(os.geteuid() == 0, "root, to change user")
    recorded = assert_unharmed(build("confined.c"), "drops_privileges")
    assert_sampled(recorded, "work", 300)
    assert "children of confined are not recorded" in recorded.warnings[0]
    assert "ld.so" not in recorded.done.stderr


def test_cpu_time_that_escaped_is_reported():
    escape = f"JFRTOOL_OPTIONS= {build('threads.c')} shares 1"
    recorded = record("sh", "-c", f"{build('processes.c')} child; {escape}")
    assert "the recording accounts for" in recorded.done.stderr


def test_the_program_runs_on_after_the_duration():
    recorded = record(build("processes.c"), "runs_on", flags=["-d", "1s"])
    assert recorded.done.stdout == "done\n"
    assert_sampled(recorded, "in_parent", 100)
    assert not recorded.under("in_child")


def start_recording(path, *command):
    return subprocess.Popen(
        [JFRTOOL, "record", "-o", path, "-i", "4ms", "--", *command],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        text=True,
    )


def test_a_daemon_is_recorded_until_the_command_ends_and_lives_on(tmp_path):
    path = tmp_path / "rec.jfr"
    with start_recording(path, build("processes.c"), "leaves_a_daemon") as recorder:
        assert recorder.wait(60) == 0
        finished = path.read_bytes()
        output, errors = recorder.communicate(timeout=60)
    assert output == "done\n"
    assert "processes outlived the command" in errors
    assert_sampled(Recorded(path), "in_child", 200)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], finished)


def test_each_part_is_readable_when_record_is_killed(tmp_path):
    path = tmp_path / "rec.jfr"
    with start_recording(path, build("processes.c"), "works_with_a_child") as recorder:
        pids = {recorder.stdout.readline(), recorder.stdout.readline()}
        recorder.kill()
        recorder.communicate(timeout=60)
    assert len(pids) == 2
    assert_sampled(Recorded(path), "in_parent", 200)
    assert_sampled(Recorded(Path(f"{path}.parts")), "in_child", 200)

    record_again = start_recording(path, "true")
    record_again.communicate(timeout=60)
    assert {each.name for each in tmp_path.iterdir()} == {
        "rec.jfr",
        "rec.jfr.old",
        "rec.jfr.old.parts",
    }
