"""What the other engines see of a Python program."""

import json
import sys

import pytest

from support.command import collapsed
from support.pythons import PYTHONS, environment, python, record_script, weight
from support.sampling import build, new_path, record, run

ALLOCATING = "for _ in [None] * 200_000: bytes(167)"
ALLOCATED = 200_000 * 200


@pytest.mark.parametrize("version", PYTHONS)
def test_wall_alloc_and_lock_have_mixed_stacks(version):
    recorded = record_script(version, "waiting.py", flags=("-e", "wall=5ms,alloc=16k,lock"))
    truth = json.loads(recorded.done.stdout)

    allocated = collapsed(recorded.path, "--nativemem")
    for name in ("small_objects", "large_objects"):
        found = weight(allocated, f"__main__.{name};__main__.allocate")
        assert found == pytest.approx(truth[name], rel=0.15)
    unfreed = collapsed(recorded.path, "--leak")
    assert weight(unfreed, "__main__.kept_objects") == pytest.approx(50_000 * 410, rel=0.15)
    assert weight(unfreed, "__main__.allocate") < 1_000_000

    waited = collapsed(recorded.path, "--lock")
    for_lock = weight(waited, "threading.Thread.run;__main__.locked_out")
    assert 0.5 * truth["locked_out"] < for_lock / 1e9 < truth["locked_out"] + 1
    for_gil = weight(waited, "__main__.rival;shop.billing.spin;...;[GIL]") / 1e9
    assert for_gil == 0 if version == "3.14t" else for_gil > 0.05
    assert weight(waited, "__main__.sleeper") / 1e9 <= truth["sleeper"] - 0.4

    asleep = collapsed(recorded.path, "--wall", "--total", "--thread", "MainThread")
    found = weight(asleep, "__main__.<module>;__main__.in_threads;__main__.hold;__main__.sleeper")
    assert 0.3 < found / 1e9 < truth["sleeper"] + 0.5
    blocked = collapsed(recorded.path, "--wall", "--total", "--thread", "locked_out")
    assert weight(blocked, "threading.Thread.run;__main__.locked_out") / 1e9 > 0.3


def allocated_by_module(*command, event="alloc", version="3.12", **variables):
    recorded = record(*command, flags=("-e", f"{event}=16k"), env=environment(version) | variables)
    return weight(collapsed(recorded.path, "--nativemem"), "__main__.<module>")


@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_another_allocator_is_counted_once(allocator):
    found = allocated_by_module(python("3.12"), "-c", ALLOCATING, PYTHONMALLOC=allocator)
    assert found == pytest.approx(ALLOCATED, rel=0.15)


def test_tracemalloc_can_come_and_go():
    code = f"import tracemalloc as t; t.start(); t.stop()\n{ALLOCATING}"
    assert allocated_by_module(python("3.12"), "-c", code) == pytest.approx(ALLOCATED, rel=0.2)


def test_nativemem_leaves_python_allocators_out():
    assert allocated_by_module(python("3.12"), "-c", ALLOCATING, event="nativemem") < ALLOCATED / 5


@pytest.mark.parametrize("allocator", ["pymalloc", "debug"])
def test_an_interpreter_that_is_loaded_later_has_its_allocators_followed(allocator):
    home = python("3.12").parents[1]
    command = build("python/embedding.c"), ALLOCATING, home / "lib/libpython3.12.so"
    found = allocated_by_module("env", f"PYTHONHOME={home}", *command, PYTHONMALLOC=allocator)
    assert found == pytest.approx(2 * ALLOCATED, rel=0.15)


@pytest.mark.parametrize(
    ("before", "during", "between"),
    [
        ("", "ctypes.PyDLL(sys.argv[1]).wrap_allocator()", ""),
        ("", "tracemalloc.start()", ""),
        ("tracemalloc.start()", "tracemalloc.stop()", ""),
        ("tracemalloc.start()", "tracemalloc.stop()", "tracemalloc.start()"),
    ],
)
def test_a_second_recording_gets_on_with_other_tools(before, during, between):
    code = f"""if True:
        import ctypes, jfrtool, sys, tracemalloc
        record = jfrtool.record
        {before}
        with record(events="alloc"): {during}
        {between}
        with record(events="alloc=16k"):
            {ALLOCATING}
    """
    path = new_path("rec.jfr")
    tool = build("python/memory_tool.c", "-shared", "-fPIC")
    run(sys.executable, "-c", code, tool, cwd=path.parent)
    found = weight(collapsed(path, "--nativemem"), "__main__.<module>")
    assert 0.85 * ALLOCATED < found < 2 * ALLOCATED  # tracemalloc allocates too


def test_a_static_hosts_own_waits_are_not_waits_for_the_gil():
    question = "import sysconfig; print(sysconfig.get_config_var('LIBPL'))"
    folder = run(python("stripped"), "-I", "-c", question).stdout.strip()
    libraries = f"{folder}/libpython3.11.a", "-lm", "-lz", "-lexpat"
    host = build("python/static_host.c", "-no-pie", "-rdynamic", *libraries)
    code = """if True:
        from shop.billing import spin
        from threading import Thread
        (rival := Thread(target=spin, args=[100])).start(); spin(100); rival.join()
    """
    command = "env", f"PYTHONHOME={python('stripped').parents[1]}", host, code
    recorded = record(*command, flags=("-e", "lock"), env=environment("stripped"))
    waited = collapsed(recorded.path, "--lock")
    assert weight(waited, "shop.billing.spin;...;[GIL]")
    assert not weight(waited, "wait_for_work")
