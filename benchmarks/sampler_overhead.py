"""What sampling costs the program. Run: PYTHONPATH=tests python benchmarks/sampler_overhead.py"""

import os
import re
import resource
import time
from bisect import bisect
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, median, stdev

from support.command import JFRTOOL
from support.sampling import Recorded, build, new_path, preloaded, run

LOAD = build(Path(__file__).absolute().with_name("sampler_load.c"))
PAIRS = 20
T_95_OF_20_PAIRS = 2.093
LONGEST_HOLD_UP_NS = 500_000  # a longer one is another process taking the core


def time_per_sample(label, variety):
    """A sample's time stamp lies in the gap that it left in the program's clock readings."""
    path = new_path("rec.jfr")
    output = run(LOAD, "gaps", 20, variety, env=preloaded(path, interval_ms=10)).stdout
    writer_ns, *lines = output.splitlines()
    gaps = [tuple(map(int, line.split())) for line in lines]
    instants = {each.startTime for each in Recorded(path).recording.events("jdk.ExecutionSample")}
    around = ((gaps[bisect(gaps, (instant, 0)) - 1], instant) for instant in instants)
    matched = [end - start for (start, end), instant in around if start <= instant <= end]
    held_us = [ns / 1000 for ns in matched if ns < LONGEST_HOLD_UP_NS]
    writer_us = int(writer_ns) / 1000 / len(instants)
    total_us = mean(held_us) + writer_us
    print(
        f"{label}: delivery and handler {mean(held_us):.1f} us (median {median(held_us):.1f}; "
        f"{len(held_us)} of {len(instants)} samples), writer {writer_us:.1f} us; "
        f"x 100 Hz = {total_us * 100 / 1e6:.2%}; "
        f"{path.stat().st_size / len(instants):.0f} B a sample"
    )


def timed(command, environment):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(*command, env=environment)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def interleaved(command):
    """(plain, sampled) timings. Which of a pair goes first alternates."""
    for pair in range(PAIRS):
        environments = [os.environ, preloaded(new_path("rec.jfr"), interval_ms=10)]
        order = -1 if pair % 2 else 1
        yield [timed(command, each) for each in environments[::order]][::order]


def slowdown():
    pairs = list(interleaved([LOAD, "work", 3000]))
    for column, label in enumerate(("wall", "CPU")):
        logs = [log(sampled[column] / plain[column]) for plain, sampled in pairs]
        margin = T_95_OF_20_PAIRS * stdev(logs) / sqrt(PAIRS)
        middle, low, high = (exp(mean(logs) + each) - 1 for each in (0, -margin, margin))
        plain_s = mean(plain[column] for plain, _ in pairs)
        print(f"{label} time of {plain_s:.1f} s: {middle:+.2%} (95%: {low:+.2%} to {high:+.2%})")


def fixed_costs():
    pairs = interleaved(["bash", "-c", "for n in {1..100}; do /bin/true; done"])
    added_ms = median(sampled[0] - plain[0] for plain, sampled in pairs) * 1000 / 100
    print(f"each fork and exec: {added_ms:+.2f} ms")
    command = [JFRTOOL, "record", "-o", new_path("rec.jfr"), "--", "true"]
    print(f"record -- true: {median(timed(command, os.environ)[0] for _ in range(10)):.2f} s")
    for name in ("VmHWM", "VmPeak"):
        plain_kb, sampled_kb = (
            int(re.search(rf"{name}:\s*(\d+)", run(LOAD, "work", 3000, env=each).stdout)[1])
            for each in (os.environ, preloaded(new_path("rec.jfr"), interval_ms=10))
        )
        print(f"{name}: {(sampled_kb - plain_kb) / 1024:+.1f} MiB")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    time_per_sample("64 stacks", 64)
    time_per_sample("every stack new", 2**30)
    slowdown()
    fixed_costs()
