"""How true the samples are. Run: PYTHONPATH=tests python benchmarks/sampler_accuracy.py"""

import os
import random

from support.requirements import ROOT
from support.sampling import build, new_path, record

INTERVAL_MS = 10


def sampled(*command, **options):
    return record(*command, flags=["-i", f"{INTERVAL_MS}ms"], **options)


def whole(recorded):
    share = 1 - recorded.failed_walks.total() / recorded.samples
    return f"{recorded.samples} samples, {share:.2%} whole, lost {dict(recorded.lost)}"


def of_cpu_time(recorded, samples):
    return f"{samples * INTERVAL_MS / float(recorded.done.stdout):.1%} of the CPU time"


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    known = sampled(build("threads.c"), "shares", 30)
    shares = (f"{known.under(name) / known.samples:.1%}" for name in ("sixty", "thirty", "ten"))
    print(f"60/30/10: {' '.join(shares)}; {of_cpu_time(known, known.samples)}; {whole(known)}")

    short = sampled(build("threads.c"), "short_threads", 20_000)
    print(f"short threads: {of_cpu_time(short, short.under('work_briefly'))}; {whole(short)}")

    numbers, source = new_path("numbers"), random.Random(1)
    numbers.write_text("".join(f"{source.random()}\n" for _ in range(1_000_000)))
    sources = sorted((ROOT / "native/unwind").glob("*.c")) * 3
    for command in (
        ["xz", "-T2", "-1", "--keep", numbers],
        ["sort", "--parallel=2", "--general-numeric-sort", "-o", "sorted", numbers],
        ["gcc", "-O3", "-g", f"-I{ROOT / 'native'}", "-c", *sources],
    ):
        print(f"{command[0]}: {whole(sampled(*command))}")
