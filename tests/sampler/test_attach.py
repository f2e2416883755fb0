"""`record --pid` on a JVM that is already running."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from jfrtool.formats.names import Naming
from jfrtool.recorder.jvm.files import Files
from jfrtool.recorder.jvm.thread_dump import read_threads
from jfrtool.recorder.run import wait_until
from support import jvms
from support.command import JFRTOOL, collapsed, error_of, jfrtool
from support.jvms import VERSIONS, java, started
from support.requirements import need, need_program
from support.sampling import INTERVAL_MS, Recorded, new_path

WORK = "Service.main;Service.work;Work.spin"
NOBODY = 65534


def work(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline()


def detach(pid, path, *flags):
    return jfrtool("record", "--pid", pid, "--detach", "-o", path, "-i", f"{INTERVAL_MS}ms", *flags)


@contextmanager
def recording(pid, path, *flags):
    """`record --pid`, from the moment when it samples."""
    command = [JFRTOOL, "record", "--pid", str(pid), "-o", path, "-i", f"{INTERVAL_MS}ms", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert wait_until(lambda: recorder.poll() is not None or has_started(pid), 60)
            yield recorder
            assert recorder.wait(60) == 0, recorder.stderr.read()
        finally:
            recorder.kill()


def has_started(pid):
    """`record` removes its request once the agent has answered."""
    is_recording = jfrtool("control", "status", pid, status=None).returncode == 0
    return is_recording and not leftovers(pid)


def thread_names(pid):
    names = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # it has ended
            names.append((task / "comm").read_text())
    return names


def leftovers(pid):
    own_pid = Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].split("\n")[0].split()[-1]
    names = f".attach_pid{own_pid}", f".jfrtool-{own_pid}"
    return [name for name in names if Path(f"/proc/{pid}/root/tmp/{name}").exists()]


@pytest.mark.parametrize("version", VERSIONS)
def test_two_recordings_follow_each_other(version):
    first, second = new_path("first.jfr"), new_path("second.jfr")
    with started(*java(version, "Service"), stderr=subprocess.DEVNULL) as service:
        before = work(service)
        assert str(first) in detach(service.pid, first, "-e", "cpu,wall").stderr
        during = work(service)
        assert "already being recorded" in error_of("record", "--pid", service.pid, "-o", second)
        jfrtool("control", "stop", service.pid)
        with recording(service.pid, second, "-e", "cpu" + ",alloc" * (version > 8)) as recorder:
            work(service)
            recorder.send_signal(signal.SIGINT)
        assert not leftovers(service.pid)
    assert during == before.replace("Thread-0", "Thread-1")
    assert 200 < Recorded(first).ms_under(WORK) < 400
    assert 200 < Recorded(second).ms_under(WORK) < 400
    assert any(
        "[sleeper " in each and "Work.forever" in each for each in collapsed(first, "--wall", "-t")
    )
    if version > 8:
        assert "Service.main;Service.work;byte[]" in collapsed(second, "--alloc")


def test_it_ends_after_its_duration_or_with_the_jvm_and_survives_a_kill():
    timed, killed = new_path("timed.jfr"), new_path("killed.jfr")
    with started(*java(17, "Service")) as service:
        jfrtool("record", "--pid", service.pid, "-o", timed, "-d", "300ms", "-e", "wall")
        with recording(service.pid, killed):
            work(service)
            assert wait_until(lambda: b"spin" in killed.read_bytes(), 60)
            service.kill()
            service.wait()
        Path(f"/tmp/.java_pid{service.pid}").unlink()
    assert any("Service.main" in stack for stack in collapsed(timed, "--wall"))
    assert Recorded(killed).under(WORK)


def test_many_cycles_crash_nothing_and_leave_no_threads():
    path = new_path("cycle.jfr")
    with started(*java(21, "-Xmx64m", "Churn"), stderr=subprocess.DEVNULL) as churn:
        for _ in range(5):
            events = "cpu,wall,alloc,lock,live"
            jfrtool(
                "record", "--pid", churn.pid, "-o", path, "-d", "300ms", "-i", "1ms", "-e", events
            )
            assert any("Churn." in stack for stack in collapsed(path, "--wall"))
        assert wait_until(lambda: thread_names(churn.pid).count("jfrtool\n") == 0, 60)
        assert thread_names(churn.pid).count("jfrtool agent\n") == 1


def test_root_reaches_another_users_jvm_in_other_namespaces():
    """It has its own /tmp and pid 1, and can see neither the sampler nor the output."""
    need(os.geteuid() == 0, "root")
    path = new_path("rec.jfr")
    with TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        classes = shutil.copytree(jvms.classes(), Path(folder) / "classes")
        inside = (
            "mount -t tmpfs tmpfs /tmp && "
            f'exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups "$@"'
        )
        namespaces = need_program("unshare"), "--mount", "--pid", "--mount-proc", "--kill-child"
        command = "sh", "-c", inside, "sh", jvms.home(17) / "bin/java", "-cp", classes, "Service"
        with started(*namespaces, *command, cwd="/") as outer:
            pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            for _ in range(2):
                with recording(pid, path) as recorder:
                    work(outer)
                    recorder.terminate()
                assert Recorded(path).ms_under(WORK) > 200
            maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
            assert len([each for each in maps if "libjfrsampler" in each and "r-xp" in each]) == 1
            assert not [*Path(f"/proc/{pid}/root/tmp").glob("*jfrtool*")]
    assert Path(f"{path}.old").exists()
    assert path.stat().st_uid == 0


def test_links_never_lead_out_of_the_processs_root(tmp_path):
    """It has an absolute link to a folder that we have too."""
    root, ours = tmp_path / "root", tmp_path / "ours"
    its = root / ours.relative_to("/")
    for folder in ours, its:
        folder.mkdir(parents=True)
        (folder / "file").write_text(str(folder))
    (root / "link").symlink_to(ours)
    (root / "up").symlink_to("../ours/file")
    (root / "loop").symlink_to("/loop")
    (its / "planted").symlink_to(ours / "file")
    os.mkfifo(its / "pipe")
    with ExitStack() as cleanup:
        fd = os.open(root, os.O_PATH)
        cleanup.callback(os.close, fd)
        files = Files(fd, cleanup)
        with files.open("/link/planted") as file:
            assert file.read().decode() == str(its)
        files.create("/link/planted", b"new")
        for path, reason in ("/up", "No such"), ("/loop", "Too many"), ("/link/pipe", "regular"):
            with pytest.raises(OSError, match=reason):
                files.open(path)
    assert (its / "planted").read_text() == "new"
    assert {each.name: each.read_text() for each in ours.iterdir()} == {"file": str(ours)}


def test_links_in_place_of_the_trigger_or_the_output_are_not_followed():
    need(os.geteuid() == 0, "root")
    path, precious, absent = new_path("rec.jfr"), new_path("precious"), new_path("absent")
    precious.write_text("precious")
    path.symlink_to(precious)
    os.lchown(path, NOBODY, NOBODY)
    with started(*java(17, "Service")) as service:
        assert "a link that another user" in error_of("record", "--pid", service.pid, "-o", path)
        path.unlink()
        Path(f"/tmp/.attach_pid{service.pid}").symlink_to(absent)
        path.touch()
        os.chown(path, NOBODY, NOBODY)  # so that `record` has to fetch the file
        with recording(service.pid, path) as recorder:
            work(service)
            path.unlink()
            path.symlink_to(precious)
            recorder.terminate()
    assert precious.read_text() == "precious"
    assert not absent.exists()
    assert Recorded(path).under(WORK)


@pytest.mark.parametrize("version", [8, 17, 25])
def test_stacks_shows_a_jvm_that_is_being_recorded(version):
    path = new_path("rec.jfr")
    with started(*java(version, "Service"), stderr=subprocess.DEVNULL) as service:
        detach(service.pid, path)
        work(service)
        done = jfrtool("stacks", service.pid, "--json", "--lines")
        threads = {each["name"]: each for each in json.loads(done.stdout)}
        assert Path(f"/proc/{service.pid}/task/{threads['sleeper']['tid']}").exists()
        assert " threads, and " in work(service)
    assert "only its Java frames" in done.stderr
    assert re.fullmatch(r"Service\.main:\d+", threads["main"]["frames"][-1])
    assert threads["sleeper"]["frames"][0].endswith(".misc.Unsafe.park")
    assert threads["sleeper"]["state"] == "sleeping"
    assert Recorded(path).ms_under(WORK) > 400


def test_attaching_several_times_at_once_makes_the_jvm_print_nothing():
    with started(*java(17, "Service")) as service, ThreadPoolExecutor(4) as pool:
        for done in pool.map(lambda _: jfrtool("stacks", service.pid), range(4)):
            assert "Service.main" in done.stdout
        assert " threads, and " in work(service)
        assert not leftovers(service.pid)


def test_a_thread_dump_may_have_odd_names_and_carriers():
    dump = (
        '"say "hi"\nthere" #9 daemon prio=5 os_prio=0 tid=0x7f nid=0x1f runnable\n'
        "\tat A$$Lambda$1/0x0000000800c01000.run(Unknown Source)\n\t- locked <0x1> (a A)\n"
        "\tat a.B.<init>(java.base@17.0.1/B.java:12)\n\n"
        '"carrier" #22 [40] daemon prio=5 os_prio=0 tid=0x7f  [0x7f]\n'
        "   Carrying virtual thread #21\n\tat C.run(Native Method)\n\n"
        '"VM Thread" os_prio=0 tid=0x7f nid=41 runnable\n\n'
        '"carrier":\n\tat Deadlocked.again(D.java:1)\n'
    )
    assert [*read_threads(dump, Naming(lines=True))] == [
        (31, 'say "hi"\nthere', ("A$$Lambda.run", "a.B.<init>:12")),
        (40, "carrier", ("C.run",)),
        (41, "VM Thread", ()),
    ]


def test_live_objects_are_written_by_a_recording_that_ends_paused():
    path = new_path("rec.jfr")
    with started(*java(17, "Hoard")) as hoard:
        detach(hoard.pid, path, "-e", "live")
        work(hoard)
        jfrtool("control", "pause", hoard.pid)
        jfrtool("control", "stop", hoard.pid)
    assert collapsed(path, "--live")["Hoard.main;byte[]"] > 20 << 20


@pytest.mark.parametrize("flags", [(), ("-XX:-UsePerfData",)], ids=["counters", "no counters"])
def test_a_jvm_that_disables_attaching_is_left_alone(flags):
    with started(*java(17, "-XX:+DisableAttachMechanism", *flags, "Service")) as service:
        error = error_of("record", "--pid", service.pid, "-o", new_path("rec.jfr"))
        assert "attaching is disabled in this JVM" in error
        assert " threads, and " in work(service)  # and no dump of its threads came first


@pytest.mark.parametrize("flag", ["-Xrs", "-XX:-UsePerfData"])
@pytest.mark.parametrize("version", [8, 17])
def test_a_jvm_without_sigquit_or_counters_is_reached(version, flag):
    path = new_path("rec.jfr")
    with started(*java(version, flag, "Service")) as service:
        detach(service.pid, path)
        assert " threads, and " in work(service)
    assert Recorded(path).ms_under(WORK) > 200


def test_a_program_that_only_loaded_a_jvm_gets_no_signal():
    with started(jvms.native("embedder.c"), jvms.libjvm(17)) as embedder:
        error = error_of("record", "--pid", embedder.pid, "-o", new_path("rec.jfr"))
        assert "does not handle SIGQUIT" in error
        assert embedder.poll() is None


def test_a_jvm_that_takes_no_agents_says_why():
    with started(*java(21, "-XX:-EnableDynamicAgentLoading", "Service")) as service:
        error = error_of("record", "--pid", service.pid, "-o", new_path("rec.jfr"))
        assert "-XX:+EnableDynamicAgentLoading" in error


def test_what_cannot_be_recorded_leaves_the_earlier_file():
    path = new_path("rec.jfr")
    path.write_text("earlier")
    with started(*java(8, "Service")) as service:
        pid = service.pid
        assert "need JDK 11" in error_of("record", "--pid", pid, "-o", path, "-e", "live")
        assert "cannot write" in error_of("record", "--pid", pid, "-o", path / "rec.jfr")
    assert path.read_text() == "earlier"
    assert f"there is no process {pid}" in error_of("record", "--pid", pid, "-o", path)


@pytest.mark.parametrize(
    "args", [(), ("--pid", "1", "--", "true"), ("--detach", "--", "true")], ids=" ".join
)
def test_wrong_usage(args):
    assert "--pid" in error_of("record", *args, status=2)
