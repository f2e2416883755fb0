"""As outside_load.c, in Python."""

import sys
from time import monotonic_ns

DEPTH, ROUNDS, SHORTEST_GAP_NS, LONG_GAP_NS = 30, 1_000_000, 5000, 500_000


def job(depth):
    if depth:
        return job(depth - 1)
    start = last = monotonic_ns()
    held_ns = briefly_ns = value = 0
    for _ in range(ROUNDS):
        for step in range(10):
            value = (value * 31 + step) % 1000
        now = monotonic_ns()
        if now - last > SHORTEST_GAP_NS:
            held_ns += now - last
            briefly_ns += now - last if now - last < LONG_GAP_NS else 0
        last = now
    return last - start, held_ns, briefly_ns


print("ready", flush=True)
for _ in sys.stdin:
    print(*job(DEPTH), flush=True)
