"""`jfrtool record` as a user meets it: streams, signals, files and errors."""

import os
import pty
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.library import find_library, preloading_environment
from support.command import JFRTOOL, error_of, jfrtool
from support.requirements import ROOT, need
from support.sampling import Recorded, build, record, run


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_here():
    return sorted(each.name for each in Path().iterdir())


def executable(name, content):
    Path(name).write_bytes(content)
    Path(name).chmod(0o755)
    return f"./{name}"


def test_the_example_becomes_a_flame_graph():
    jfrtool("record", "--flame", "--", build(ROOT / "examples/server.c"), 1)
    assert "serve_request" in Path("rec.html").read_text()
    assert Recorded("rec.jfr").under("worker_loop;serve_request;handle_get;run_query")
    assert stat.S_IMODE(Path("rec.jfr").stat().st_mode) == 0o600


def test_streams_descriptors_and_status_pass_through():
    with Path("extra").open("w") as extra:
        script = f"cat; echo oops >&2; echo more >/dev/fd/{extra.fileno()}; exit 7"
        done = record("sh", "-c", script, input="in", pass_fds=[extra.fileno()], status=7).done
    assert (done.stdout, Path("extra").read_text()) == ("in", "more\n")
    assert done.stderr.startswith("oops\n")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_output_and_status_do_not_depend_on_stderr(redirection):
    script = f"{JFRTOOL} record -- sh -c 'echo hi; exit 7' {redirection}"
    assert run("sh", "-c", script, status=7).stdout == "hi\n"


def test_options_after_the_command_are_its_own():
    assert jfrtool("record", "echo", "-o", "--flame").stdout == "-o --flame\n"


def test_the_program_gets_its_environment_and_signal_state():
    environment = {"PATH": os.environ["PATH"], "ODD": "a=b c"}
    seen = dict(
        each.split("=", 1) for each in record("env", env=environment).done.stdout.splitlines()
    )
    added = {"LD_PRELOAD", "JFRTOOL_OPTIONS", "ASAN_OPTIONS"}
    assert {name: seen[name] for name in seen.keys() - added} == environment
    record("sh", "-c", "kill -PIPE $$", status=128 + signal.SIGPIPE)


def test_a_variable_without_a_name_does_not_stop_the_run():
    assert run("env", "=odd", JFRTOOL, "record", "--", "echo", "hi").stdout == "hi\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_record_reaches_the_program(number):
    command = [JFRTOOL, "record", "--", build("threads.c"), "until_killed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
        for _ in range(70):
            recorder.stdout.readline()
        recorder.send_signal(number)
        assert recorder.wait(60) == 128 + number
    assert Recorded("rec.jfr").under("sixty")


def test_record_sleeps_while_the_program_runs():
    command = [JFRTOOL, "record", "--", "sh", "-c", "echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:

        def reads():
            return int(re.search(r"syscr: (\d+)", Path(f"/proc/{recorder.pid}/io").read_text())[1])

        recorder.stdout.readline()
        before = reads()
        time.sleep(1)
        assert reads() - before < 100
        recorder.communicate(b"\n", timeout=60)


def test_suspending_record_sends_the_program_no_signal():
    listener = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, s.valid_signals()); print(flush=True);"
        "input(); print(s.sigpending())"
    )
    command = [JFRTOOL, "record", "--", sys.executable, "-c", listener]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        for number in [signal.SIGSTOP, signal.SIGCONT] * 3:
            recorder.send_signal(number)
            time.sleep(0.3)
        assert recorder.communicate(b"\n", timeout=60)[0] == b"set()\n"
    assert recorder.returncode == 0


def test_control_c_reaches_the_program_once():
    counter = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2]); print('ready', flush=True);"
        "s.sigwait([2]); exit(10 + bool(s.sigtimedwait([2], 0.5)))"
    )
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", "--wait", JFRTOOL, "record", "--", sys.executable, "-c", counter]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        os.write(keyboard, b"\x03")
        assert recorder.wait(60) == 10
    os.close(keyboard)
    os.close(terminal)


def test_a_run_without_samples_says_so_and_leaves_a_valid_file():
    recorded = record("true", flags=["-e", "cpu=1h"])
    assert "no samples" in recorded.done.stderr
    assert recorded.recording.event_counts == {"jdk.ActiveSetting": 5, "jfrtool.Process": 1}


def test_an_earlier_recording_is_kept():
    Path("a, b.jfr").write_text("earlier")
    jfrtool("record", "-o", "a, b.jfr", "--", "true")
    assert Path("a, b.jfr.old").read_text() == "earlier"
    assert Path("a, b.jfr").read_bytes().startswith(b"FLR")


