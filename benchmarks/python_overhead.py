"""What sampling costs a Python program, beside py-spy, which must be in PATH.

Run: PYTHONPATH=tests python benchmarks/python_overhead.py [--short]
"""

import os
import sys
from math import sqrt
from pathlib import Path
from statistics import mean, median, stdev

from peer import peer_preloaded
from turns import T_95, change, figures_after_turns, read_figures

from support.command import JFRTOOL
from support.pythons import VERSIONS, python
from support.requirements import need_program
from support.sampling import new_path, preloaded, run

LOAD = Path(__file__).absolute().with_name("python_load.py")
IS_SHORT = "--short" in sys.argv
PAIRS, STEADY_ROUNDS = (3, 1) if IS_SHORT else (20, 3)
RATES_HZ = 100, 1000
WATCH_TURNS, WATCH_SECONDS = 15, 0.04
# py-spy slows the job by enough to tell in fewer turns, and all of them would take long.
WORK_TURNS, PY_SPY_TURNS, WORK_ROUNDS = 100, 25, 16
PY_SPY_SECONDS = 60


def sampled_at(hz):
    return preloaded(new_path("rec.jfr"), interval_ms=1000 // hz) if hz else os.environ


def shares_held_up(seed):
    """Of each one's time. Short turns let all meet the same machine, whose speed drifts."""
    subjects = [(version, hz) for version in VERSIONS for hz in (0, *RATES_HZ)]
    launches = [((python(v), LOAD, "watch", WATCH_SECONDS), sampled_at(hz)) for v, hz in subjects]
    figures = figures_after_turns(launches, WATCH_TURNS, seed)
    return {s: each["gaps"] / each["own"] for s, each in zip(subjects, figures, strict=True)}


def writer_share_and_start_ns(version, hz):
    command = python(version), LOAD, "steady", 2
    runs = [read_figures(run(*command, env=sampled_at(hz)).stdout) for _ in range(STEADY_ROUNDS)]
    share = median(each["helpers"] / each["own"] for each in runs)
    return share, median(each["at_start"] for each in runs)


def time_per_sample():
    launches = [shares_held_up(seed) for seed in range(PAIRS)]
    for version in VERSIONS:
        for hz in RATES_HZ:
            held = [each[version, hz] - each[version, 0] for each in launches]
            writer, start_ns = writer_share_and_start_ns(version, hz)
            margin = T_95[PAIRS] * stdev(held) / sqrt(PAIRS)
            print(
                f"{version:5} at {hz:4} Hz: {mean(held) * 1e6 / hz:.1f} us in the thread + "
                f"{writer * 1e6 / hz:.1f} us in the writer = {mean(held) + writer:.2%} "
                f"(95%: within {margin:.2%}); writer at the start {start_ns / 1e6:.0f} ms"
            )


def profilers(hz):
    """For each, what comes before the command, and the environment."""
    output = new_path("profile")
    record = JFRTOOL, "record", "-o", new_path("rec.jfr"), "-i", f"{1000 // hz}ms"
    # At 1 kHz, `--native` can fall so far behind that it holds the job until it is killed.
    limit = "timeout", "--foreground", "--signal=KILL", PY_SPY_SECONDS
    spy = *limit, need_program("py-spy"), "record", "-f", "raw", "-o", output, "-r", hz
    return {
        "jfrtool": ((*record, "--"), os.environ),
        "jfrtool -e cpu-clock": ((*record, "-e", "cpu-clock", "--"), os.environ),
        "async-profiler": ((), peer_preloaded(output, hz)),
        "py-spy": ((*spy, "--"), os.environ),
        "py-spy --native": ((*spy, "--native", "--"), os.environ),
    }


def slowdowns(version):
    """The program times its own job, so no profiler is charged for starting or for its report."""
    job = python(version), LOAD, "work", WORK_ROUNDS
    for hz in RATES_HZ:
        ratios = {}
        for seed in range(PAIRS):
            for name, (before, environment) in profilers(hz).items():
                pair = [(job, os.environ), ((*before, *job), environment)]
                turns = PY_SPY_TURNS if name.startswith("py-spy") else WORK_TURNS
                alone, profiled = figures_after_turns(pair, turns, seed)
                ratios.setdefault(name, []).append(profiled["elapsed"] / alone["elapsed"])
        for name, each in ratios.items():
            print(f"Python {version} at {hz:4} Hz, {name:20} {change(each)}")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    time_per_sample()
    slowdowns("3.13")
