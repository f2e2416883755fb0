"""Workloads for python_overhead.py. Both run 30 different functions deep.

python_load.py work ROUNDS    a fixed job in Python and zlib; prints the seconds that it took
python_load.py gaps SECONDS   reads the clock without pause; prints when, the CPU time of other
                              threads before and meanwhile, and each time that it was held up
"""

import sys
import time
import zlib

DEPTH = 30
SHORTEST_GAP_NS = 2000


def work(rounds):
    data = b"".join(b"%d" % number for number in range(2000))
    start = time.perf_counter()
    for _ in range(int(rounds)):
        sorted(range(2000), key=lambda number: -number)
        sum(number * number for number in range(5000))
        zlib.compress(data)
    print("took", time.perf_counter() - start)


def others_ns():
    return time.process_time_ns() - time.thread_time_ns()


def gaps(seconds):
    found, clock = [], time.time_ns
    # Until the writer has read the symbols, which it does once.
    ready = time.monotonic() + 0.8
    while time.monotonic() < ready:
        time.thread_time_ns()
    at_start = others_ns()
    last = start = clock()
    end = start + int(seconds * 1e9)
    while last < end:
        now = clock()
        if now - last > SHORTEST_GAP_NS:
            found.append(f"{last} {now}")
        last = now
    print(start, end, at_start, others_ns() - at_start)
    print(*found, sep="\n")


scope = {"__name__": "load", "level0": {"work": work, "gaps": gaps}[sys.argv[1]]}
for level in range(1, DEPTH):
    exec(f"def level{level}(amount): return level{level - 1}(amount)", scope)
scope[f"level{DEPTH - 1}"](float(sys.argv[2]))
