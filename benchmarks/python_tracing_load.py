"""Workloads for python_tracing.py. Each prints the median nanoseconds of one of its steps."""

import sys
import time
from statistics import median

BATCH = 200


def target(order, customer):
    total = order + 1
    return total, customer


def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def work(rounds=5):
    """Almost nothing but calls and turns of a generator, which is the worst case."""
    for _ in range(rounds):
        fibonacci(18)
        sorted(range(2000), key=lambda number: -number)
        sum(number * number for number in range(5000))


def calls():
    for number in range(BATCH):
        target(number, "Ann")


def fail():
    raise KeyError


def raises():
    for _ in range(BATCH):
        try:
            fail()
        except KeyError:
            continue


def spans():
    from jfrtool import span

    for number in range(BATCH):
        with span("checkout", order=number):
            pass


def median_ns(job, repeats, pause_s=0.0, depth=7):
    """The pause lets the writer keep up."""
    if depth:
        return median_ns(job, repeats, pause_s, depth - 1)
    times = []
    for _ in range(repeats):
        start = time.perf_counter_ns()
        job()
        times.append(time.perf_counter_ns() - start)
        time.sleep(pause_s)
    return median(times)


target(0, "")
if sys.argv[1] == "turns":
    for _ in sys.stdin:
        print(median_ns(work, 1), flush=True)
else:
    print(median_ns(globals()[sys.argv[1]], 50, 0.005) / BATCH)
