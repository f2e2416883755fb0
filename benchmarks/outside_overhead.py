"""What `record --pid` at 100 Hz costs its target, beside py-spy, which must be in PATH.

Run as root: PYTHONPATH=tests python benchmarks/outside_overhead.py [--short]
"""

import random
import signal
import sys
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from math import sqrt
from pathlib import Path
from statistics import mean, stdev

from support.outside import attached, ready, running
from support.pythons import python
from support.requirements import need_program
from support.sampling import build, new_path

HERE = Path(__file__).absolute().parent
ROUNDS, T_95 = (3, 4.303) if "--short" in sys.argv else (20, 2.093)
SETTLING_S = 0.3  # for reading symbols, which is done once


@contextmanager
def jfrtool(way, pid):
    with attached(pid, "-i", "10ms", way=way) as attachment:
        yield
        attachment.process.send_signal(signal.SIGINT)
        assert attachment.result().samples > 20


@contextmanager
def py_spy(pid):
    output = new_path("stacks.txt")
    options = "record", "--native", "-r", 100, "-f", "raw", "-o", output, "--pid", pid
    with running(need_program("py-spy"), *options) as process:
        while "Sampling process" not in process.stdout.readline():
            assert process.poll() is None
        yield
        process.send_signal(signal.SIGINT)
        process.communicate()
        assert "job" in output.read_text()


def measure(target, profiler):
    """The job's time, and the shares of it for which it was held up: at all, and briefly."""
    with profiler(target.pid):
        time.sleep(SETTLING_S)
        print(file=target.stdin, flush=True)
        elapsed_ns, held_ns, briefly_ns = map(int, target.stdout.readline().split())
    return elapsed_ns, held_ns / elapsed_ns, briefly_ns / (elapsed_ns - held_ns + briefly_ns)


def with_interval(values):
    margin = T_95 * stdev(values) / sqrt(len(values))
    return f"{mean(values):+.2%} ({mean(values) - margin:+.2%} to {mean(values) + margin:+.2%})"


def compare(title, command, profilers):
    profilers = {"alone": nullcontext, **profilers}
    results = {name: [] for name in profilers}
    shuffler = random.Random(1)
    with ready(*command) as target:
        for _ in range(ROUNDS):
            for name in shuffler.sample(list(profilers), len(profilers)):
                results[name].append(measure(target, profilers[name]))
    alone = results.pop("alone")
    print(f"{title}: {mean(ns for ns, *_ in alone) / 1e9:.2f} s alone; 95% intervals")
    for name, measured in results.items():
        pairs = list(zip(measured, alone, strict=True))
        held = with_interval([ours[1] - plain[1] for ours, plain in pairs])
        briefly = with_interval([ours[2] - plain[2] for ours, plain in pairs])
        slower = with_interval([ours[0] / plain[0] - 1 for ours, plain in pairs])
        print(f"  {name:16} held up {held}, briefly {briefly}, time {slower}")


if __name__ == "__main__":
    by_perf, by_stops = partial(jfrtool, "root"), partial(jfrtool, "root without perf")
    compare(
        "C",
        [build(HERE / "outside_load.c")],
        {"jfrtool, perf": by_perf, "jfrtool, ptrace": by_stops},
    )
    compare(
        "Python 3.12",
        [python("3.12"), HERE / "outside_load.py"],
        {"jfrtool": by_perf, "py-spy --native": py_spy},
    )
