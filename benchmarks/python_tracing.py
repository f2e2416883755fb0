"""What tracing costs a Python program: each traced call, untraced code, and an idle span.

Run: PYTHONPATH=tests python benchmarks/python_tracing.py [--short]
"""

import json
import os
import sys
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, median, stdev

from support.pythons import VERSIONS, python
from support.sampling import record, run
from support.tracing import calls_in

LOAD = Path(__file__).absolute().with_name("python_tracing_load.py")
IS_SHORT = "--short" in sys.argv
PAIRS, T_95 = (3, 4.303) if IS_SHORT else (20, 2.093)
# So that no sample is taken, and only tracing is measured.
QUIET = "-i", "1h"


def measure(interpreter, job, *flags):
    recorded = record(interpreter, LOAD, job, flags=(*QUIET, *flags))
    return json.loads(recorded.done.stdout), recorded


def cost_per_call(version):
    plain_ns, _ = measure(python(version), "calls")
    costs = []
    for label, flags in (
        ("under its threshold", ("--trace", "target:1s")),
        ("written", ("--trace", "target")),
        ("with 3 variables", ("--trace", "target", "--locals")),
    ):
        ns, recorded = measure(python(version), "calls", *flags)
        assert not recorded.warnings, recorded.warnings
        costs.append(f"{label} {(ns - plain_ns) / 1000:.2f} us")
    print(f"{version:5} a traced call, 10 frames deep: {', '.join(costs)}")


def untraced_code(version):
    """The pattern matches a function that has run, so every hook is in place."""
    logs = []
    for pair in range(PAIRS):
        order = [(), ("--trace", "target")][:: -1 if pair % 2 else 1]
        ns = {bool(flags): measure(python(version), "work", *flags)[0] for flags in order}
        logs.append(log(ns[True] / ns[False]))
    margin = T_95 * stdev(logs) / sqrt(PAIRS)
    middle, low, high = (exp(mean(logs) + each) - 1 for each in (0, -margin, margin))
    plain, traced = (measure(python(version), "raises", *f)[0] for f in ((), ("--trace", "target")))
    print(
        f"{version:5} untraced code: {middle:+.1%} (95%: {low:+.1%} to {high:+.1%}); "
        f"each frame that an exception leaves {traced - plain:+.0f} ns"
    )


def durations(version):
    plain_ns, _ = measure(python(version), "slow")
    _, recorded = measure(python(version), "slow", "--trace", "work", "--locals")
    traced_ns = median(each.duration_ns for each in calls_in(recorded.path))
    print(
        f"{version:5} a call of {plain_ns / 1e6:.0f} ms is recorded as {traced_ns / plain_ns:.1%}"
    )


def spans():
    idle_ns = json.loads(run(sys.executable, LOAD, "spans").stdout)
    written_ns, _ = measure(sys.executable, "spans")
    print(f"a span with a value: idle {idle_ns / 1000:.2f} us, written {written_ns / 1000:.2f} us")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for each in ("3.13",) if IS_SHORT else VERSIONS:
        cost_per_call(each)
        durations(each)
    for each in ("3.13",) if IS_SHORT else ("3.11", "3.12", "3.13", "3.14"):
        untraced_code(each)
    spans()
