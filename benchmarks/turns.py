"""Compares programs more finely than a noisy machine would allow one run after another."""

import re
import subprocess
from contextlib import ExitStack
from math import exp, log, sqrt
from random import Random
from statistics import mean, median, stdev

# Student's t for a 95% interval, by the number of pairs.
T_95 = {3: 4.303, 20: 2.093}


def take_turns(commands, turns):
    """Each one's median time, in the second half of its turns.

    All share one core. For each line of input, a program does one short job and prints its time.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        times = {
            stack.enter_context(
                subprocess.Popen(["taskset", "-c", "0", *map(str, command)], bufsize=0, **pipes)
            ): []
            for command in commands
        }
        for turn in range(turns):
            for program in [*times][:: -1 if turn % 2 else 1]:
                program.stdin.write(b"\n")
                times[program].append(int(program.stdout.readline()))
    assert not any(program.returncode for program in times)
    return [median(each[turns // 2 :]) for each in times.values()]


def read_figures(output):
    return {name: int(text) for name, text in re.findall(r"(?m)^(\w+):\s+(-?\d+)", output)}


def _await_ready(load):
    """A profiler may print lines of its own first."""
    if "ready\n" not in load.stdout:
        raise ChildProcessError(f"{load.args} ended before it was ready")


def figures_after_turns(launches, turns, seed):
    """For each command and its environment, the `name: number` lines that it prints at the end.

    A program prints `ready`, and again after the turn that it takes for each line of input.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    order = Random(seed)
    with ExitStack() as stack:
        loads = []
        # One at a time: py-spy `--native` often gives up if another program starts beside it.
        for command, environment in launches:
            load = subprocess.Popen([*map(str, command)], env=environment, **pipes)
            loads.append(stack.enter_context(load))
            _await_ready(load)
        for _ in range(turns):
            for load in order.sample(loads, len(loads)):
                load.stdin.write("\n")
                _await_ready(load)
        return [read_figures(load.communicate()[0]) for load in loads]


def change(ratios):
    logs = [*map(log, ratios)]
    margin = T_95[len(logs)] * stdev(logs) / sqrt(len(logs))
    middle, low, high = (exp(mean(logs) + shift) - 1 for shift in (0, -margin, margin))
    return f"{middle:+.1%} (95%: {low:+.1%} to {high:+.1%})"
