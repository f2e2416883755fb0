"""CPU samples above the tick rate, by perf events where the machine allows them."""

import signal

import pytest

from support import peers
from support.clocks import record_clocks, settings, truth, under
from support.command import JFRTOOL, collapsed
from support.confinement import NOBODY, record_as_nobody
from support.sampling import Recorded, build, new_path, record, run


def assert_both_modes(recorded, interval_ms):
    for function in ("in_user_mode", "in_kernel_mode"):
        ms = recorded.under(function) * interval_ms
        assert ms == pytest.approx(600, rel=0.1), (recorded.stacks, recorded.lost)


def instants(recorded):
    return len({each.startTime for each in recorded.recording.events("jdk.ExecutionSample")})


@pytest.fixture(scope="module")
def fast():
    return record_clocks("cpu=100us", "uses_both_modes")


def test_ten_thousand_separate_samples_a_second(fast):
    assert settings(fast)["engine"] == "perf"
    assert_both_modes(fast, 0.1)
    assert instants(fast) > 0.35 * fast.samples


def test_cpu_clock_has_as_many_in_kernel_mode():
    recorded = record_clocks("cpu-clock=100us", "uses_both_modes")
    assert_both_modes(recorded, 0.1)
    assert instants(recorded) > 0.7 * recorded.samples


def test_kernel_frames_continue_the_stack_that_entered_the_kernel(fast):
    stacks = collapsed("--annotate", fast.path)
    whole = [each for each in stacks.elements() if "in_kernel_mode" in each and "_read_[k]" in each]
    assert len(whole) > 0.8 * fast.under("in_kernel_mode")
    assert all(each.startswith("_start") for each in whole)


def test_kernel_frames_go_to_their_own_caller():
    recorded = record_clocks("cpu=1ms", "reads_two_devices")
    zeros, noise = (
        [stack.partition(caller)[2] for stack in recorded.stacks.elements() if caller in stack]
        for caller in (";read_zeros;", ";read_noise;")
    )
    assert sum("zero" in each for each in zeros) > len(zeros) / 2
    assert sum("random" in each for each in noise) > len(noise) / 2
    assert not [each for each in zeros if "random" in each]
    assert not [each for each in noise if "read_zero" in each]


def test_user_time_stays_in_place_when_samples_are_in_step_with_the_tick():
    recorded = record(build("in_step.c"), "runs_in_step", flags=("-e", "cpu=1ms"))
    assert recorded.under("in_step") == pytest.approx(truth(recorded)["in_step"], rel=0.04)


def test_cpu_cannot_kill_a_program_that_resets_signals_by_its_own_instruction():
    recorded = record_clocks("cpu=100us", "resets_actions_by_instruction")
    assert under(recorded.stacks, "vfs_read")


def test_other_readers_agree(fast):
    ours = collapsed("--raw-names", fast.path)
    assert peers.jfrconv_stacks(fast.path, "--cpu") == ours
    assert peers.jfr_summary(17, fast.path)["jdk.ExecutionSample"] == ours.total()


def test_cpu_clock_has_kernel_frames_at_any_rate():
    recorded = record_clocks("cpu-clock=5ms", "uses_both_modes")
    assert_both_modes(recorded, 5)
    assert under(recorded.stacks, "vfs_read")


def test_an_unprivileged_user_still_sees_where_kernel_time_goes():
    recorded = record_as_nobody("interval=500us", build("clocks.c"), "uses_both_modes")
    assert settings(recorded)["engine"].startswith("perf")
    assert_both_modes(recorded, 0.5)
    assert instants(recorded) > 0.35 * recorded.samples


@pytest.mark.parametrize("verdict", ["deny", "kill"])
def test_timers_take_over_where_perf_is_denied(verdict):
    path = new_path("rec.jfr")
    command = JFRTOOL, "record", "-o", path, "-i", "1ms", build("clocks.c"), "uses_both_modes"
    recorded = Recorded(path, run(build("without_perf.c"), verdict, *command))
    assert "falls back to timers" in recorded.done.stderr
    assert "seccomp" in recorded.done.stderr
    assert settings(recorded)["engine"] == "timer"
    assert_both_modes(recorded, 1)


def test_timers_take_over_when_locked_memory_runs_out():
    command = "interval=1ms", build("clocks.c"), "exhausts_locked_memory"
    # A user of its own, since the allowance is shared.
    recorded = record_as_nobody(*command, before=("prlimit", "--memlock=0"), user=NOBODY - 1)
    assert any("ulimit -l" in each for each in recorded.warnings)
    assert_both_modes(recorded, 1)


@pytest.mark.parametrize("event", ["cpu", "cpu-clock"])
def test_a_program_that_blocks_all_signals(event):
    assert_both_modes(record_clocks(f"{event}=1ms", "works_with_signals_blocked"), 1)


@pytest.mark.parametrize(
    "scenario",
    ["handles_traps", "resets_actions_past_libc", "is_debugged", "execs_past_libc"],
)
def test_no_trap_reaches_the_program(scenario):
    assert record_clocks("cpu-clock=100us", scenario).samples


@pytest.mark.parametrize("event", ["cpu", "cpu-clock"])
def test_no_signal_is_left_pending_for_the_next_program(event):
    static = build("clocks.c", "-static")
    assert record_clocks(f"{event}=100us", "execs_with_signals_blocked", static).samples


@pytest.mark.parametrize(
    "scenario",
    [["dies_of_a_trap"], ["dies_of_a_trap", "blocked"], ["dies_of_a_trap_in_its_handler"]],
    ids=" ".join,
)
def test_a_trap_of_its_own_still_kills_the_program(scenario):
    record_clocks("cpu-clock=100us", *scenario, status=128 + signal.SIGTRAP)
