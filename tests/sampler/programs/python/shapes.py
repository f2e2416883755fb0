"""Every shape of stack, one after the other. Prints the CPU time of three of them."""

import faulthandler
import gc
import importlib
import json
import re
import sys
import threading
import time
import zlib

import bridge
from shop.billing import Invoice, spin

MS = 150

# OpenSSL starts up in code that has no unwind information, for as long as the disk takes.
sys.modules["ssl"] = None
asyncio = importlib.import_module("asyncio")


def repeat(function, *arguments):
    end = time.thread_time() + MS / 1000
    while time.thread_time() < end:
        function(*arguments)


def large():
    spin(600)


def medium():
    data = b"".join(b"%d" % number for number in range(20000))
    for _ in range(2):
        repeat(zlib.compress, data)


def small():
    bridge.without_gil(MS)


def timed(function):
    start = time.thread_time()
    function()
    return time.thread_time() - start


def innermost():
    spin(MS)


def between():
    bridge.call(innermost)


def produce():
    spin(MS)
    yield


def delegate():
    yield from produce()


async def awaited():
    await asyncio.sleep(0)
    spin(MS)


async def task():
    await awaited()


def matching():
    repeat(re.compile("(a|b)*c").search, "ab" * 300)


def collecting():
    litter = [[] for _ in range(100000)]
    repeat(gc.collect)
    return litter


def lines():
    spin(MS)  # first
    text = """
    """
    spin(  # second
        MS + len(text)
    )


def generating():
    """Each function is freed before the next is made, which then takes its address."""
    for number in range(100, 500):
        source = f"def made_{number}(): spin(1)"
        scope = {"__name__": "made", "spin": spin}
        exec(compile(source, f"file_{number}", "exec"), scope)
        CALLERS[number % 2](scope.pop(f"made_{number}"))


def even(function):
    function()


def odd(function):
    function()


CALLERS = even, odd


def renaming():
    spin(300)
    threading.current_thread().name = "renamed"
    spin(300)


class Subclassed(threading.Thread):
    def run(self):
        vars(self)  # which moves the attributes into a dict
        spin(MS)


faulthandler.enable()
times = {each.__name__: timed(each) for each in (large, medium, small)}
bridge.call(between)
bridge.in_own_thread(innermost)
list(delegate())
asyncio.run(task())
matching()
collecting()
lines()
generating()
assert Invoice(MS).total is None
threads = threading.Thread(target=renaming, name="wörker 🐍 of a long name"), Subclassed(name="sub")
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(times))
