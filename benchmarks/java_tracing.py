"""What `--trace` costs a Java program, and how true its durations are.

Run: PYTHONPATH=tests python benchmarks/java_tracing.py [--short]
"""

import os
import sys
from functools import cache
from pathlib import Path
from statistics import median

from turns import change, take_turns

from support.command import JFRTOOL
from support.java_tracing import compiled, java
from support.jvms import VERSIONS
from support.sampling import new_path, record, run
from support.tracing import calls_in

IS_SHORT = "--short" in sys.argv
PAIRS, TURNS = 3 if IS_SHORT else 20, 240
NEXT_TO_NO_SAMPLING = "-i", "1s"


@cache
def classes():
    return compiled(Path(__file__).with_name("TraceLoad.java"))


def load(version, rounds, calls):
    return java(version, "TraceLoad", rounds, calls, folder=classes())


def traced(command, *flags):
    recorded = record(*command, flags=(*NEXT_TO_NO_SAMPLING, "--trace", *flags))
    stderr = recorded.done.stderr
    assert not recorded.warnings and "never matched" not in stderr, stderr
    return recorded


def cost_per_call(version):
    def added_ns(rounds, calls, *flags):
        command = load(version, rounds, calls)
        return (int(traced(command, *flags).done.stdout) - int(run(*command).stdout)) / calls

    fast = [added_ns(30, 300_000, "TraceLoad.tiny:1h", *more) for more in ([], ["--locals"])]
    slow = [added_ns(300, 100, "TraceLoad.tiny", *more) / 1000 for more in ([], ["--locals"])]
    print(
        f"JDK {version:2}: under the threshold {fast[0]:.0f} ns, with --locals {fast[1]:.0f} ns; "
        f"recorded {slow[0]:.1f} us, with 3 variables {slow[1]:.1f} us"
    )


def job_times(version):
    command = load(version, 0, 0)
    untraced, durations = [], []
    for _ in range(PAIRS):
        other, own = new_path("other.jfr"), new_path("own.jfr")
        recorder = JFRTOOL, "record", *NEXT_TO_NO_SAMPLING
        commands = (
            command,
            (*recorder, "-o", other, "--trace", "TraceLoad.tiny", *command),
            (*recorder, "-o", own, "--trace", "TraceLoad.job", "--locals", *command),
        )
        alone_ns, beside_ns, _ = take_turns(commands, TURNS)
        calls = calls_in(own)
        assert len(calls) == TURNS and calls_in(other)
        untraced.append(beside_ns / alone_ns)
        durations.append(median(each.duration_ns for each in calls[TURNS // 2 :]) / alone_ns)
    print(
        f"JDK {version}, a job of {alone_ns / 1e6:.1f} ms: untraced {change(untraced)}; "
        f"recorded duration {change(durations)}"
    )


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for version in VERSIONS[-1:] if IS_SHORT else VERSIONS:
        cost_per_call(version)
    job_times(25)
