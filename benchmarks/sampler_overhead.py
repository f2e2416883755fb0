"""What CPU sampling costs the program, beside async-profiler and perf.

Run: PYTHONPATH=tests python benchmarks/sampler_overhead.py [--short]
"""

import os
import re
import resource
import sys
import time
from collections import defaultdict
from math import sqrt
from pathlib import Path
from statistics import mean, median, stdev

from peer import peer_preloaded
from turns import T_95, change, figures_after_turns, read_figures

from support.command import JFRTOOL
from support.peers import jfr
from support.sampling import build, new_path, preloaded, run

LOAD = build(Path(__file__).absolute().with_name("sampler_load.c"))
IS_SHORT = "--short" in sys.argv
RATES_HZ = 100, 1000
STEADY_ROUNDS, STEADY_SECONDS = (2, 1) if IS_SHORT else (5, 2)
TURNS, TURN_SECONDS = 30, 0.04
PAIRS = 3 if IS_SHORT else 20
WORK_ROUNDS = 800


def plain(path, hz):
    return [], os.environ


def jfrtool(path, hz):
    return [], preloaded(path, interval_ms=1000 // hz)


def jfrtool_wall(path, hz):
    return [], preloaded(path, interval_ms=1000 // hz, more="event=wall,")


def jfrtool_clock(path, hz):
    return [], preloaded(path, interval_ms=1000 // hz, more="event=cpu-clock,")


def async_profiler(path, hz):
    return [], peer_preloaded(path, hz)


def perf(path, hz):
    flags = "-q", "-B", "--no-bpf-event", "-e", "cpu-clock", "--call-graph", "dwarf", "-F", hz
    return ["perf", "record", *flags, "-o", path, "--"], os.environ


PROFILERS = jfrtool, async_profiler, perf
SUBJECTS = [(plain, 0), *((profiler, hz) for hz in RATES_HZ for profiler in PROFILERS)]
SUBJECTS += [(jfrtool_clock, 100), (jfrtool_clock, 1000), (jfrtool_wall, 100)]


def measure(profiler, hz, *arguments):
    """What the load prints, with the size of the file and the number of its samples."""
    path = new_path("rec.jfr")
    before, environment = profiler(path, hz)
    figures = read_figures(run(*before, LOAD, *arguments, env=environment).stdout)
    if profiler is not plain:
        figures["size"] = path.stat().st_size
        if arguments[0] == "steady":
            figures["samples"], figures["sample_bytes"] = weigh_samples(profiler, path)
        path.unlink()
    return figures


def weigh_samples(profiler, path):
    """How many there are, and the bytes of their records."""
    if profiler is perf:
        dump = run("perf", "report", "-D", "-i", path, errors="replace").stdout
        sizes = re.findall(r"\[(0x\w+)\]: PERF_RECORD_SAMPLE", dump)
        return len(sizes), sum(int(size, 16) for size in sizes)
    event = "profiler.WallClockSample" if profiler is jfrtool_wall else "jdk.ExecutionSample"
    row = re.search(rf"{event} +(\d+) +(\d+)", jfr(17, "summary", path))
    return int(row[1]), int(row[2])


def interleaved(rounds, *arguments):
    results = defaultdict(list)
    for turn in range(rounds):
        for subject in SUBJECTS[:: -1 if turn % 2 else 1]:
            results[subject].append(measure(*subject, *arguments))
    return results


def label(profiler, hz):
    return f"{profiler.__name__.replace('_', '-'):14} {hz:4} Hz"


def taking_turns(profiler, hz, path):
    before, environment = profiler(path, hz)
    return (*before, LOAD, "turns", TURN_SECONDS, 64), environment


def shares_held_up(seed):
    """Of each one's time. Short turns let all meet the same machine, whose speed drifts."""
    paths = {subject: new_path("rec.jfr") for subject in SUBJECTS}
    launches = [taking_turns(*subject, paths[subject]) for subject in SUBJECTS]
    figures = figures_after_turns(launches, TURNS, seed)
    for subject in SUBJECTS[1:]:
        paths[subject].unlink()
    return {s: each["gaps"] / each["own"] for s, each in zip(SUBJECTS, figures, strict=True)}


def time_per_sample():
    launches = [shares_held_up(seed) for seed in range(PAIRS)]
    results = interleaved(STEADY_ROUNDS, "steady", STEADY_SECONDS, 64)

    def beside(subject):
        return median(each["helpers"] / each["own"] for each in results[subject])

    def costs(subject, base=SUBJECTS[0]):
        return [each[subject] - each[base] + beside(subject) - beside(base) for each in launches]

    def typical(subject, name):
        return median(each[name] for each in results[subject])

    for subject in SUBJECTS[1:]:
        total, helpers = mean(costs(subject)), beside(subject) - beside(SUBJECTS[0])
        us, peer = 1e6 / subject[1], (async_profiler, subject[1])
        margin = T_95[PAIRS] * stdev(costs(subject, peer)) / sqrt(PAIRS)
        middle, low, high = ((total + each) / mean(costs(peer)) for each in (0, -margin, margin))
        added_mib = (typical(subject, "VmHWM") - typical(SUBJECTS[0], "VmHWM")) / 1024
        print(
            f"{label(*subject)}: {(total - helpers) * us:5.1f} us in the thread + "
            f"{helpers * us:4.1f} us beside it = {total:.2%}, {middle:.2f} of async-profiler's "
            f"(95%: {low:.2f} to {high:.2f}); {typical(subject, 'samples'):.0f} samples; "
            f"{added_mib:+.1f} MiB in the process"
        )
    for subject in SUBJECTS[1:]:
        each = typical(subject, "sample_bytes") / typical(subject, "samples")
        rest = typical(subject, "size") - typical(subject, "sample_bytes")
        print(f"{label(*subject)}: {each:.1f} B a sample, and {rest:,.0f} B of pools and the rest")


def slowdown():
    results = interleaved(PAIRS, "work", WORK_ROUNDS)
    print(f"a job of {mean(each['elapsed'] for each in results[SUBJECTS[0]]) / 1e9:.2f} s:")
    for subject in SUBJECTS[1:]:
        pairs = zip(results[subject], results[SUBJECTS[0]], strict=True)
        ratios = [sampled["elapsed"] / alone["elapsed"] for sampled, alone in pairs]
        print(f"{label(*subject)}: {change(ratios)}")


def seconds(*command, env=None):
    start = time.perf_counter()
    run(*command, env=env)
    return time.perf_counter() - start


def start_and_end_ms(profiler, hz):
    """The CPU time of a job that is just long enough to be sampled."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measure(profiler, hz, "work", 50)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def fixed_costs():
    for subject in ((profiler, hz) for hz in RATES_HZ for profiler in PROFILERS):
        added = median(start_and_end_ms(*subject) - start_and_end_ms(plain, 0) for _ in range(9))
        print(f"{label(*subject)}: {added:+.0f} ms of CPU time to start and end")
    loop = "bash", "-c", "for n in {1..100}; do /bin/true; done"
    for hz in RATES_HZ:
        added = (
            seconds(*loop, env=jfrtool(new_path("rec.jfr"), hz)[1]) - seconds(*loop)
            for _ in range(5)
        )
        print(f"each fork and exec at {hz} Hz: {median(added) * 1000 / 100:+.2f} ms")
    command = JFRTOOL, "record", "-o", new_path("rec.jfr"), "--", "true"
    print(f"record -- true: {median(seconds(*command) for _ in range(5)):.2f} s")
    alone, sampled = (measure(each, 100, "work", 100)["VmPeak"] for each in (plain, jfrtool))
    print(f"address space: {(sampled - alone) / 1024:+.1f} MiB")


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    time_per_sample()
    slowdown()
    fixed_costs()
