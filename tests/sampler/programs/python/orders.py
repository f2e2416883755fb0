"""1,000 fast calls and 5 slow ones, of which one throws. Prints how long the slow ones took."""

import json
import time
from contextlib import suppress

SLOW = (100, 300, 500, 700, 900)


class OutOfStock(Exception):
    pass


class Secret:
    def __repr__(self):
        raise SystemExit("the program's own code was run")

    __str__ = __len__ = __iter__ = __repr__

    def __getattribute__(self, name):
        raise SystemExit("the program's own code was run")


def fast_path():
    end = time.thread_time() + 0.0002
    while time.thread_time() < end:
        pass


def slow_path(order):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
    # However busy the machine, no fast call takes as long as this.
    time.sleep(0.4)
    if order == 500:
        raise OutOfStock


class Cart:
    def checkout(self, order, customer, secret):
        start = time.monotonic_ns()
        try:
            total = order * 1.5
            slow_path(order) if order in SLOW else fast_path()
            return total
        finally:
            inner[order] = time.monotonic_ns() - start


inner, outer = {}, {}
for number in range(1005):
    before = time.monotonic_ns()
    with suppress(OutOfStock):
        Cart().checkout(number, f"customer {number}", Secret())
    outer[number] = time.monotonic_ns() - before
print(json.dumps([[order, inner[order], outer[order]] for order in SLOW]))
