"""A program does the same whether it is recorded or not, and is still sampled."""

import os
import signal
import subprocess

import pytest

from support.requirements import need, need_program
from support.sampling import (
    PROGRAMS,
    assert_sampled,
    assert_unharmed,
    build,
    new_path,
    plugin,
    record,
    run,
)

SC_MINSIGSTKSZ = 249

# x86-64 numbers.
GETPGRP, PTRACE, UNSHARE, PERF_EVENT_OPEN, PROCESS_VM_READV, CLOSE_RANGE = (
    111,
    101,
    272,
    298,
    310,
    436,
)


@pytest.mark.parametrize(
    ("source", "scenario"),
    [
        ("signals.c", "blocks_everything"),
        ("signals.c", "waits_for_signals"),
        ("signals.c", "has_own_timers"),
        ("signals.c", "handles_every_signal"),
        ("signals.c", "resets_every_signal"),
        ("signals.c", "signals_its_own_threads"),
        ("signals.c", "defers_its_own_signal"),
        ("signals.c", "ignores_past_the_hooks"),
        ("signals.c", "keeps_errno"),
        ("signals.c", "is_never_interrupted"),
        ("signals.c", "tiny_alternate_stack"),
        ("signals.c", "leaves_faults_alone"),
        ("signals.c", "forks_in_a_handler_inside_malloc"),
        ("signals.c", "passes_on_an_ignored_signal"),
        ("threads.c", "main_thread_exits"),
        ("threads.c", "cancelled_threads"),
        ("threads.c", "reads_another_stack_after_fork"),
        ("confined.c", "sees_no_descriptors"),
        ("confined.c", "closes_everything"),
        ("confined.c", "overwrites_everything"),
        ("confined.c", "closes_a_pipe"),
        ("confined.c", "changes_folder"),
    ],
)
def test_a_program_that(source, scenario):
    assert_sampled(assert_unharmed(build(source), scenario), "work", 300)


def test_the_second_signal_still_kills_by_default():
    number = signal.SIGRTMAX - 4
    record(build("signals.c"), "dies_of_a_real_time_signal", number, status=128 + number)


def test_a_thread_with_a_full_stack():
    assert assert_unharmed(build("threads.c", "-Wl,-z,now"), "tiny_stack").under("work_near")


def test_thread_local_variables_larger_than_a_stack():
    recorded = assert_unharmed(build("threads.c", f"-DTHREAD_LOCAL_SIZE={16 << 20}"), "renamed")
    assert_sampled(recorded, "sixty", 200)
    assert not recorded.warnings


def test_a_sample_takes_little_more_stack_than_any_signal():
    recorded = record(build("stacks.c"), "measures_stack_use")
    signal_frame = os.sysconf(SC_MINSIGSTKSZ)
    assert 0 < int(recorded.done.stdout) < signal_frame + 2048


def test_hundreds_of_threads_at_once():
    recorded = assert_unharmed(build("threads.c"), "many_threads")
    assert not recorded.lost["buffer full"]
    assert recorded.under("work")


def test_threads_that_load_unload_throw_and_allocate():
    libraries = plugin("first"), plugin("other")
    recorded = record(build("loader.cpp"), "churns", *libraries, flags=["-i", "1ms"])
    assert recorded.under("plugin_work;first")
    assert recorded.under("plugin_work;other")
    assert recorded.under("__cxa_throw")
    assert recorded.failed_walks.total() < 0.05 * recorded.samples


def test_a_new_user_namespace():
    program = build("confined.c")
    plain = subprocess.run([program, "enters_a_user_namespace"], capture_output=True)
    need(plain.returncode == 0, "user namespaces")
    assert_sampled(record(program, "enters_a_user_namespace"), "work", 300)


