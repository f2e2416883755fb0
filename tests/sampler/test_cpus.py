"""The whole sampler builds for the other CPUs, and records the same there."""

from functools import cache

import pytest

from support.command import collapsed
from support.cpus import AARCH64, ARM, I386, X86_64, build_for, sampler_for
from support.sampling import INTERVAL_MS, Recorded, assert_sampled, new_path, preloaded, run

BUILDS = {
    "x86-64": (X86_64, "-fno-omit-frame-pointer"),
    "i386": (I386,),
    "aarch64": (AARCH64,),
    "aarch64-signed": (AARCH64, "-mbranch-protection=standard"),
    "aarch64-frame-pointers": (
        *(AARCH64, "-mbranch-protection=pac-ret", "-fno-omit-frame-pointer"),
        *("-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    ),
    "thumb": (ARM, "-mthumb", "-funwind-tables"),
    "thumb-no-tables": (ARM, "-mthumb"),
    "arm": (ARM, "-marm", "-funwind-tables"),
}
OTHER_CPUS = ["i386", "aarch64", "thumb"]


@cache
def record_on(build, scenario, more=""):
    cpu, *flags = BUILDS[build]
    path = new_path("rec.jfr")
    usual = preloaded(path, more=more)
    library = usual["LD_PRELOAD"] if cpu is X86_64 else sampler_for(cpu)
    launcher = cpu.launcher(LD_PRELOAD=library, JFRTOOL_OPTIONS=usual["JFRTOOL_OPTIONS"])
    return Recorded(path, run(*launcher, build_for(cpu, "any_cpu.c", *flags), scenario))


def assert_whole(recorded):
    """Emulated, even a thread's first and last instructions get samples."""
    broken = [stack for stack in recorded.stacks if stack.startswith("[truncated]")]
    assert not [stack for stack in broken if ";work" in stack or ";leaf" in stack]
    assert recorded.failed_walks.total() <= 0.02 * recorded.samples, broken


@pytest.mark.parametrize("build", OTHER_CPUS)
def test_threads_get_their_shares_with_whole_stacks(build):
    recorded = record_on(build, "shares")
    used = {name: float(ms) for name, ms in map(str.split, recorded.done.stdout.splitlines())}
    assert len(used) == 3
    for name, ms in used.items():
        share = recorded.under(name) / recorded.samples
        assert share == pytest.approx(ms / sum(used.values()), abs=0.03)
        assert recorded.under(f"{name};leaf") > 0.7 * recorded.under(name)
    assert recorded.samples * INTERVAL_MS == pytest.approx(sum(used.values()), rel=0.1)
    assert_whole(recorded)


def assert_all_under(recorded, root, frames):
    assert_sampled(recorded, frames, 200)
    assert all(root in stack for stack in recorded.stacks if f";{frames}" in stack)


@pytest.mark.parametrize("build", BUILDS)
def test_stacks_go_through_libc_signal_frames_and_a_null_call(build):
    recorded = record_on(build, "all_but_shares")
    assert_all_under(recorded, ";main;all_but_shares;in_callback;", "compare;work")
    assert_all_under(recorded, ";main;all_but_shares;in_handlers;", "on_signal_with_details;work")
    assert_all_under(recorded, ";main;all_but_shares;", "blocks_signals;work")
    assert_sampled(recorded, "on_signal;work", 400)
    assert_sampled(recorded, "main;all_but_shares;after_null_call;calls_null;[unknown]", 200)
    assert_whole(recorded)


@pytest.mark.parametrize("build", OTHER_CPUS)
def test_a_hook_walks_from_where_it_is(build):
    stacks = collapsed("--alloc", record_on(build, "allocates", "event=alloc,").path)
    assert ";main;allocates;allocate" in stacks.most_common(1)[0][0]
    assert not [stack for stack in stacks if stack.startswith("[truncated]")]


def test_a_child_is_recorded_on_i386():
    """The emulator cannot start a thread after a fork in a process that had several."""
    path = record_on("i386", "in_child").path
    stacks = collapsed(*path.parent.glob("*.parts/*.jfr"))
    assert ";main;in_child;work" in stacks.most_common(1)[0][0]
