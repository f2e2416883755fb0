"""Calls of every shape. Those that are to be traced have names that begin with `t_`."""

import _thread
import asyncio
import collections
import contextlib
import os
import subprocess
import sys
import threading
import time


def t_recursive(depth):
    return t_recursive(depth - 1) if depth else 0


def t_unwound(depth):
    if not depth:
        raise KeyError
    t_unwound(depth - 1)


def t_catching():
    with contextlib.suppress(KeyError):
        t_unwound(3)


def t_generator():
    yield from range(3)


def t_dropped():
    yield 1
    yield 2


def t_cleaning():
    try:
        yield 1
    finally:
        pass


def t_thrown_into():
    yield 1


def t_never_started():
    yield 1


async def t_coroutine(number):
    await asyncio.sleep(0.02)
    await asyncio.sleep(0)
    if number == 2:
        raise ValueError


async def t_async_generator():
    yield 1
    await asyncio.sleep(0)
    yield 2


async def gather():
    await asyncio.gather(*map(t_coroutine, range(3)), return_exceptions=True)
    assert [each async for each in t_async_generator()] == [1, 2]


def t_in_thread():
    pass


def in_raw_thread(done):
    t_in_thread()
    done.set()


def t_in_fork():
    pass


class Indexed:
    def __getitem__(self, index):
        return index

    @classmethod
    def t_of_class(cls):
        return cls

    @property
    def t_property(self):
        return 1


class Text(str):
    def __repr__(self):
        raise SystemExit("the program's own code was run")


def t_values(plain, captured, *rest, keyword=None, **more):
    numbers = (0, -7, 2**70, 0.1, 3.0, True, False)
    huge, text, long_text, data = 10**200, Text("é'\n"), "x" * 1000, b"\0\xffa"
    items, table, nested = [*range(1000)], {"a": 1, 2: None}, [[[1]], (1,)]
    members, kind, instance, queue = {1, 2}, Indexed, Indexed(), collections.deque()
    cycle = []
    cycle.append(cycle)
    shared = "in a cell"
    gone = 1
    del gone

    def t_inner():
        return captured, shared

    t_inner()
    return (
        numbers,
        huge,
        text,
        long_text,
        data,
        items,
        table,
        nested,
        members,
        kind,
        instance,
        queue,
    )


def deep(depth):
    return deep(depth - 1) if depth else 0


def t_plain():
    pass


def shapes():
    t_recursive(9)
    t_catching()
    for _ in t_generator():
        time.sleep(0.01)
    next(t_dropped())
    next(t_cleaning())
    t_never_started()
    with contextlib.suppress(OSError):
        generator = t_thrown_into()
        next(generator)
        generator.throw(OSError())
    asyncio.run(gather())
    indexed = Indexed()
    for index in range(200):
        assert indexed[index] + indexed.t_property == index + 1
    assert next(iter(indexed.t_of_class, None)) is Indexed
    t_values(1, "two", 3, keyword=4, other=5)
    later = {"__name__": "later"}
    exec("def t_late(): pass", later)
    later["t_late"]()

    if not (child := os.fork()):
        t_in_fork()
        os._exit(0)
    os.waitpid(child, 0)
    subprocess.run([sys.executable, "-I", "-S", "-c", "def t_child(): pass\nt_child()"], check=True)
    thread = threading.Thread(target=t_in_thread)
    thread.start()
    thread.join()
    done = threading.Event()
    _thread.start_new_thread(in_raw_thread, (done,))
    done.wait()


def own_tools():
    """Calls `t_plain` 10 times from 3.12 on, and else 4 times."""
    seen = []

    def note(frame, event, _):
        if frame.f_code is t_plain.__code__ and event in ("call", "return"):
            seen.append(event)
        return note

    for install in (sys.setprofile, sys.settrace):
        install(note)
        t_plain()
        install(None)
        t_plain()
    assert seen == ["call", "return"] * 2, seen
    for tool in range(6) if sys.version_info >= (3, 12) else ():
        monitoring, returns = sys.monitoring, []
        monitoring.use_tool_id(tool, "own")
        event = monitoring.events.PY_RETURN
        monitoring.register_callback(tool, event, lambda code, *_, to=returns: to.append(code))
        assert monitoring.get_local_events(tool, t_plain.__code__) == 0
        monitoring.set_local_events(tool, t_plain.__code__, event)
        monitoring.restart_events()
        t_plain()
        assert returns == [t_plain.__code__]
        monitoring.set_local_events(tool, t_plain.__code__, 0)
        monitoring.free_tool_id(tool)
    if sys.version_info[:2] != (3, 10):  # where it would overflow the C stack
        sys.setrecursionlimit(200_000)
        deep(100_000)


shapes()
own_tools()
t_plain()
