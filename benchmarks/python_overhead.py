"""What sampling costs a Python program, beside py-spy, which must be in PATH.

Run: PYTHONPATH=tests python benchmarks/python_overhead.py [--short]
"""

import os
import random
import re
import subprocess
import sys
from bisect import bisect
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, median, stdev

from support.command import JFRTOOL
from support.pythons import VERSIONS, python
from support.requirements import need_program
from support.sampling import new_path, record

LOAD = Path(__file__).absolute().with_name("python_load.py")
IS_SHORT = "--short" in sys.argv
ROUNDS, T_95 = (3, 4.303) if IS_SHORT else (20, 2.093)
RATES_HZ = 100, 1000
LONGEST_HOLD_UP_NS = 500_000  # a longer one is another process taking the core


def time_per_sample(version, rate_hz):
    """A sample's time stamp lies in the gap that it left in the program's clock readings."""
    seconds = 1 if IS_SHORT else 4 if rate_hz == 100 else 2
    recorded = record(python(version), LOAD, "gaps", seconds, flags=("-i", f"{1000 // rate_hz}ms"))
    lines = recorded.done.stdout.splitlines()
    (first, last, once_ns, writer_ns), *gaps = (tuple(map(int, each.split())) for each in lines)
    instants = {each.startTime for each in recorded.recording.events("jdk.ExecutionSample")}
    instants = {instant for instant in instants if first <= instant <= last}
    around = ((gaps[bisect(gaps, (instant, 0)) - 1], instant) for instant in instants)
    matched = [end - start for (start, end), instant in around if start <= instant <= end]
    held_us = [ns / 1000 for ns in matched if ns < LONGEST_HOLD_UP_NS]
    writer_us = writer_ns / 1000 / len(instants)
    print(
        f"{version:5} at {rate_hz:4} Hz: delivery and handler {mean(held_us):.1f} us "
        f"(median {median(held_us):.1f}; {len(held_us)} of {len(instants)} samples), "
        f"writer {writer_us:.1f} us; x rate = {(mean(held_us) + writer_us) * rate_hz / 1e6:.2%}; "
        f"writer at the start {once_ns / 1e6:.0f} ms"
    )


def profilers():
    output = new_path("profile")
    for hz in RATES_HZ:
        spy = [need_program("py-spy"), "record", "-f", "raw", "-o", output, "-r", hz]
        yield f"jfrtool, {hz} Hz", [JFRTOOL, "record", "-o", output, "-i", f"{1000 // hz}ms", "--"]
        yield f"py-spy, {hz} Hz", [*spy, "--"]
        yield f"py-spy --native, {hz} Hz", [*spy, "--native", "--"]


def slowdowns(version):
    """The program times its own job, so no profiler is charged for starting or for its report."""
    prefixes = {"alone": [], **dict(profilers())}
    seconds = {name: [] for name in prefixes}
    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        for name in shuffler.sample([*prefixes], len(prefixes)):
            command = [*prefixes[name], python(version), LOAD, "work", 400]
            # py-spy's status can be 1 after a whole run, when it finds its child gone.
            output = subprocess.run([*map(str, command)], capture_output=True, text=True).stdout
            seconds[name].append(float(re.search(r"took ([\d.]+)", output)[1]))
    alone = seconds.pop("alone")
    print(f"Python {version}, a job of {median(alone):.2f} s, {ROUNDS} shuffled rounds:")
    for name, times in seconds.items():
        logs = [log(profiled / plain) for profiled, plain in zip(times, alone, strict=True)]
        margin = T_95 * stdev(logs) / sqrt(ROUNDS)
        middle, low, high = (exp(mean(logs) + each) - 1 for each in (0, -margin, margin))
        print(f"  {name:26} {middle:+.1%} (95%: {low:+.1%} to {high:+.1%})")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for version in VERSIONS:
        for rate_hz in RATES_HZ[IS_SHORT:]:
            time_per_sample(version, rate_hz)
    slowdowns("3.13")
