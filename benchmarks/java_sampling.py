"""Java stacks and their cost, beside async-profiler's, while javac compiles.

Run: PYTHONPATH=tests python benchmarks/java_sampling.py stacks|cost [--jdk N] [--rounds N]
"""

import argparse
import os
import resource
import time
import zipfile
from collections import Counter
from functools import cache
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, stdev

from jfrtool.recorder.library import find_library
from support import jvms
from support.command import collapsed
from support.peers import TOOLS
from support.sampling import Recorded, new_path, run

# Student's t for a 95% interval, by the number of runs.
T_95 = {3: 4.303, 8: 2.365, 20: 2.093}
PACKAGES = "com.", "java.", "javax.", "jdk.", "sun.", "Compile."


@cache
def peer_library():
    with zipfile.ZipFile(next(TOOLS.glob("async-profiler-*.jar"))) as jar:
        return jar.extract("linux-x64/libasyncProfiler.so", new_path("peer"))


def ours(path, interval):
    return f"-agentpath:{find_library()}=event=cpu,interval={interval},file={path}"


def theirs(path, interval):
    return f"-agentpath:{peer_library()}=start,event=cpu,interval={interval},jfr,file={path}"


def running_methods(path):
    """Samples of the compiling thread, by the innermost Java method."""
    methods, failed = Counter(), 0
    # async-profiler gives a thread its last name.
    for stack, samples in collapsed(path, "--thread", "main", "--thread", "DestroyJavaVM").items():
        if stack.startswith("Compile.main"):
            java = (each for each in reversed(stack.split(";")) if each.startswith(PACKAGES))
            methods[next(java)] += samples
        elif "com.sun.tools" in stack or not ("JavaMain" in stack or "Launcher" in stack):
            failed += samples
    return methods, failed


def stacks(version, rounds):
    """Both sample one JVM, so that only chance sets them apart, and not the JIT's decisions."""
    paths = new_path("ours.jfr"), new_path("theirs.jfr")
    run(
        *jvms.compiling(version, rounds, ours(paths[0], "1009us"), theirs(paths[1], "997us")),
        timeout=600,
    )
    (mine, my_rest), (peers, peers_rest) = map(running_methods, paths)
    recorded = Recorded(paths[0])
    walked = jvms.stacks_of(recorded.recording, "main")
    audit = jvms.audit(version, walked)
    failed = sum(n for (is_truncated, _), n in walked.items() if is_truncated)
    print(f"JDK {version}: {audit.samples:,} samples of the compiling thread")
    print(f"  failed: {failed / audit.samples:.2%}; in all threads: {dict(recorded.failed_walks)}")
    print(
        f"  with a call that the bytecode does not make: "
        f"{audit.impossible.total() / audit.samples:.2%} ({audit.calls:,} calls checked); "
        f"wrong lines: {len(audit.wrong_lines)}"
    )
    print(
        f"  not under Compile.main, start-up included: {my_rest / (mine.total() + my_rest):.2%}; "
        f"async-profiler {peers_rest / (peers.total() + peers_rest):.2%}"
    )
    print("  jfrtool  async-profiler  standard errors")
    for name, _ in (mine + peers).most_common(10):
        shares = mine[name] / mine.total(), peers[name] / peers.total()
        error = sqrt(shares[0] / mine.total() + shares[1] / peers.total())
        distance = (shares[0] - shares[1]) / error
        print(f"  {shares[0]:7.2%}  {shares[1]:14.2%}  {distance:+15.1f}  {name}")


def timed(command):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(*command)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def interleaved(version, rounds, interval, count):
    """Wall time, CPU time and samples by profiler. Each goes first in turn."""
    agents = {"plain": None, "jfrtool": ours, "async-profiler": theirs}
    runs = {name: [] for name in agents}
    for turn in range(count):
        for name in [*agents][turn % 3 :] + [*agents][: turn % 3]:
            path = new_path("rec.jfr")
            flags = [agents[name](path, interval)] if agents[name] else []
            times = timed(jvms.compiling(version, rounds, *flags))
            runs[name].append((*times, Recorded(path).samples if flags else 0))
            Path(path).unlink(missing_ok=True)
    return runs


def with_interval(values):
    margin = T_95[len(values)] * stdev(values) / sqrt(len(values))
    return mean(values), mean(values) - margin, mean(values) + margin


def cost(version, rounds, counts):
    """At 5 kHz the cost stands out from the noise. It covers all threads, start and end."""
    runs = interleaved(version, rounds, "200us", counts[0])
    for name in ("jfrtool", "async-profiler"):
        pairs = zip(runs[name], runs["plain"], strict=True)
        us = with_interval([(one[1] - plain[1]) / one[2] * 1e6 for one, plain in pairs])
        print(
            f"{name}: {us[0]:.0f} us a sample (95%: {us[1]:.0f} to {us[2]:.0f}); "
            f"x 100 Hz = {us[0] / 1e4:.2%}"
        )
    runs = interleaved(version, rounds, "10ms", counts[1])
    for name, base in (
        ("jfrtool", "plain"),
        ("async-profiler", "plain"),
        ("jfrtool", "async-profiler"),
    ):
        for column, label in enumerate(("wall", "CPU")):
            logs = [log(a[column] / b[column]) for a, b in zip(runs[name], runs[base], strict=True)]
            middle, low, high = (exp(each) - 1 for each in with_interval(logs))
            print(
                f"at 100 Hz, {name} against {base}, {label}: "
                f"{middle:+.1%} (95%: {low:+.1%} to {high:+.1%})"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("stacks", "cost"))
    parser.add_argument("--jdk", type=int, action="append", choices=jvms.VERSIONS)
    parser.add_argument("--rounds", type=int, help="of compiling")
    parser.add_argument("--short", action="store_true", help="three runs of each, to try it")
    given = parser.parse_args()
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    if given.part == "stacks":
        for each in given.jdk or jvms.VERSIONS:
            stacks(each, given.rounds or 100)
    else:
        for each in given.jdk or [17]:
            cost(each, given.rounds or 8, (3, 3) if given.short else (8, 20))
