"""A crash kills the program as it would have, and is the last thing in its recording."""

import os
import signal
import subprocess
import sys
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV

import pytest

from support import peers
from support.command import collapsed, info, jfrtool
from support.requirements import need_program
from support.sampling import (
    PROGRAMS,
    assert_sampled,
    assert_unharmed,
    build,
    new_path,
    preloaded,
    record,
    run,
)

WAYS = {
    "fault": (SIGSEGV, "dies;die_by;doomed"),
    "raise": (SIGSEGV, "dies;die_by;raise"),
    "bus": (SIGBUS, "dies;die_by"),
    "illegal": (SIGILL, "dies;die_by"),
    "division": (SIGFPE, "dies;die_by"),
    "abort": (SIGABRT, "abort;raise"),
    "assert": (SIGABRT, "__assert_fail"),
    "overflow": (SIGSEGV, "recurse;recurse;recurse"),
    "thread overflow": (SIGSEGV, "recurse;recurse;recurse"),
    "handler raises": (SIGSEGV, "die_by;doomed"),
    "handler aborts": (SIGABRT, "die_by;doomed"),
    "one-shot handler": (SIGSEGV, "die_by;doomed"),
    "threads at once": (SIGSEGV, "crash_together;doomed"),
}


def crashes_of(recorded):
    return [each.signal for each in recorded.recording.events("jfrtool.Crash")]


@pytest.mark.parametrize("way", WAYS)
def test_the_crash_and_the_last_samples_are_in_the_file(way):
    number, frames = WAYS[way]
    recorded = record(build("crashes.c"), "dies", way, status=128 + number)
    assert crashes_of(recorded) == [number.name]
    (stack,) = collapsed("--event", "jfrtool.Crash", recorded.path)
    assert frames in stack
    assert_sampled(recorded, "last_moments", 100)
    assert recorded.done.stdout == "handled\n" * ("handler" in way)


@pytest.mark.parametrize("way", [*(each for each in WAYS if "thread" not in each), "tight stack"])
def test_a_debugger_sees_the_same_death(way, tmp_path):
    command = build("crashes.c", "-Wl,-z,now"), "observed", way
    assert run(*command, env=preloaded(tmp_path / "rec.jfr")).stdout == run(*command).stdout
    assert way == "tight stack" or info(tmp_path / "rec.jfr.parts")["crashes"]


def test_a_core_is_dumped_if_it_would_have_been(tmp_path):
    def status_with(environment):
        command = [build("crashes.c"), "dumps_core"]
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as program:
            return os.waitpid(program.pid, 0)[1]

    assert status_with(preloaded(tmp_path / "rec.jfr")) == status_with(None)


def test_record_info_and_other_readers_show_the_crash():
    recorded = record(build("crashes.c"), "dies", "fault", status=128 + SIGSEGV)
    assert "crashed: SIGSEGV at address 0x18 in thread" in recorded.done.stderr
    assert "\n  doomed\n  die_by\n" in recorded.done.stderr
    assert "\n    doomed\n    die_by\n" in jfrtool("info", recorded.path).stdout
    (crash,) = info(recorded.path)["crashes"]
    assert (crash["signal"], crash["address"], crash["frames"][0]) == ("SIGSEGV", 24, "doomed")
    assert "doomed" in peers.jfr(17, "print", "--events", "jfrtool.Crash", recorded.path)


def test_a_program_reads_back_and_keeps_its_own_handlers():
    recorded = assert_unharmed(build("crashes.c"), "keeps_its_own_handlers")
    assert not crashes_of(recorded)
    assert_sampled(recorded, "last_moments", 100)


def test_a_signal_that_was_ignored_at_the_start_stays_so():
    def ignore():
        signal.signal(SIGABRT, signal.SIG_IGN)

    assert not crashes_of(record("sh", "-c", "kill -ABRT $$", preexec_fn=ignore))


def test_faulthandler_reports_first():
    script = "import ctypes\ndef doomed(): ctypes.string_at(24)\ndoomed()"
    recorded = record(sys.executable, "-X", "faulthandler", "-c", script, status=128 + SIGSEGV)
    assert "Fatal Python error: Segmentation fault" in recorded.done.stderr
    (crash,) = info(recorded.path)["crashes"]
    assert any(frame.endswith("doomed") for frame in crash["frames"])


def test_go_handles_its_own_faults():
    program = new_path("crashes")
    environment = os.environ | {"CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOFLAGS": ""}
    run(need_program("go"), "build", "-o", program, PROGRAMS / "crashes.go", env=environment)
    recorded = assert_unharmed(program, status=2)
    assert "nil pointer dereference" in recorded.done.stdout
    assert "signal arrived during cgo execution" in recorded.done.stderr


def test_rust_reports_its_own_stack_overflow():
    program = new_path("overflows")
    run(need_program("rustc"), "-o", program, PROGRAMS / "overflows.rs")
    assert "has overflowed its stack" in record(program, status=128 + SIGABRT).done.stderr


def test_a_jvm_writes_its_own_report():
    java = peers.jdk_tool(17, "java")
    command = "sh", "-c", f"ulimit -c 0; exec {java} -Xshare:auto {PROGRAMS / 'Crashes.java'}"
    recorded = record(*command, status=128 + SIGABRT)
    assert recorded.done.stdout.startswith("caught 200\n")
    assert any(recorded.path.parent.glob("hs_err_pid*.log"))
    assert crashes_of(recorded) == ["SIGABRT"]
