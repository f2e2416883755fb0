"""Time spent waiting for locks, against each program's own clock."""

from functools import cache

import pytest

from support.command import collapsed
from support.peers import JDK_VERSIONS, jfr_stacks, jfrconv_stacks
from support.sampling import build, record, run


@cache
def run_scenario(name, event="lock"):
    return record(build("locks.c"), name, flags=["-e", event])


def assert_accurate(recorded):
    truth = {name: int(ns) for name, ns in map(str.split, recorded.done.stdout.splitlines())}
    stacks = collapsed(recorded.path, "--lock")
    found = {
        name: sum(ns for stack, ns in stacks.items() if stack.endswith(f";{name}"))
        for name in truth
    }
    assert truth
    assert found == pytest.approx(truth, rel=0.1)


def test_every_way_to_wait():
    assert_accurate(run_scenario("waits_in_every_way"))


def test_waits_shorter_than_the_interval():
    recorded = run_scenario("waits_briefly", "lock=5ms")
    assert_accurate(recorded)
    assert min(each.duration for each in recorded.recording.events("NativeLock")) >= 5_000_000


def test_frequent_waits_are_thinned_out():
    recorded = run_scenario("waits_briefly")
    assert_accurate(recorded)
    start, end = recorded.recording.span_ns
    assert (
        recorded.recording.event_counts["profiler.NativeLock"] < 2000 * (end - start) / 1e9 + 1500
    )


def test_errors_and_cancellation_are_unchanged():
    run(build("locks.c"), "gets_every_error")
    stacks = collapsed(run_scenario("gets_every_error").path, "--lock")
    assert any(stack.endswith(";wait_while_cancelled") for stack in stacks)


def test_other_readers():
    path = run_scenario("waits_in_every_way").path
    assert jfrconv_stacks(path, "--nativelock", "--total") == collapsed(path, "--lock")
    for version in JDK_VERSIONS:
        counted = collapsed(path, "--lock", "--count")
        assert jfr_stacks(version, path, "profiler.NativeLock") == counted
