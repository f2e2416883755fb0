"""What tracing costs a Python program: each traced call, untraced code, and an idle span.

Run: PYTHONPATH=tests python benchmarks/python_tracing.py [--short]
"""

import json
import os
import sys
from pathlib import Path
from statistics import median

from turns import change, take_turns

from support.command import JFRTOOL
from support.pythons import VERSIONS, python
from support.sampling import new_path, record, run
from support.tracing import calls_in

LOAD = Path(__file__).absolute().with_name("python_tracing_load.py")
IS_SHORT = "--short" in sys.argv
PAIRS, TURNS = 3 if IS_SHORT else 20, 40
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


def job_times(version):
    """The pattern `target` matches a function that has run, so every hook is in place."""
    load = python(version), LOAD, "turns"
    untraced, durations = [], []
    for _ in range(PAIRS):
        other, own = new_path("other.jfr"), new_path("own.jfr")
        commands = (
            load,
            (JFRTOOL, "record", "-o", other, *QUIET, "--trace", "target", *load),
            (JFRTOOL, "record", "-o", own, *QUIET, "--trace", "work", "--locals", *load),
        )
        alone_ns, beside_ns, _ = take_turns(commands, TURNS)
        calls = calls_in(own)
        assert len(calls) == TURNS
        untraced.append(beside_ns / alone_ns)
        durations.append(median(each.duration_ns for each in calls[TURNS // 2 :]) / alone_ns)
    plain, traced = (measure(python(version), "raises", *f)[0] for f in ((), ("--trace", "target")))
    print(
        f"{version:5} a job of {alone_ns / 1e6:.1f} ms: untraced {change(untraced)}; "
        f"recorded duration {change(durations)}; "
        f"each frame that an exception leaves {traced - plain:+.0f} ns"
    )


def spans():
    idle_ns = json.loads(run(sys.executable, LOAD, "spans").stdout)
    written_ns, _ = measure(sys.executable, "spans")
    print(f"a span with a value: idle {idle_ns / 1000:.2f} us, written {written_ns / 1000:.2f} us")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for each in ("3.13",) if IS_SHORT else VERSIONS:
        cost_per_call(each)
        job_times(each)
    spans()
