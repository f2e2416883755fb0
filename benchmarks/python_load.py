"""Workloads for python_overhead.py. All run 30 different functions deep, and print figures in ns.

python_load.py watch SECONDS    at each turn reads the clock without pause for that long, and adds
                                up the times that it was held up
python_load.py work ROUNDS      at each turn does a fixed job in Python and zlib
python_load.py steady SECONDS   reads the clock for that long, and tells what CPU time other
                                threads used before and meanwhile
"""

import ctypes
import os
import sys
import time
import zlib

DEPTH = 30
# A longer gap is another process taking the core.
SHORTEST_GAP_NS, LONGEST_GAP_NS = 2000, 500_000
STINT_SECONDS = 0.0013
M_TRIM_THRESHOLD = -1
DATA = b"".join(b"%d" % number for number in range(2000))


def held_up_ns(seconds):
    held, clock = 0, time.monotonic_ns
    last = clock()
    end = last + int(seconds * 1e9)
    while last < end:
        now = clock()
        if SHORTEST_GAP_NS < now - last < LONGEST_GAP_NS:
            held += now - last
        last = now
    return held


def held_up_in_mixed_stacks_ns(seconds):
    """Half of the time is under two C libraries, which call back into Python."""
    through_c = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_double)(held_up_ns)
    stints = round(seconds / 2 / STINT_SECONDS)
    return sum(held_up_ns(STINT_SECONDS) + through_c(STINT_SECONDS) for _ in range(stints))


def job(rounds):
    for _ in range(int(rounds)):
        sorted(range(2000), key=lambda number: -number)
        sum(number * number for number in range(5000))
        zlib.compress(DATA)


def warm_up():
    """Until the writer has read the symbols, the kernel's too, which it does once."""
    ready = time.monotonic() + 0.8
    while time.monotonic() < ready:
        time.thread_time_ns()


def turns():
    """All who take turns do so on one core, since the cores of a virtual machine differ."""
    warm_up()
    os.sched_setaffinity(0, {0})
    print("ready", flush=True)
    for _ in sys.stdin:
        yield
        print("ready", flush=True)


def watch(seconds):
    held = own = 0
    for _ in turns():
        held_up_in_mixed_stacks_ns(seconds / 15)  # the others have emptied the caches
        start = time.thread_time_ns()
        held += held_up_in_mixed_stacks_ns(seconds)
        own += time.thread_time_ns() - start
    print(f"gaps: {held}\nown: {own}")


def keep_freed_memory():
    """Or zlib faults its buffers in anew each time, if they happen to lie at the top of the heap.

    Any preload moves them, and so changes the job's time by more than sampling does.
    """
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)


def work(rounds):
    keep_freed_memory()
    elapsed = 0
    for _ in turns():
        start = time.perf_counter_ns()
        job(rounds)
        elapsed += time.perf_counter_ns() - start
    print(f"elapsed: {elapsed}")


def others_ns():
    return time.process_time_ns() - time.thread_time_ns()


def steady(seconds):
    warm_up()
    at_start, start = others_ns(), time.thread_time_ns()
    held_up_in_mixed_stacks_ns(seconds)
    print(f"helpers: {others_ns() - at_start}\nown: {time.thread_time_ns() - start}")
    print(f"at_start: {at_start}")


loads = {"watch": watch, "work": work, "steady": steady}
scope = {"__name__": "load", "level0": loads[sys.argv[1]]}
for level in range(1, DEPTH):
    exec(f"def level{level}(amount): return level{level - 1}(amount)", scope)
scope[f"level{DEPTH - 1}"](float(sys.argv[2]))