def test_a_new_pid_namespace_with_its_own_proc():
    confine = [need_program("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    need(subprocess.run([*confine, "true"], capture_output=True).returncode == 0, "user namespaces")
    recorded = record(*confine, build("threads.c"), "c11_thread")
    assert_sampled(recorded, "work", 300)
    assert recorded.warnings == ["unshare is not recorded from here on: it cannot start a thread"]


def test_a_child_with_the_same_pid_as_its_parent():
    confine = [need_program("unshare"), "--map-root-user", "--pid", "--fork"] * 2
    need(subprocess.run([*confine, "true"], capture_output=True).returncode == 0, "user namespaces")
    # Waiting for a writer that is not there takes ten seconds.
    recorded = record(*confine, build("threads.c"), "c11_thread", timeout=10)
    assert_sampled(recorded, "work", 300)


@pytest.mark.parametrize(
    ("scenario", "denied"),
    [
        ("sees_no_descriptors", [PERF_EVENT_OPEN, PTRACE, PROCESS_VM_READV]),
        ("sees_no_descriptors", [CLOSE_RANGE]),
        ("closes_a_pipe", [CLOSE_RANGE]),
        ("closes_everything", [CLOSE_RANGE, UNSHARE]),
        ("overwrites_everything", [CLOSE_RANGE, UNSHARE]),
    ],
)
def test_a_sandbox_that_denies_system_calls(scenario, denied):
    recorded = assert_unharmed(build("confined.c"), "denies", scenario, *denied)
    assert_sampled(recorded, f"main;{scenario};work", 300)
    assert not recorded.warnings


def test_a_sandbox_that_would_kill_ends_the_recording():
    recorded = assert_unharmed(build("confined.c"), "kills_on", PROCESS_VM_READV)
    assert_sampled(recorded, "before", 100)
    assert not recorded.under("work")
    assert "seccomp filter" in recorded.warnings[0]


def test_a_sandbox_that_kills_the_only_thread_ends_the_process():
    recorded = record(
        build("confined.c"), "kills_its_thread_on", GETPGRP, status=128 + signal.SIGSYS
    )
    assert_sampled(recorded, "work", 300)


def test_a_program_that_keeps_capabilities_while_it_changes_user():
    need(os.geteuid() == 0, "root, to change user")
    change = ["--reuid", 65534, "--regid", 65534, "--clear-groups"]
    assert record(need_program("setpriv"), *change, "id", "-u").done.stdout == "65534\n"


def test_a_program_built_with_address_sanitizer():
    program = build("signals.c", "-fsanitize=address")
    assert_sampled(assert_unharmed(program, "blocks_everything"), "work", 300)


def test_a_program_built_with_thread_sanitizer_runs_unrecorded():
    program = build("processes.c", "-fsanitize=thread")
    # Older versions of the sanitizer fail on a randomised address space.
    recorded = record(need_program("setarch"), "-R", program, "continues_by", "fork")
    assert "ThreadSanitizer" in recorded.warnings[0]


def test_a_go_program():
    program = new_path("preempted")
    environment = os.environ | {"CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOFLAGS": ""}
    run(need_program("go"), "build", "-o", program, PROGRAMS / "preempted.go", env=environment)
    recorded = assert_unharmed(program)
    assert recorded.under("main.spin")
    assert any("in_c" in stack for stack in recorded.stacks)


def test_a_library_that_the_user_preloads_stays():
    library = plugin("first")
    script = 'echo "$LD_PRELOAD"; grep -c first.so /proc/self/maps'
    recorded = record("sh", "-c", script, env=os.environ | {"LD_PRELOAD": str(library)})
    preloads, mappings = recorded.done.stdout.split()
    assert preloads.startswith(f"{library}:")
    assert int(mappings)


def test_a_preloaded_library_that_wraps_exec():
    environment = os.environ | {"LD_PRELOAD": str(build("exec_wrapper.c", "-shared", "-fPIC"))}
    recorded = assert_unharmed(build("signals.c"), "execs_by_name", env=environment)
    assert recorded.done.stdout == "execv\nexecvp\n"
    assert_sampled(recorded, "work", 600)


def test_a_preloaded_library_that_fakes_the_clocks():
    library = build("fake_time.c", "-shared", "-fPIC")
    recorded = record(
        build("threads.c"), "c11_thread", env=os.environ | {"LD_PRELOAD": str(library)}
    )
    assert_sampled(recorded, "work", 150)
    assert recorded.lost.total() < 15
