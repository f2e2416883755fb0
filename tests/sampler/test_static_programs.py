"""`record -- COMMAND` for programs into which the sampler cannot be loaded."""

import os

import pytest

from support.command import JFRTOOL, error_of
from support.outside import PERF_EVENT_OPEN, denying, observed, static
from support.requirements import need_program
from support.sampling import (
    INTERVAL_MS,
    PROGRAMS,
    Recorded,
    assert_sampled,
    build,
    new_path,
    record,
    run,
)


def assert_accounted(recorded, frames, ms, in_all_ms=None):
    """A busy machine finds a program late, and what it has used by then is counted as lost."""
    assert 0 < recorded.ms_under(frames) <= 1.1 * ms + 20
    assert (recorded.samples + recorded.lost.total()) * INTERVAL_MS >= 0.8 * (in_all_ms or ms)


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_command(flag):
    recorded = record(static(flag), "works_at_once", 7, status=7)
    assert_sampled(recorded, "main;works_at_once;heavy", 400)
    assert all(stack.startswith("_start;") for stack in recorded.stacks if "heavy" in stack)
    assert "warning" not in recorded.done.stderr


@pytest.mark.parametrize("has_perf", [True, False])
def test_a_stripped_go_program(has_perf):
    program, path = new_path("observed"), new_path("rec.jfr")
    environment = os.environ | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOFLAGS": ""}
    source = PROGRAMS / "observed.go"
    run(need_program("go"), "build", "-ldflags=-s -w", "-o", program, source, env=environment)
    before = () if has_perf else denying(PERF_EVENT_OPEN)
    done = run(*before, JFRTOOL, "record", "-o", path, "-i", f"{INTERVAL_MS}ms", "--", program)
    assert done.stdout == "done\n"
    recorded = Recorded(path)
    assert_sampled(recorded, "main.worker;main.compute", 600)
    computing = [stack for stack in recorded.stacks if stack.endswith("main.compute")]
    assert all(stack.startswith("runtime.goexit") for stack in computing)


def test_a_script_whose_interpreter_is_static():
    script = new_path("script")
    script.write_text(f"#! {static()} works_at_once\n")
    script.chmod(0o755)
    assert_sampled(record(script), "heavy", 400)


def test_a_program_with_a_loader_but_no_libc():
    program = build("without_libc.c", "-nostdlib", "-fPIE", "-pie", "-Wl,--entry=start")
    processes = record(program).recording.events("jfrtool.Process")
    assert [each.name for each in processes] == ["without_libc"]


def test_static_programs_that_a_script_starts():
    recorded = record("sh", "-c", f"{static()} works_at_once; exec {static()} forks")
    assert_accounted(recorded, "works_at_once;heavy", 400, 1400)
    assert recorded.under("forks;heavy")
    assert recorded.under("forks;light")
    assert "warning" not in recorded.done.stderr


@pytest.mark.parametrize("flags", [(), ("--no-children",)])
def test_a_dynamic_program_after_a_static_one_is_sampled_once(flags):
    command = static(), "works_and_execs", observed(), "works_at_once"
    recorded = record(*command, flags=flags, input="\n")
    assert_sampled(recorded, "works_and_execs;light", 300)
    assert_accounted(recorded, "works_at_once;heavy", 400, 700)


def test_no_children():
    recorded = record(static(), "forks", flags=["--no-children"])
    assert_sampled(recorded, "forks;heavy", 400)
    assert not recorded.under("light")


def test_a_static_program_that_ends_at_once_leaves_a_valid_file():
    recorded = record(static(), "no such scenario", status=99)
    assert [each.name for each in recorded.recording.events("jfrtool.Process")] == ["observed"]


def test_those_that_end_before_they_are_found_are_reported():
    script = f"for n in $(seq 100); do {static()} none 2>/dev/null; done; true"
    assert "ended too soon to be sampled" in record("sh", "-c", script).done.stderr


def test_events_that_need_code_inside():
    message = error_of("record", "-o", new_path("rec.jfr"), "-e", "alloc", "--", static())
    assert "which is statically linked" in message
    assert "only cpu and wall" in message
    command = "env", static(), "works_at_once"
    assert "cpu and wall only" in record(*command, flags=["-e", "cpu,alloc"]).done.stderr
    assert record(*command, flags=["-e", "alloc"]).warnings == [
        f"{static()} is not recorded: it is statically linked"
    ]
