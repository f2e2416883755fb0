"""Two chains of very short calls alternate, so a stack that is read as it changes mixes them."""

import sys
import time

import bridge

DEPTH = 10

for chain in "ab":
    exec(f"def {chain}{DEPTH}(): pass")
    for level in range(DEPTH):
        callee = f"{chain}{level + 1}"
        call = f"bridge.call({callee})" if level % 4 == 3 else f"{callee}()"
        exec(f"def {chain}{level}(): {call}")


def alternate(first, second):
    while time.thread_time() < float(sys.argv[1]):
        for _ in range(1000):
            first()
            second()


assert bridge.call(bool) is False
alternate(globals()["a0"], globals()["b0"])
