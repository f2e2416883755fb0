"""Keeps the interpreter's frames in flux for argv[1] seconds of CPU time, and checks itself."""

import asyncio
import faulthandler
import itertools
import sys
import threading
import time


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def descend_through_c(depth):
    return sum(map(descend_through_c, [depth - 1])) + 1 if depth else 0


def recursion():
    for depth in (3, 30, 300):
        assert descend(depth) == depth
        assert descend_through_c(depth // 5) == depth // 5


def count(limit, depth):
    yield from count(limit, depth - 1) if depth else range(limit)


def generators():
    assert sum(each for each in count(100, 5)) == 4950
    for _ in range(10):
        interrupted = count(10, 3)
        next(interrupted)
        try:
            interrupted.throw(KeyError)
        except KeyError:
            interrupted.close()


async def relay(depth):
    await asyncio.sleep(0)
    return await relay(depth - 1) + 1 if depth else 0


async def relays():
    cancelled = asyncio.ensure_future(relay(100))
    assert await asyncio.gather(*map(relay, range(5))) == [*range(5)]
    cancelled.cancel()
    await asyncio.wait([cancelled])


def made_code(number):
    scope = {}
    exec(f"class C{number}:\n def __init__(self): self.n = sum(n for n in range(200))", scope)
    assert scope[f"C{number}"]().n == 19900


def short_threads():
    results = []

    def work():
        results.append(descend(50) + sum(count(2000, 2)))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [1999050] * 3


faulthandler.enable()
loop = asyncio.new_event_loop()
for number in itertools.count():
    if time.process_time() > float(sys.argv[1]):
        break
    recursion()
    generators()
    loop.run_until_complete(relays())
    made_code(number)
    if number % 4 == 0:
        short_threads()
loop.close()
print("sound")
