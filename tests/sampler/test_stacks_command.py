"""`jfrtool stacks`."""

import os
import re
import signal
from pathlib import Path

import pytest

from support import jvms
from support.command import jfrtool
from support.outside import (
    jfrtool_as,
    observed,
    ready,
    stacks_now,
    static,
    status_of,
    statuses,
    wait_for,
)
from support.pythons import PYTHONS, SCRIPTS, python
from support.requirements import need_program
from support.sampling import run

# Counts physical frames only, as the sampler does, and names each by its own function.
GDB_SCRIPT = """
gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, names = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            address = frame.pc() - bool(names)
            names.append(gdb.execute(f"info symbol {address}", to_string=True).split()[0])
        frame = frame.older()
    print("stack", thread.ptid[1], *names)
"""


def await_sleep(pid, count):
    wait_for(lambda: sum(each["State"][0] == "S" for each in statuses(pid)) == count)


@pytest.mark.parametrize("way", ["root", "user"])
def test_names_states_and_stacks(way):
    with ready(observed(), "has_threads", way=way) as target:
        await_sleep(target.pid, 3)
        threads = stacks_now(target.pid, way=way)
    states = {name: each["state"] for name, each in threads.items()}
    asleep = dict.fromkeys(["observed", "first", "second"], "sleeping")
    assert states == {"spinner": "running", **asleep}
    assert list(threads["observed"]) == ["tid", "name", "state", "frames"]
    assert threads["observed"]["tid"] == target.pid
    assert threads["observed"]["frames"][1:4] == ["await_line", "has_threads", "main"]
    assert threads["spinner"]["frames"][:2] == ["keep_spinning", "spinner"]


def test_text_groups_threads_and_is_safe_for_a_terminal():
    with ready(observed(), "has_threads", "idle") as target:
        await_sleep(target.pid, 4)
        text = jfrtool("stacks", target.pid).stdout
        assert target.poll() is None
    assert len(text.split("\n\n")) == 3
    group = (
        r'2 threads:\n"first" tid=\d+ sleeping\n"second" tid=\d+ sleeping\n.*pause\n    sleeper\n'
    )
    assert re.search(group, text)
    assert '"\\x1b[2Jpoll\\ner" tid=' in text
    assert "\x1b" not in text


@pytest.mark.parametrize("kind", ["plain", "frame pointers", "static"])
def test_a_stopped_process_has_the_stacks_that_gdb_shows(kind, tmp_path):
    pointers = ["-fno-omit-frame-pointer"] * (kind == "frame pointers")
    program = static() if kind == "static" else observed(*pointers)
    script = tmp_path / "stacks.py"
    script.write_text(GDB_SCRIPT)
    with ready(program, "has_threads") as target:
        await_sleep(target.pid, 3)
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        ours = stacks_now(target.pid).values()
        wait_for(lambda: {each["State"][0] for each in statuses(target.pid)} == {"T"})
        options = "-nx", "-batch", "-iex", "set debuginfod enabled off"
        shown = run(need_program("gdb"), *options, "-p", target.pid, "-x", script).stdout
    own = set(run(need_program("nm"), "-j", "--defined-only", observed(*pointers)).stdout.split())

    def comparable(frames):
        """A function of libc has several names."""
        return [each if each in own else "libc" for each in frames]

    rows = [line.split()[1:] for line in shown.split("\n") if line.startswith("stack ")]
    assert {each["tid"]: comparable(each["frames"]) for each in ours} == {
        int(tid): comparable(frames) for tid, *frames in rows
    }
    assert [each["state"] for each in ours] == ["stopped"] * 4


@pytest.mark.parametrize("version", PYTHONS)
def test_python_and_native_frames_are_merged(version):
    script = SCRIPTS / "observed.py"
    line = script.read_text().split("\n").index("sys.stdin.readline()") + 1
    with ready(python(version), script) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 0x0 "))
        threads = stacks_now(target.pid, "--lines")
    leaf, *callers = threads["MainThread"]["frames"]
    assert leaf.endswith("read")
    assert f"__main__.<module>:{line}" in callers
    waiting = ";".join(threads["mail room"]["frames"])
    assert re.search(r"__main__.Inbox.wait:\d+;threading.Thread.run:\d+;", waiting)
    assert "_PyEval" not in waiting


def test_a_running_thread_that_cannot_be_stopped_is_listed_and_explained():
    with ready(observed(), "has_threads") as target:
        await_sleep(target.pid, 3)
        threads = stacks_now(target.pid, way="root without ptrace")
        assert status_of(target.pid)["TracerPid"] == "0"
    assert threads["spinner"]["frames"] == ["[no stack]"]
    assert "sleeper" in threads["first"]["frames"]


@pytest.mark.parametrize("hidden", ["schedstat", "syscall"])
def test_a_thread_is_listed_though_proc_tells_little_of_it(hidden):
    with ready(observed(), "has_threads", "idle") as target:
        await_sleep(target.pid, 4)
        hiding = f'mount --bind /dev/null /proc/{target.pid}/task/{target.pid}/{hidden} && "$@"'
        in_hiding = need_program("unshare"), "--mount", "sh", "-c", hiding, "sh"
        done = run(*in_hiding, *jfrtool_as("root"), "stacks", target.pid)
        assert target.poll() is None
    assert f'"observed" tid={target.pid} sleeping' in done.stdout
    assert ("await_line" in done.stdout) == (hidden == "schedstat")
    assert ("a thread has no stack" in done.stderr) == (hidden == "syscall")


def test_a_program_that_was_started_through_the_loader():
    with ready("/lib64/ld-linux-x86-64.so.2", observed(), "has_threads", "idle") as target:
        await_sleep(target.pid, 4)
        frames = stacks_now(target.pid)["first"]["frames"]
    assert frames[1:] == ["sleeper", "start_thread", "clone3"]


def test_a_jvm_is_asked_through_the_agent():
    with jvms.started(*jvms.java(17, "Service")) as target:
        threads = stacks_now(target.pid)
    assert "Service.main" in threads["main"]["frames"]
