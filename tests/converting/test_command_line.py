"""Where output goes, what errors look like, and how a run ends."""

import gzip
import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from support.command import JFRTOOL, collapsed, error_of, jfrtool
from support.recordings import ChunkBuilder, write

CHUNK = bytes(ChunkBuilder().sample("main;work"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    write(tmp_path / "in/rec.jfr", CHUNK)
    write(tmp_path / "in/rec.jfr.gz", gzip.compress(CHUNK))
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "name", "start"),
    [
        ("in/rec.jfr", "rec.html", b"<!"),
        ("in/rec.jfr.gz --flame", "rec.html", b"<!"),
        ("in/rec.jfr in/rec.jfr.gz", "merged.html", b"<!"),
        ("in/rec.jfr --jfr", "rec.out.jfr", b"FLR"),
        ("in/rec.jfr -o a.jfr", "a.jfr", b"FLR"),
        ("in/rec.jfr -o a.jfr.gz", "a.jfr.gz", b"\x1f\x8b"),
        ("in/rec.jfr -o a.collapsed", "a.collapsed", b"main;work 1"),
        ("in/rec.jfr -o a.jfr --collapsed", "a.jfr", b"main;work 1"),
        ("in/rec.jfr -o a.html --tree", "a.html", b"<!"),
    ],
)
def test_where_output_goes(folder, arguments, name, start):
    assert jfrtool("convert", *arguments.split()).stdout == ""
    assert {each.name for each in folder.iterdir()} == {"in", name}
    assert (folder / name).read_bytes().startswith(start)


@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_a_recording_can_be_piped(folder, target):
    done = jfrtool("convert", "in/rec.jfr", "--jfr", "-o", target, encoding=None)
    assert collapsed(write(folder / "piped.jfr", done.stdout)) == {"main;work": 1}


@pytest.mark.parametrize("command", ["convert", "info", "print"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (gzip.compress(b"", mtime=0), "is empty"),
        (b"Dear reader,\nthis is a letter.\n", "not a JFR recording"),
        (b"\x7fELF\2\1\1" + bytes(range(256)) * 9, "not a JFR recording"),
        (b"PK\3\4 and no more", "zip archive is cut short"),
        (b"\x1f\x8b\x08 and no more", "compressed data is cut short"),
    ],
)
def test_a_bad_input_is_one_line(folder, command, content, cause):
    if content is not None:
        write(folder / "bad.jfr", content)
    message = error_of(command, "bad.jfr")
    assert "bad.jfr" in message
    assert cause in message
    assert {each.name for each in folder.iterdir()} <= {"in", "bad.jfr"}


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("missing/a.html", "No such file"),
        ("in", "Is a directory"),
        ("in/rec.jfr/a", "Not a directory"),
    ],
)
def test_an_unwritable_output_is_one_line(output, cause):
    assert f"cannot write {output}: {cause}" in error_of(
        "convert", "in/rec.jfr", "--flame", "-o", output
    )


def test_a_full_disk_is_an_error():
    done = jfrtool("convert", "in/rec.jfr", "--flame", "-o", "/dev/full", status=1)
    assert done.stderr.endswith("cannot write /dev/full: No space left on device\n")


def test_an_input_is_never_replaced(folder):
    (folder / "link.jfr").symlink_to("in/rec.jfr")
    for inputs in ("in/rec.jfr", "in"):
        assert "it is an input" in error_of("convert", inputs, "-o", "link.jfr")
    assert (folder / "in/rec.jfr").read_bytes() == CHUNK


def test_a_failed_run_leaves_the_earlier_output(folder):
    write(folder / "rec.html", b"earlier")
    error_of("convert", "in/rec.jfr", "--lock")
    assert (folder / "rec.html").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("frobnicate", "frobnicate"),
        ("convert", "INPUT"),
        ("convert in/rec.jfr --flam", "--flam"),
        ("convert in/rec.jfr --flat --tree", "--flat and --tree"),
        ("convert in/rec.jfr --cpu --wall", "--cpu and --wall"),
        ("convert in/rec.jfr --total --count", "--total"),
        ("convert in/rec.jfr -o a.xyz", "a.xyz"),
    ],
)
def test_wrong_usage_is_one_line(arguments, named):
    assert named in error_of(*arguments.split(), status=2)


def test_help_and_version():
    assert all(name in jfrtool("--help").stdout for name in ("record", "convert", "info", "print"))
    assert "--collapsed" in jfrtool("convert", "-h").stdout
    assert jfrtool("--version").stdout.startswith("jfrtool 0.")


def test_a_small_conversion_imports_only_what_it_needs():
    done = jfrtool("convert", "in/rec.jfr", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"construct", "rich", "elftools", "multiprocessing", "jfrtool.recorder"}


@pytest.fixture
def long_recording(folder):
    return write(folder / "long.jfr", bytes(ChunkBuilder().sample("main;work", repeat=500)) * 400)


def test_a_closed_pipe_ends_it_quietly(long_recording):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([JFRTOOL, "print", long_recording], **pipes) as process:
        assert process.stdout.readline() == b"jdk.ExecutionSample {\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly_and_leaves_nothing(folder, number):
    environment = os.environ | {"TMPDIR": str(folder / "in")}
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([JFRTOOL, "convert", "-"], env=environment, **pipes) as process:
        process.stdin.write(CHUNK * 1000)  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(timeout=60) == 128 + number
        assert process.stderr.read() == b""
    assert sorted(each.name for each in folder.rglob("*")) == ["in", "rec.jfr", "rec.jfr.gz"]


def test_a_signal_that_interrupts_no_read_still_ends_the_wait_for_input():
    """As one does that comes between two reads."""
    script = (
        "import _thread, threading, jfrtool.cli.app; "
        "threading.Timer(2, _thread.interrupt_main).start(); jfrtool.cli.app.main()"
    )
    command = [sys.executable, "-P", "-c", script, "convert", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=60) == 128 + signal.SIGINT


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(long_recording, is_terminal):
    reading_end, writing_end = pty.openpty() if is_terminal else os.pipe()
    command = [JFRTOOL, "convert", "-", "--collapsed"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": writing_end}
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **pipes) as process:
        process.stdin.write(long_recording.read_bytes())
        time.sleep(0.6)  # the bar waits half a second
        assert process.communicate()[0] == b"main;work 200000\n"
    shown = os.read(reading_end, 2**16)
    os.close(reading_end)
    os.close(writing_end)
    assert (b"Indexing" in shown) == is_terminal


def test_reading_on_several_cores_changes_nothing(folder):
    chunks = [ChunkBuilder(10 * at).sample(f"main;work_{at}", repeat=5000) for at in range(3)]
    chunks[2].sample(99, thread="late")
    path = write(folder / "large.jfr", *(bytes(each) * 400 for each in chunks), b"junk")
    assert path.stat().st_size > 2**25

    def on_one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    shared = jfrtool("convert", path, "--collapsed", "-t")
    alone = jfrtool("convert", path, "--collapsed", "-t", preexec_fn=on_one_core)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert "[main tid=100];main;work_2 2000000\n" in shared.stdout
    assert "lacks the stack of 400 events" in shared.stderr


def test_a_closed_standard_input():
    assert "it is closed" in error_of("info", "-", preexec_fn=lambda: os.close(0))
