"""Wall samples add up to elapsed time, at the right stacks, and interrupt nothing."""

import re
import time

import pytest

from jfrtool.recorder.control import connect
from jfrtool.recorder.run import Order
from support import peers
from support.clocks import record_clocks, truth, under
from support.command import collapsed, jfrtool
from support.confinement import record_as_nobody
from support.sampling import Recorded, build, record
from support.serving import under_preload

EVENT = "profiler.WallClockSample"


def wall_ms(recorded, *flags):
    stacks = collapsed("--wall", "--total", *flags, recorded.path)
    return {stack: ns / 1e6 for stack, ns in stacks.items()}


def assert_true_to_its_clock(recorded):
    stacks = wall_ms(recorded)
    assert truth(recorded)
    for function, ms in truth(recorded).items():
        assert under(stacks, function) == pytest.approx(ms, rel=0.1), (stacks, recorded.lost)


@pytest.fixture(scope="module")
def mixed():
    return record_clocks("cpu=5ms,wall=2ms", "sleeps_and_works")


def test_sleeping_and_working_take_their_time(mixed):
    assert_true_to_its_clock(mixed)


def test_states_tell_sleeping_from_working(mixed):
    asleep, runnable = (wall_ms(mixed, "--state", each) for each in ("sleeping", "runnable"))
    assert under(asleep, "in_nanosleep") == pytest.approx(1200, rel=0.1)
    assert under(asleep, "work") < 0.1 * under(runnable, "work")


def test_cpu_samples_beside_them_keep_their_own_interval(mixed):
    stacks = collapsed("--cpu", "--total", mixed.path)
    assert under(stacks, "work") / 1e6 == pytest.approx(1000, rel=0.1)


def test_idle_samples_are_batched(mixed):
    batches = [each for each in mixed.recording.events(EVENT) if each.samples > 50]
    # On a busy machine one late look can count for as many, and spans no time.
    assert sum(each.samples for each in batches if each.timeSpan > 0) > 900


def test_other_readers_agree(mixed):
    ours = collapsed("--wall", "--raw-names", mixed.path)
    assert peers.jfrconv_stacks(mixed.path, "--wall") == ours
    assert sum(each["samples"] for each in peers.jfr_events(17, mixed.path, EVENT)) == ours.total()


def test_a_pause_loses_no_batch(tmp_path):
    path, dump = tmp_path / "rec.jfr", tmp_path / "dump.jfr"
    with under_preload(path, "event=wall,max-age=1h,") as server, connect(server.pid) as run:
        for _ in range(3):
            run.give(Order.RECORD)
            server.do("nothing")  # which starts a new batch
            time.sleep(0.05)
            asked_ns = time.time_ns()
            run.give(Order.PAUSE)
            jfrtool("control", "dump", server.pid, "-o", dump)
            events = Recorded(dump).recording.events(EVENT)
            assert max(each.startTime + each.timeSpan for each in events) > asked_ns - 50e6


def test_waiting_for_a_cpu_counts():
    recorded = record_clocks("wall=2ms", "shares_one_cpu")
    assert truth(recorded)["work"] > 2 * 3 * 500
    assert_true_to_its_clock(recorded)


def test_hundreds_of_sleepers():
    assert_true_to_its_clock(record_clocks("wall", "many_sleepers"))


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-fno-omit-frame-pointer",),
        ("-O0", "-fno-omit-frame-pointer", "-fstack-clash-protection"),
    ],
    ids=["without frame pointers", "with", "unoptimised"],
)
def test_blocked_stacks_are_whole_and_hold_no_stale_frames(flags):
    recorded = record_clocks("wall=2ms", "blocks_everywhere", flags=flags)
    stacks = wall_ms(recorded, "--state", "sleeping")
    waits = "nanosleep", "poll", "select", "semaphore", "epoll", "recv"
    for frames in (
        *(f"through_pointer;in_{each}" for each in waits),
        "through_pointer;with_large_frame;poll",
        "with_growing_frame;poll",
        "in_vfork;vfork",
    ):
        assert under(stacks, f"main;blocks_everywhere;{frames}"), stacks
    assert not any(re.search("litter;(?!litter)", each) for each in stacks), stacks
    assert under(stacks, "[truncated]") < 0.02 * sum(stacks.values())


@pytest.mark.parametrize("events", ["wall=1ms", "cpu=1ms,wall=1ms,context-switches"])
def test_timed_waits_are_not_interrupted(events):
    assert under(wall_ms(record_clocks(events, "timed_waits")), "in_epoll")


def test_short_sleeps_between_bursts_are_not_interrupted():
    recorded = record_clocks("cpu=100us,wall=200us", "short_sleeps", 20_000)
    assert under(wall_ms(recorded, "--state", "sleeping"), "short_sleeps")
    assert recorded.under("short_sleeps")


def test_as_an_unprivileged_user():
    program = build("clocks.c")
    assert_true_to_its_clock(record_as_nobody("event=wall=2ms", program, "sleeps_and_works"))
    record_as_nobody("event=wall=200us,event=cpu=100us", program, "short_sleeps", 10_000)


def test_after_a_change_of_user():
    assert_true_to_its_clock(record_clocks("wall=2ms", "sleeps_as_another_user"))


def test_without_perf_and_ptrace():
    command = build("without_perf.c"), "deny", build("clocks.c"), "sleeps_and_works"
    assert_true_to_its_clock(record(*command, flags=["-e", "wall=2ms"]))
