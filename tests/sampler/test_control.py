"""`jfrtool control`."""

import os
import shutil
import signal
import stat
import sys
import tempfile
from pathlib import Path

import pytest

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.control import connect
from jfrtool.recorder.library import find_library
from jfrtool.recorder.run import Order
from support import peers
from support.command import JFRTOOL, collapsed, error_of, info, jfrtool
from support.requirements import need, need_program
from support.sampling import Recorded, assert_sampled, build, preloaded
from support.serving import await_condition, serving, status_of, under_preload, under_record

NOBODY = 65534


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("way", ["record", "record's own pid", "preload"])
def test_pause_resume_dump_and_stop(way, tmp_path):
    path = tmp_path / "rec.jfr"
    with (under_preload if way == "preload" else under_record)(path) as server:
        pid = server.process.pid if way == "record's own pid" else server.pid
        server.do("first", 200)
        assert jfrtool("control", "pause", pid).stderr == f"paused: {path}\n"
        assert status_of(pid)["state"] == "paused"
        server.do("second", 500)
        server.do("second", 100, by="child")
        jfrtool("control", "resume", pid)
        server.do("third", 200)
        jfrtool("control", "dump", pid, "-o", "dump.jfr")
        server.do("third", 200)
        jfrtool("control", "stop", pid)
        finished = path.read_bytes()
        assert sorted(each.name for each in tmp_path.iterdir()) == ["dump.jfr", "rec.jfr"]
        server.do("second", 100)
        server.do("second", 100, by="child")
        server.do("descriptors")
        assert "is not being recorded" in error_of("control", "resume", pid)
        assert "warning" not in server.end()
    assert path.read_bytes() == finished
    for recorded, third_ms in ((Recorded(tmp_path / "dump.jfr"), 200), (Recorded(path), 400)):
        assert_sampled(recorded, "first", 200)
        assert_sampled(recorded, "third", third_ms)
        assert not recorded.under("second")
        assert recorded.lost.total() < 25
        assert stat.S_IMODE(recorded.path.stat().st_mode) == 0o600


def test_paused_time_is_not_missed_by_record(tmp_path):
    with under_record(tmp_path / "rec.jfr") as server:
        server.do("first", 50)
        jfrtool("control", "pause", server.pid)
        server.do("second", 600)
        assert "warning" not in server.end()


def test_a_pause_holds_for_every_engine_and_makes_no_leaks(tmp_path):
    script = """
def before(): return bytearray(50_000_000)
def meanwhile(): import time; time.sleep(0.6); return bytearray(50_000_000)
input(); block = before(); print(1)
input(); del block; block = meanwhile(); print(1)
input(); print(1); import os; os._exit(0)
"""
    command = JFRTOOL, "record", "-e", "cpu,wall,alloc", "--", sys.executable, "-uc", script
    with serving(*command) as server:
        jfrtool("control", "pause", server.process.pid)
        server.do("nothing")
        jfrtool("control", "resume", server.process.pid)
        server.do("nothing")
    assert not any("meanwhile" in stack for stack in collapsed("--wall", "rec.jfr"))
    allocated = collapsed("--nativemem", "rec.jfr")
    assert sum(size for stack, size in allocated.items() if "before" in stack) >= 50_000_000
    assert allocated.total() < 100_000_000
    assert collapsed("--leak", "rec.jfr").total() < 50_000_000


def test_any_process_stands_for_all_and_a_dump_holds_all(tmp_path):
    with under_record(tmp_path / "rec.jfr", "--max-age", "1h", "--max-size", "2MB") as server:
        server.do("first", 200)
        server.do("second", 200, by="child")
        worker = server.do("third", 200, by="worker")
        server.do("descriptors")
        status = status_of(worker)
        assert (status["processes"], status["events"]) == (2, ["cpu"])
        assert (status["max_size"], status["max_age_ns"]) == (2 * 10**6, 3600 * 10**9)
        assert "State      recording\n" in jfrtool("control", "status", worker).stdout
        jfrtool("control", "dump", worker)
        message = error_of("control", "dump", worker, "-o", "rec.jfr")
        assert "it is the recording itself" in message
    (dump,) = map(Recorded, tmp_path.glob(f"dump-{worker}-*.jfr"))
    for function in ("first", "second", "third"):
        assert_sampled(dump, function, 200)
    assert peers.jfr_stacks(17, dump.path) == collapsed("--raw-names", dump.path)


