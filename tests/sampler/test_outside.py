"""`record --pid` for processes that are not JVMs."""

import json
import os
import shutil
import signal
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

from jfrtool.recorder.outside.target import explain_refusal
from support.command import JFRTOOL, collapsed, error_of, jfrtool
from support.outside import (
    WAYS,
    attached,
    jfrtool_as,
    observed,
    ready,
    record_by_pid,
    run_to_end,
    running,
    stacks_now,
    status_of,
    statuses,
    wait_for,
)
from support.pythons import PYTHONS, SCRIPTS, environment, judge_chains, python
from support.requirements import need, need_program
from support.sampling import (
    INTERVAL_MS,
    Recorded,
    assert_sampled,
    new_path,
    plugin,
    record,
    run,
)

BY_STOPS = "root without perf"
DEBUG_FILES = Path("/usr/lib/debug")
BURNERS = "heavy", "light", "descend"


def burning(recorded):
    return {stack for stack in recorded.stacks if stack.endswith(BURNERS)}


@cache
def recorded_inside():
    return record(observed(), "works", input="\n")


def cpu_ms_of(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def let_work(pid, ms):
    start = cpu_ms_of(pid)
    wait_for(lambda: cpu_ms_of(pid) > start + ms)


@pytest.mark.parametrize("way", [*WAYS, "root without ptrace"])
def test_stacks_equal_those_taken_inside(way):
    recorded = record_by_pid(observed(), "works", way=way)
    assert burning(recorded) == burning(recorded_inside())
    assert len(burning(recorded)) == 4
    assert_sampled(recorded, "works;heavy", 600)
    assert_sampled(recorded, "late_thread;light", 300)
    assert collapsed(recorded.path, "--thread", "late").total() >= recorded.under("light") / 3
    assert 1170 <= (recorded.samples + recorded.lost.total()) * INTERVAL_MS <= 1400
    assert not recorded.warnings


@pytest.mark.parametrize("way", ["root", "user"])
def test_perf_stops_no_thread(way):
    with ready(observed(), "has_threads", way=way) as target:
        spinner = spinner_of(target.pid)
        before = status_of(spinner)["voluntary_ctxt_switches"]
        with attached(target.pid, way=way) as attachment:
            let_work(spinner, 400)
            after = status_of(spinner)["voluntary_ctxt_switches"]
            attachment.process.send_signal(signal.SIGINT)
            assert attachment.result().ms_under("keep_spinning") >= 200
        assert before == after
        assert target.poll() is None


@pytest.mark.parametrize("way", ["root", BY_STOPS, "root without ptrace"])
def test_a_stack_deeper_than_the_copy_is_whole_or_marked(way):
    recorded = record_by_pid(observed(), "goes_deep", way=way)
    deep = {stack: n for stack, n in recorded.stacks.items() if stack.endswith("descend")}
    whole = {stack: n for stack, n in deep.items() if not stack.startswith("[truncated];descend")}
    if "without ptrace" not in way:
        assert {stack.count("descend") for stack in whole} >= {100, 300}
        assert all(stack.startswith("_start;") and "goes_deep;descend" in stack for stack in whole)
        assert sum(whole.values()) >= 0.9 * sum(deep.values())
    else:
        assert not [stack for stack in whole if stack.count("descend") > 32]
        assert recorded.failed_walks["beyond perf's copy"] * INTERVAL_MS >= 360


@pytest.mark.parametrize("way", ["root", "user"])
def test_time_in_the_kernel_goes_to_the_caller(way):
    recorded = record_by_pid(observed(), "calls_the_kernel", way=way)
    assert_sampled(recorded, "in_kernel", 800)


@pytest.mark.parametrize("way", ["root", "user without perf"])
@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_wall_reads_blocked_threads_without_waking_them(way, pointers):
    def switches():
        return [each["voluntary_ctxt_switches"] for each in statuses(target.pid)]

    with ready(observed(pointers), "has_threads", "idle", way=way) as target:
        wait_for(lambda: all(each["State"][0] == "S" for each in statuses(target.pid)))
        before = switches()
        with attached(target.pid, "-e", "wall", "-d", "1s", way=way) as attachment:
            recorded = attachment.result()
        assert switches() == before
    each = recorded.under("has_threads;await_line")
    assert each
    assert recorded.under("start_thread;sleeper") == 2 * each
    assert recorded.under("start_thread;poller;epoll_wait") == each
    assert recorded.stacks.total() == 4 * each


@pytest.mark.parametrize("way", ["root", BY_STOPS])
def test_wall_counts_running_and_sleeping_threads_alike(way):
    with (
        ready(observed(), "has_threads") as target,
        attached(target.pid, "-e", "cpu,wall", way=way) as attachment,
    ):
        start = time.monotonic()
        let_work(wait_for(lambda: spinner_of(target.pid)), 500)
        elapsed_ms = (time.monotonic() - start) * 1000
        attachment.process.terminate()
        recorded = attachment.result()
    asleep = collapsed(recorded.path, "--wall", "--thread", "first").total()
    spinning = collapsed(recorded.path, "--wall", "--state", "runnable", "-I", "keep_spinning")
    assert asleep * INTERVAL_MS >= 0.6 * elapsed_ms
    assert 0.6 * asleep <= spinning.total() <= asleep + 1
    assert recorded.under("keep_spinning") == recorded.samples


def spinner_of(pid):
    return next((each["Pid"] for each in statuses(pid) if each["Name"] == "spinner"), None)


@pytest.mark.parametrize("version", PYTHONS)
def test_python_stacks_are_never_torn(version):
    way = WAYS[PYTHONS.index(version) % len(WAYS)]
    command = python(version), SCRIPTS / "observed.py", SCRIPTS / "chains.py", 1.5
    recorded = record_by_pid(*command, flags=("-i", "1ms"), way=way, env=environment(version))
    possible, impossible = judge_chains(recorded.stacks)
    assert not impossible
    assert len(possible) >= 8


def test_stops_make_no_wait_fail():
    flags = "-e", "cpu,wall", "-i", "100us"
    recorded = record_by_pid(observed(), "waits_between_bursts", flags=flags, way=BY_STOPS)
    assert recorded.under("waits_between_bursts")


def test_stops_lose_no_signal():
    recorded = record_by_pid(observed(), "signals_itself", flags=("-i", "100us"), way=BY_STOPS)
    assert recorded.under("signals_itself")


def test_job_control_works_while_threads_are_stopped_for_samples():
    with (
        ready(observed(), "works_forever") as target,
        attached(target.pid, "-i", "100us", way=BY_STOPS) as attachment,
    ):
        for _ in range(40):
            target.send_signal(signal.SIGSTOP)
            assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
            wait_for(lambda: status_of(target.pid)["State"][0] == "T")
            target.send_signal(signal.SIGCONT)
            assert os.waitid(os.P_PID, target.pid, os.WCONTINUED).si_code == os.CLD_CONTINUED
            let_work(target.pid, 1)
        target.terminate()
        assert target.wait() == -signal.SIGTERM
        assert attachment.result().under("heavy")


@pytest.mark.parametrize("victim", ["record", "its worker"])
def test_the_target_runs_on_when_jfrtool_is_killed(victim):
    with ready(observed(), "works_forever") as target:
        with attached(target.pid, "-i", "100us", way=BY_STOPS) as attachment:
            wait_for(lambda: jfrtool("convert", "--flat", attachment.path, status=None).stdout)
            pid = attachment.process.pid
            worker = os.pidfd_open(int(run("pgrep", "-P", pid).stdout))
            if victim == "record":
                attachment.process.kill()
            else:
                signal.pidfd_send_signal(worker, signal.SIGKILL)
            # The worker holds the pipe too.
            _, errors = attachment.process.communicate(timeout=60)
            os.close(worker)
        let_work(target.pid, 50)
        assert status_of(target.pid)["TracerPid"] == "0"
    assert ("ended with signal 9" in errors) == (victim == "its worker")
    assert Recorded(attachment.path).under("heavy")


def test_exec_and_new_libraries_are_followed():
    recorded = record_by_pid(observed(), "loads_late", plugin("first"))
    assert_sampled(recorded, "plugin_work;first", 300)
    other = observed("-O1")
    recorded = record_by_pid(observed(), "works_and_execs", other, "works_at_once")
    assert_sampled(recorded, "works_and_execs;light", 300)
    assert recorded.under("works_at_once;heavy")
    assert 600 <= (recorded.samples + recorded.lost.total()) * INTERVAL_MS <= 1100


def test_exec_beside_threads_that_are_being_stopped_does_not_hang():
    flags = "-e", "cpu,wall", "-i", "100us"
    recorded = record_by_pid(observed(), "execs_among_spinners", 25, flags=flags, way=BY_STOPS)
    assert recorded.under("keep_spinning")
    assert not recorded.warnings


def test_children_are_recorded_unless_that_is_turned_off():
    assert record_by_pid(observed(), "forks", "when told").under("forks;light")
    alone = record_by_pid(observed(), "forks", "when told", flags=["--no-children"])
    assert_sampled(alone, "forks;heavy", 400)
    assert not alone.under("light")


@pytest.mark.parametrize("way", ["root", BY_STOPS])
def test_a_process_whose_main_thread_has_ended(way):
    with ready(observed(), "loses_main_thread") as target:
        wait_for(lambda: status_of(target.pid)["State"][0] == "Z")
        assert_sampled(run_to_end(target, way=way), "works_alone;heavy", 400)


@pytest.mark.parametrize("way", ["root", "user"])
def test_deleted_and_replaced_files(way):
    program = shutil.copy(observed(), new_path("program"))
    library = shutil.copy(plugin("first"), new_path("plugin.so"))
    with ready(program, "loads_early", library, way=way) as target:
        program.unlink()
        library.unlink()
        shutil.copy(plugin("other"), library)
        recorded = run_to_end(target, way=way)
    assert_sampled(recorded, "main;loads_early", 300)
    assert not recorded.under("other")
    if way == "root":
        assert_sampled(recorded, "plugin_work;first", 300)
    else:
        assert f"functions of {library} have no names" in recorded.done.stderr


def contained(*command, mounting="true"):
    namespaces = need_program("unshare"), "--mount", "--pid", "--fork", "--kill-child"
    return ready(*namespaces, "sh", "-c", f'{mounting} && exec "$@"', "sh", *command)


@pytest.mark.parametrize("way", ["user", "user without openat2"])
def test_a_library_that_only_the_container_has(way):
    """By way of a link that leads elsewhere on the host, and without root's way to mappings."""
    folder = new_path("mounted").parent
    mounting = (
        f"mount -t tmpfs none {folder} && cp {plugin('first')} {folder}/real.so && "
        f"ln -s {folder}/real.so {folder}/link.so"
    )
    user = jfrtool_as("user")[:-1]
    with contained(*user, observed(), "loads_early", folder / "link.so", mounting=mounting) as box:
        recorded = run_to_end(box, int(run("pgrep", "-P", box.pid).stdout), way=way)
    assert_sampled(recorded, "plugin_work;first", 300)


def test_an_absolute_link_in_a_container_stays_there():
    need(DEBUG_FILES.is_dir(), DEBUG_FILES)
    program, stripped = observed(f"-Wl,--build-id=0x{'ab' * 20}"), new_path("stripped")
    run(need_program("strip"), "-o", stripped, program)
    mounting = (
        f"mount -t tmpfs none {DEBUG_FILES} && cd {DEBUG_FILES} && cp {program} real && "
        f"mkdir -p .build-id/ab && ln -s {DEBUG_FILES}/real .build-id/ab/{'ab' * 19}.debug"
    )
    with contained(stripped, "has_threads", "idle", mounting=mounting) as box:
        threads = stacks_now(int(run("pgrep", "-P", box.pid).stdout))
    assert "has_threads" in threads["stripped"]["frames"]


def test_a_hung_file_system_holds_neither_the_target_nor_jfrtool():
    """The main thread is slow to stop, so the worker moves on, and hangs at a debug file."""
    need(DEBUG_FILES.is_dir() and Path("/dev/fuse").exists(), f"{DEBUG_FILES} and /dev/fuse")
    with (
        ready(
            need_program("unshare"), "--mount", observed(), "has_hung_folder", DEBUG_FILES
        ) as target,
        attached(target.pid, "-e", "wall", way=BY_STOPS) as attachment,
    ):
        let_work(target.pid, 500)
        with running(JFRTOOL, "stacks", target.pid, stderr=subprocess.PIPE) as stacks:
            attachment.process.send_signal(signal.SIGINT)
            errors = attachment.result().done.stderr
            assert "is a file system hung?" in stacks.communicate(timeout=60)[1]
    assert stacks.returncode == 1
    assert "observed is not recorded to the end: a file did not answer" in errors


def test_the_recording_goes_on_after_record_was_suspended():
    with ready(observed(), "works") as target, attached(target.pid) as attachment:
        attachment.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        attachment.process.send_signal(signal.SIGCONT)
        target.communicate("\n", timeout=120)
        assert_sampled(attachment.result(), "on_signal;light", 200)


@pytest.mark.parametrize("flags", [(), ("--no-children",)])
def test_a_later_process_with_the_same_pid_is_left_alone(flags):
    with ready(observed(), "works_forever") as target, attached(target.pid, *flags) as attachment:
        attachment.process.send_signal(signal.SIGSTOP)
        let_work(target.pid, 100)
        target.kill()
        target.wait()
        with ready(observed(), "takes_pid", target.pid):
            attachment.process.send_signal(signal.SIGCONT)
            recorded = attachment.result()
    assert recorded.under("heavy")
    assert not recorded.under("light")


def test_python_in_a_pid_namespace():
    with contained(python("3.12"), SCRIPTS / "observed.py") as box:
        pid = int(run("pgrep", "-P", box.pid).stdout)
        with attached(pid, "-e", "wall", "-d", "1s") as attachment:
            path = attachment.result().path
    assert any("__main__.Inbox.wait" in each for each in collapsed(path, "--thread", "mail room"))


def test_control_by_the_pid_of_the_target_and_limits():
    def state():
        return json.loads(jfrtool("control", "status", target.pid, "--json").stdout)["state"]

    dump = new_path("dump.jfr")
    with (
        ready(observed(), "works_forever") as target,
        attached(target.pid, "--max-age", "1s", "--max-size", "1MB") as attachment,
    ):
        let_work(target.pid, 100)
        jfrtool("control", "pause", target.pid)
        assert state() == "paused"
        jfrtool("control", "dump", target.pid, "-o", dump)
        before = Recorded(dump).samples
        let_work(target.pid, 100)
        jfrtool("control", "dump", attachment.process.pid, "-o", dump)
        assert Recorded(dump).samples == before > 0
        jfrtool("control", "resume", target.pid)
        resumed_ns = time.time_ns()
        wait_for(lambda: oldest_sample_ns(target.pid, dump) > resumed_ns)
        jfrtool("control", "stop", target.pid)
        assert attachment.result().under("heavy")
        assert target.poll() is None


def oldest_sample_ns(pid, dump):
    jfrtool("control", "dump", pid, "-o", dump)
    samples = Recorded(dump).recording.events("jdk.ExecutionSample")
    return min((each.startTime for each in samples), default=0)


def test_with_neither_perf_nor_ptrace_the_loss_is_explained():
    recorded = record_by_pid(observed(), "works", way="root without perf, without ptrace")
    assert "--cap-add SYS_PTRACE" in recorded.done.stderr
    assert "no samples of cpu: all were lost" in recorded.done.stderr
    assert recorded.lost["thread could not be stopped"] * INTERVAL_MS >= 1000


def refusal(way, *arguments):
    folder = new_path("cwd").parent
    folder.chmod(0o777)
    done = run(*jfrtool_as(way), *arguments, status=1, cwd=folder, stdin=subprocess.DEVNULL)
    assert done.stderr.count("\n") == 1
    assert not list(folder.iterdir())
    return done.stderr


@pytest.mark.parametrize("command", [("record", "--pid"), ("stacks",)])
def test_a_denied_attach_says_what_to_change(command):
    with ready(observed(), "has_threads", "idle") as target:
        assert "another user or group; use sudo, or give jfrtool CAP_SYS_PTRACE" in refusal(
            "user", *command, target.pid
        )
        thread = statuses(target.pid)[-1]["Pid"]
        assert f"its process is {target.pid}" in refusal("root", *command, thread)
    assert "there is no process" in refusal("root", *command, target.pid)
    with ready(observed(), "hides", way="user") as target:
        assert "not dumpable" in refusal("user", *command, target.pid)


def test_the_reasons_that_depend_on_the_system():
    def status(uid, rights="0"):
        ids = " ".join([str(uid)] * 4)
        return {"Uid": ids, "Gid": ids, "CapEff": rights, "CapPrm": rights}

    assert "sysctl kernel.yama.ptrace_scope=0" in explain_refusal(status(7), status(7), 1)
    assert "reboot" in explain_refusal(status(7), status(0, "80000"), 3)
    assert "--cap-add SYS_PTRACE" in explain_refusal(status(7), status(0), 0)
    assert "has capabilities" in explain_refusal(status(7, "400"), status(7), 1)
    assert "security module" in explain_refusal(status(7), status(0, "80000"), 1)


@pytest.mark.parametrize("events", ["alloc", "cpu,lock", "page-faults"])
def test_events_that_need_code_inside_are_refused(events):
    with ready(observed(), "has_threads", "idle") as target:
        message = error_of("record", "--pid", target.pid, "-e", events, "-o", new_path("rec.jfr"))
    assert "only cpu and wall work from outside" in message
