"""Allocates, sleeps and waits. Prints how many bytes and seconds each took."""

import json
import os
import sys
import threading
import time

from shop.billing import spin

truth = {}


def allocate(size, count):
    for _ in [None] * count:
        bytes(size)
    return sys.getsizeof(bytes(size)) * count


def small_objects():
    truth["small_objects"] = allocate(167, 200000)


def large_objects():
    truth["large_objects"] = allocate(3967, 10000)


def kept_objects():
    return [bytes(367) for _ in [None] * 50000]


def sleeper():
    start = time.monotonic()
    time.sleep(0.5)
    truth["sleeper"] = time.monotonic() - start


def locked_out(lock, is_about_to):
    is_about_to.set()
    start = time.monotonic()
    with lock:
        truth["locked_out"] = time.monotonic() - start


def rival(barrier):
    barrier.wait()
    spin(200)


def in_threads(*jobs, meanwhile=lambda: None):
    threads = [threading.Thread(target=job, args=rest, name=job.__name__) for job, *rest in jobs]
    for thread in threads:
        thread.start()
    meanwhile()
    for thread in threads:
        thread.join()


def hold():
    is_about_to.wait()
    sleeper()
    lock.release()


small_objects()
large_objects()
kept = kept_objects()
lock, is_about_to, barrier = threading.Lock(), threading.Event(), threading.Barrier(2)
lock.acquire()
in_threads((locked_out, lock, is_about_to), meanwhile=hold)
in_threads((rival, barrier), (rival, barrier))
print(json.dumps(truth), flush=True)
os._exit(0)  # so that what is kept is never freed
