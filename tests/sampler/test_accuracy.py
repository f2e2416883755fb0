"""Samples go where the CPU time went, and what cannot be sampled is counted."""

import random

import pytest

from support.command import collapsed
from support.requirements import ROOT, need_program
from support.sampling import INTERVAL_MS, assert_sampled, build, record


@pytest.fixture(scope="module")
def shares():
    return record(build("threads.c"), "shares", 12)


def test_shares_are_within_three_points(shares):
    assert shares.samples >= 3000
    for function, share in {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}.items():
        assert shares.under(function) / shares.samples == pytest.approx(share, abs=0.03)


def test_stacks_reach_main_or_the_start_of_the_thread(shares):
    from_main = shares.under("main;shares")
    in_threads = shares.under("divide_time") - shares.under("shares;divide_time")
    assert from_main + in_threads - shares.under("[truncated]") >= 0.999 * shares.samples


def test_samples_add_up_to_the_cpu_time(shares):
    assert shares.samples * INTERVAL_MS == pytest.approx(float(shares.done.stdout), rel=0.05)


def assert_accounted(recorded, interval_ms, least_sampled):
    """How much of a thread's last moments is sampled depends on how busy the machine is."""
    due = float(recorded.done.stdout) / interval_ms
    assert recorded.samples > least_sampled * due
    assert 0.95 * due < recorded.samples + recorded.lost["thread ended first"] < 1.2 * due


def test_an_interval_below_the_kernel_tick_is_made_up_by_repeats():
    recorded = record(build("threads.c"), "shares", 1, flags=["-i", "250us"])
    assert_accounted(recorded, 0.25, least_sampled=0.7)


def test_threads_much_shorter_than_the_interval_are_sampled_or_counted():
    recorded = record(build("threads.c"), "short_threads", 5000, flags=["-i", "10ms"])
    assert_accounted(recorded, 10, least_sampled=0.1)


def test_time_with_the_signal_blocked_is_counted_and_not_blamed_on_other_code():
    recorded = record(build("signals.c"), "blocks_past_libc")
    assert recorded.lost["signal blocked"] * INTERVAL_MS == pytest.approx(1000, rel=0.05)
    assert recorded.samples * INTERVAL_MS < 330
    assert "signal blocked" in recorded.done.stderr


def test_a_thread_that_no_hook_saw_is_found_and_its_start_counted():
    recorded = record(build("threads.c"), "unhooked_thread")
    assert recorded.ms_under("work") > 750
    accounted = recorded.under("work") + recorded.lost["thread not watched"]
    assert accounted * INTERVAL_MS == pytest.approx(1500, rel=0.1)


def test_time_without_a_timer_is_counted():
    recorded = record(build("confined.c"), "has_no_timers_left")
    assert recorded.lost["no timer available"] * INTERVAL_MS == pytest.approx(300, rel=0.1)


def test_each_sample_has_the_thread_name_of_its_time():
    stacks = collapsed("--threads", record(build("threads.c"), "renamed").path)
    by_weight = [stack for stack, _ in stacks.most_common()]
    assert next(each for each in by_weight if "sixty" in each).startswith("[before tid=")
    assert next(each for each in by_weight if "thirty" in each).startswith("[after tid=")


def test_c11_threads_are_sampled_from_their_start():
    assert_sampled(record(build("threads.c"), "c11_thread"), "work_in_c11;work", 300)


@pytest.mark.parametrize(
    "command",
    [
        ["xz", "-T2", "-1", "--block-size=1MiB", "--keep", "--force", "numbers"],
        ["sort", "--parallel=2", "--general-numeric-sort", "-o", "sorted", "numbers"],
        [
            "gcc",
            "-O3",
            "-g",
            "-c",
            ROOT / "examples/server.c",
            ROOT / "tests/sampler/programs/signals.c",
        ],
    ],
    ids=lambda command: command[0],
)
def test_stock_programs_give_whole_stacks(command, tmp_path):
    numbers = random.Random(1)
    (tmp_path / "numbers").write_text("".join(f"{numbers.random()}\n" for _ in range(600_000)))
    recorded = record(need_program(command[0]), *command[1:], cwd=tmp_path)
    assert recorded.samples > 30
    # The compiler calls GMP, whose assembly saves registers and has no unwind tables.
    truncated = [each for each in recorded.stacks.elements() if each.startswith("[truncated]")]
    unexplained = [each for each in truncated if not each.startswith("[truncated];__gmpn_")]
    assert len(unexplained) <= 0.001 * recorded.samples, unexplained
    assert not recorded.lost["signal blocked"]
    assert "warning" not in recorded.done.stderr
