"""The noise rule, against the textbook and against simulated runs."""

import math
import random

import pytest

from jfrtool.formats.calltree import View
from jfrtool.formats.columns import column, zeros
from jfrtool.formats.diff import Comparison
from jfrtool.formats.diff_flat import changes, judge
from jfrtool.formats.names import Frame, Kind
from jfrtool.formats.profile import Origin, Process, Profile, ProfileBuilder, Thread


def profile(stacks, weights=None):
    """Of one event for each stack, spread over time."""
    builder = ProfileBuilder()
    builder.threads[Thread("main", 1, Process("app"))]
    node_of = {
        stack: builder.tree.add_path(column(builder.frames[Frame(n, Kind.NATIVE)] for n in stack))
        for stack in dict.fromkeys(stacks)
    }
    count = len(stacks)
    nodes, weighed = column(map(node_of.get, stacks)), column(weights or [1] * count)
    builder.tally.add(nodes, zeros(count), column(range(count)), weighed)
    return Profile("cpu", "samples", Origin(), builder)


def errors_of(name, before, after, normalize=True):
    comparison = Comparison.of(profile(before), profile(after), normalize)
    return next(c.standard_errors for c in changes(comparison, View()) if c.name == name)


def test_samples_get_the_z_test_of_two_proportions():
    before, after = "a" * 200 + "b" * 800, "a" * 260 + "b" * 740
    assert errors_of("a", before, after) == pytest.approx(0.06 / math.sqrt(0.23 * 0.77 * 2 / 1000))
    assert errors_of("a", before, after, normalize=False) == pytest.approx(60 / math.sqrt(460))


def test_a_short_run_proves_little():
    assert errors_of("a", "b" * 20, "a" * 1000 + "b" * 9000) < 3
    assert errors_of("a", "a" * 10 + "b" * 9990, "a" + "b" * 19) < 3


def test_the_largest_of_many_changes_must_clear_the_limit_by_more():
    def verdict(others):
        """In each, `a` grows by 5.5 points, or 5.5 standard errors, beside many large functions."""
        chains = [(*range(depth + 1),) for depth in range(others)]
        rest = [chains[n % others] for n in range(3200)]
        before, after = ["a"] * 800 + rest, ["a"] * 1020 + rest[:2980]
        named = ([(*map(str, stack),) for stack in run] for run in (before, after))
        return judge(Comparison.of(*map(profile, named)), 5)

    assert [each.name for each in verdict(others=1).regressions] == ["a"]
    assert [each.name for each in verdict(others=100).doubts] == ["a"]


def failures(runs, events, is_weighed=False, slowdown=1):
    """A program of 300 stacks, each through 8 of 80 functions, so that each has a tenth."""
    chance = random.Random(1)
    stacks = [(*(f"f{n}" for n in chance.sample(range(80), 8)),) for _ in range(300)]

    def run(factor):
        likelihoods = [factor if "f0" in stack else 1 for stack in stacks]
        weights = [round(1000 * chance.lognormvariate(0, 1.5)) for _ in range(events)]
        return profile(chance.choices(stacks, likelihoods, k=events), is_weighed and weights)

    verdicts = (judge(Comparison.of(run(1), run(slowdown)), 5) for _ in range(runs))
    return sum(bool(verdict.regressions) for verdict in verdicts)


@pytest.mark.parametrize("is_weighed", [False, True])
def test_runs_of_one_program_pass(is_weighed):
    assert failures(200, events=300, is_weighed=is_weighed) <= 1


@pytest.mark.parametrize(("events", "is_weighed"), [(1000, False), (10_000, True)])
def test_a_function_that_takes_three_times_as_long_fails(events, is_weighed):
    assert failures(20, events, is_weighed, slowdown=3) == 20
