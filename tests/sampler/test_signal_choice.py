"""`--signal`."""

import signal

import pytest

from support.command import error_of
from support.sampling import assert_sampled, build, record


@pytest.mark.parametrize(
    ("name", "number", "interval"),
    [("PROF", signal.SIGPROF, "4ms"), ("sigwinch", signal.SIGWINCH, "1ms"), ("40", 40, "1ms")],
)
def test_only_the_chosen_signal_is_used_even_in_children(name, number, interval):
    command = "sh", "-c", '"$0" works; grep SigCgt /proc/self/status', build("signals.c")
    recorded = record(*command, flags=["--signal", name, "-i", interval])
    caught = int(recorded.done.stdout.split()[-1], 16)
    assert [each for each in (signal.SIGURG, number) if caught >> (each - 1) & 1] == [number]
    assert recorded.under("work")
    # A perf event could kill by any other.
    assert any("--signal WINCH" in each for each in recorded.warnings) == (name == "40")


def test_the_program_keeps_its_own_use_of_the_chosen_signal():
    recorded = record(build("signals.c"), "has_own_timers", flags=["--signal", "PROF"])
    assert_sampled(recorded, "work", 300)


@pytest.mark.parametrize("name", ["SEGV", "9", "32", ""])
def test_a_signal_with_a_meaning_of_its_own_is_refused(name, tmp_path):
    message = error_of("record", "--signal", name, "--", "true", status=2, cwd=tmp_path)
    assert "the signal must be URG" in message