def test_a_command_that_cannot_start_leaves_the_earlier_recording_in_place():
    Path("rec.jfr").write_text("earlier")
    Path("rec.jfr.old").write_text("earliest")
    assert "#!" in error_of("record", "--", executable("text", b"echo hi\n"), status=126)
    assert files_here() == ["rec.jfr", "rec.jfr.old", "text"]
    assert Path("rec.jfr").read_text() == "earlier"
    assert Path("rec.jfr.old").read_text() == "earliest"
    jfrtool("record", "true")
    assert files_here() == ["rec.jfr", "rec.jfr.old", "text"]
    assert Path("rec.jfr.old").read_text() == "earlier"


def test_the_summary_speaks_of_each_event():
    script = "import time; data = bytearray(50_000_000); time.sleep(0.1)"
    said = record(sys.executable, "-c", script, flags=["-e", "wall,alloc,lock=1h"]).done.stderr
    assert re.search(r"wrote .*: [\d,]+ samples of wall, [\d.]+ MiB allocated", said)
    assert "no samples of lock: in the time that was recorded, no thread waited" in said
    assert "CPU" not in said


def test_two_runs_cannot_share_an_output():
    done = jfrtool("record", "--", JFRTOOL, "record", "--", "true", status=1)
    assert "another record is writing it" in done.stderr


def test_a_recording_inside_a_recording_gets_its_own_processes():
    inner = [JFRTOOL, "record", "-o", Path("inner.jfr").absolute(), "--"]
    outer = record(*inner, build("processes.c"), "child")
    assert Recorded("inner.jfr").under("in_child")
    assert not outer.under("in_child")


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("missing/rec.jfr", "No such file or directory"),
        ("/proc/rec.jfr", "No such file or directory"),
        (".", "must be a regular file"),
        ("/dev/null", "must be a regular file"),
        ("-", "must be a regular file"),
    ],
)
def test_an_unwritable_output_is_refused_before_anything_runs(output, cause):
    message = error_of("record", "-o", output, "--", "touch", "ran")
    assert f"cannot write {output}: " in message
    assert cause in message
    assert not files_here()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-e", "wal"], "the events are cpu"),
        (["-i", "10"], "with a unit"),
        (["-i", "1ns"], "from 100us"),
        (["-d", "soon"], "the duration"),
        (["-j", "0"], "the depth"),
    ],
)
def test_bad_options_are_usage_errors(flags, cause):
    assert cause in error_of("record", *flags, "--", "true", status=2)


def test_an_unknown_command():
    assert "command not found" in error_of("record", "--", "no-such-command", status=127)
    executable("here", b"#!/no/such/shell\n")
    assert "write ./here" in error_of("record", "--", "here", status=127)
    assert "/no/such/shell does not exist" in error_of("record", "--", "./here", status=127)
    Path("here").chmod(0o644)
    assert "not an executable" in error_of("record", "--", "./here", status=126)


def test_a_program_for_another_system_is_refused_and_as_a_child_reported():
    image = build("processes.c").read_bytes()
    arm = executable("arm", image[:18] + (183).to_bytes(2, "little") + image[20:])
    assert "another architecture (64-bit AArch64)" in error_of("record", "--", arm)
    musl = build("processes.c", "-Wl,--dynamic-linker=/lib/ld-musl-none.so.1")
    assert "another C library" in error_of("record", "--", musl)
    script = f"{Path(arm).absolute()}; {musl}; true"
    causes = [each.rpartition(" for ")[2] for each in record("bash", "-c", script).warnings]
    assert sorted(causes) == ["another C library", "another architecture"]


def test_a_setuid_program_is_refused():
    if os.geteuid() == 0:
        program = shutil.copy(build("processes.c"), "./setuid")
        os.chown(program, 65534, 65534)
        Path(program).chmod(0o4755)
    else:
        program = need(shutil.which("su"), "su")
    assert "is setuid" in error_of("record", "--", program, "--help")


def test_a_program_that_dies_in_the_loader_is_not_an_empty_success():
    broken = executable("broken", build("processes.c").read_bytes().replace(b"libc.so", b"libX.so"))
    assert "nothing was recorded" in jfrtool("record", "--", broken, status=127).stderr
    assert files_here() == ["broken"]


def test_other_systems_are_told_that_record_needs_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(JfrtoolError, match="needs Linux"):
        find_library()


def test_a_library_in_a_folder_with_a_space_is_preloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("my tools").mkdir()
    library = Path(shutil.copy(find_library(), tmp_path / "my tools"))
    for output in ("first.jfr", "again.jfr"):
        environment = preloading_environment(library, f"file={output}")
        assert not run(build("processes.c"), "child", env=environment).stderr
        assert Recorded(output).under("in_child")