def test_a_crash_during_a_pause_is_recorded(tmp_path):
    with under_record(tmp_path / "rec.jfr") as server:
        jfrtool("control", "pause", server.pid)
        server.process.stdin.write("self crash 0\n")
        server.end(128 + signal.SIGABRT)
    assert [each["signal"] for each in info("rec.jfr")["crashes"]] == ["SIGABRT"]


def test_a_stopped_process_obeys_when_it_continues(tmp_path, monkeypatch):
    monkeypatch.setattr("jfrtool.recorder.control._PATIENCE_S", 0.5)
    with under_preload(tmp_path / "rec.jfr") as server, connect(server.pid) as run:
        os.kill(server.pid, signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, server.pid, os.WSTOPPED)
            with pytest.raises(JfrtoolError, match="does not answer"):
                run.give(Order.STOP)
        finally:
            os.kill(server.pid, signal.SIGCONT)
        await_condition(lambda: not Path("rec.jfr.parts").exists())


def test_a_process_that_uses_the_api():
    script = "import jfrtool\nwith jfrtool.record('rec.jfr'):\n input(); print(1); input()"
    with serving(sys.executable, "-uc", script) as server:
        jfrtool("control", "dump", server.process.pid, "-o", "dump.jfr")
        jfrtool("control", "stop", server.process.pid)
        server.process.stdin.write("\n")
        assert not server.end()
    assert info("dump.jfr")["events"]["jfrtool.Process"]


def test_root_reaches_into_other_namespaces(tmp_path):
    need(os.geteuid() == 0, "root")
    (tmp_path / "private").mkdir()
    variables = preloaded(tmp_path / "private/rec.jfr")
    enter = 'mount -t tmpfs none private; exec env "$@"'
    with serving(
        *(need_program("unshare"), "--map-root-user", "--mount", "--net", "--pid", "--fork"),
        *("--mount-proc", "sh", "-ec", enter, "sh"),
        *(f"{name}={variables[name]}" for name in ("LD_PRELOAD", "JFRTOOL_OPTIONS")),
    ) as server:
        outer = server.process.pid
        (pid,) = Path(f"/proc/{outer}/task/{outer}/children").read_text().split()
        assert server.pid == 1
        server.do("first", 200)
        jfrtool("control", "pause", pid)
        server.do("second", 100)
        jfrtool("control", "dump", pid, "-o", "dump.jfr")
        jfrtool("control", "stop", pid)
    assert not any(Path("private").iterdir())
    assert_sampled(Recorded("dump.jfr"), "first", 200)
    assert not Recorded("dump.jfr").under("second")


def outcome_as(user, pid):
    """In a fork of this process, since another user may not be able to read the interpreter."""
    if not (child := os.fork()):
        try:
            os.setgid(user)
            os.setuid(user)
            with connect(pid) as run:
                run.give(Order.PAUSE)
            os._exit(0)
        except JfrtoolError as error:
            os._exit(1 if "only root and the user who started" in str(error) else 2)
        finally:
            os._exit(3)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_only_the_same_user_and_root_may():
    need(os.geteuid() == 0, "root, to change user")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        program, library = (
            shutil.copy(each, folder) for each in (build("obedient.c"), find_library())
        )
        environment = preloaded(f"{folder}/rec.jfr") | {"LD_PRELOAD": library}
        with serving(program=program, env=environment, user=NOBODY, group=NOBODY) as server:
            assert outcome_as(NOBODY - 1, server.pid) == 1
            assert status_of(server.pid)["state"] == "recording"
            assert outcome_as(NOBODY, server.pid) == 0
            assert jfrtool("control", "resume", server.pid).stderr.startswith("recording")


def test_a_process_takes_no_orders_from_a_file_that_others_can_write(tmp_path):
    with under_preload(tmp_path / "rec.jfr") as server, connect(server.pid) as run:
        next(tmp_path.glob("*.parts/*.run")).chmod(0o666)
        assert "other users can write" in error_of("control", "pause", server.pid)
        assert not run._run.give(Order.STOP, patience_s=0.6)
        server.do("first", 100)
        server.end()
    assert_sampled(Recorded("rec.jfr"), "first", 100)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["status", 2**22 + 1], 1, "there is no process"),
        (["status", "self"], 1, "is not being recorded"),
        (["halt", "self"], 2, "'status', 'pause'"),
        (["stop", "self", "-o", "x"], 2, "-o goes with dump"),
    ],
)
def test_mistakes(arguments, status, cause):
    arguments = [os.getpid() if each == "self" else each for each in arguments]
    assert cause in error_of("control", *arguments, status=status)
