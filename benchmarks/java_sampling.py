"""Java stacks and their cost, beside async-profiler's, while javac compiles.

Run: PYTHONPATH=tests python benchmarks/java_sampling.py stacks|cost [--jdk N] [--rounds N]
"""

import argparse
import os
import re
import resource
import signal
import time
from collections import Counter
from math import exp, log, sqrt
from statistics import mean, median, stdev

from peer import peer_library

from jfrtool.recorder.library import find_library
from support import jvms
from support.command import collapsed
from support.sampling import Recorded, new_path, run

# Student's t for a 95% interval, by the number of runs.
T_95 = {3: 4.303, 20: 2.093}
PACKAGES = "com.", "java.", "javax.", "jdk.", "sun.", "Compile."


def ours(path, interval, seconds=None):
    end = f"duration={seconds}s," if seconds else ""
    return f"-agentpath:{find_library()}=event=cpu,interval={interval},{end}file={path}"


def theirs(path, interval, seconds=None):
    end = f"timeout={seconds}," if seconds else ""
    return f"-agentpath:{peer_library()}=start,event=cpu,interval={interval},{end}jfr,file={path}"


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


def handler_times(agent, version, interval, seconds):
    """Microseconds a sample: in the signal handler, and in the profiler's own threads.

    The recording ends before the JVM, so that async-profiler too writes it in its own thread.
    """
    path, trace = new_path("rec.jfr"), new_path("perf.data")
    points = "-e", "signal:signal_deliver", "-e", "syscalls:sys_enter_rt_sigreturn"
    java = jvms.compiling(version, 10**6, agent(path, interval, seconds))
    command = "sh", "-c", f'timeout {seconds + 2} "$@"; [ $? = 124 ]', "sh", *java
    # perf mounts tracefs where it is missing.
    perf = "unshare", "--mount", "perf"
    run(*perf, "record", "-B", "--switch-events", "-o", trace, *points, "--", *command, timeout=600)
    fields = "-F", "comm,tid,time,event,trace"
    lines = run(*perf, "script", "-i", trace, "--ns", "--show-switch-events", *fields).stdout
    signalled, running, handlers, beside = {}, {}, [], 0.0
    for name, tid, seconds, event in re.findall(r"(?m)^ *(.*?) +(\d+) +([\d.]+): +(.*)", lines):
        us = float(seconds) * 1e6
        if re.search(rf"deliver: sig=({signal.SIGURG:d}|{signal.SIGPROF:d}) ", event):
            signalled[tid] = us
        elif "sigreturn" in event and tid in signalled:
            handlers.append(us - signalled.pop(tid))
        elif "SWITCH IN" in event:
            running[tid] = us
        elif "SWITCH OUT" in event:
            signalled.pop(tid, None)
            ran_us = us - running.pop(tid, us)
            beside += ran_us if name.startswith(("jfrtool", "Async-profiler")) else 0
    return mean(handlers), beside / len(handlers)


def time_per_sample(version, seconds, count):
    for interval, hz in ("10ms", 100), ("1ms", 1000):
        runs = {ours: [], theirs: []}
        for turn in range(count):
            for agent in [*runs][:: -1 if turn % 2 else 1]:
                runs[agent].append(handler_times(agent, version, interval, seconds))
        for name, agent in ("jfrtool", ours), ("async-profiler", theirs):
            handler, beside = map(median, zip(*runs[agent], strict=True))
            print(
                f"{name} at {hz} Hz: {handler:.1f} us in the handler + {beside:.1f} us beside it "
                f"= {(handler + beside) * hz / 1e6:.2%}"
            )


def timed(command):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(*command)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def start_and_end(version, count):
    """The CPU time that a profiler adds to a JVM that does nothing."""
    java = jvms.compiling(version, 0)[0]
    for name, agent in ("jfrtool", ours), ("async-profiler", theirs):
        added = (
            timed([java, agent(new_path("rec.jfr"), "10ms"), "-version"])[1]
            - timed([java, "-version"])[1]
            for _ in range(count)
        )
        print(f"{name}: {median(added) * 1000:+.0f} ms of CPU time to start and end")


def interleaved(version, rounds, count):
    """Wall time and CPU time by profiler. Each goes first in turn."""
    agents = {"plain": None, "jfrtool": ours, "async-profiler": theirs}
    runs = {name: [] for name in agents}
    for turn in range(count):
        for name in [*agents][turn % 3 :] + [*agents][: turn % 3]:
            flags = [agents[name](new_path("rec.jfr"), "10ms")] if agents[name] else []
            runs[name].append(timed(jvms.compiling(version, rounds, *flags)))
    return runs


def with_interval(values):
    margin = T_95[len(values)] * stdev(values) / sqrt(len(values))
    return mean(values), mean(values) - margin, mean(values) + margin


def slowdown(version, rounds, count):
    runs = interleaved(version, rounds, count)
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
    parser.add_argument("--short", action="store_true", help="few runs, to try it")
    given = parser.parse_args()
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    if given.part == "stacks":
        for each in given.jdk or jvms.VERSIONS:
            stacks(each, given.rounds or 100)
    else:
        for each in given.jdk or [17]:
            time_per_sample(each, *((3, 1) if given.short else (15, 3)))
            start_and_end(each, 3 if given.short else 15)
            slowdown(each, given.rounds or 8, 3 if given.short else 20)
