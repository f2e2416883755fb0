"""What `--trace` costs a Java program, and how true its durations are.

Run: PYTHONPATH=tests python benchmarks/java_tracing.py [--short]
"""

import os
import random
import sys
from functools import cache
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, median_high, stdev

from support.java_tracing import compiled, java
from support.jvms import VERSIONS
from support.sampling import record, run

IS_SHORT = "--short" in sys.argv
PAIRS, T_95 = (3, 4.303) if IS_SHORT else (20, 2.093)
JOBS = 60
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
    command = load(version, JOBS, 0)

    def recorded_duration():
        events = traced(command, "TraceLoad.job", "--locals").recording.events("jdk.MethodTrace")
        durations = [each.duration for each in sorted(events, key=lambda each: each.startTime)]
        assert len(durations) == JOBS
        return median_high(durations[JOBS // 2 :])

    ways = {
        "alone": lambda: int(run(*command).stdout),
        "recorded duration": recorded_duration,
        "while another method is traced": lambda: int(
            traced(command, "TraceLoad.tiny").done.stdout
        ),
    }
    times, shuffler = {name: [] for name in ways}, random.Random(0)
    for _ in range(PAIRS):
        for name in shuffler.sample([*ways], len(ways)):
            times[name].append(ways[name]())
    alone = times.pop("alone")
    print(f"JDK {version}, a job of {median_high(alone) / 1e6:.1f} ms, {PAIRS} shuffled rounds:")
    for name, each in times.items():
        logs = [log(other / plain) for other, plain in zip(each, alone, strict=True)]
        margin = T_95 * stdev(logs) / sqrt(PAIRS)
        middle, low, high = (exp(mean(logs) + shift) - 1 for shift in (0, -margin, margin))
        print(f"  {name:31} {middle:+.1%} (95%: {low:+.1%} to {high:+.1%})")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for version in VERSIONS[-1:] if IS_SHORT else VERSIONS:
        cost_per_call(version)
    job_times(25)
