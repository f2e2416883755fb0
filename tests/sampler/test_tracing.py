"""`record --trace` in Python, and `--locals`."""

import json
import re
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest

from support import peers
from support.command import collapsed, error_of, info, jfrtool
from support.pythons import PYTHONS, SCRIPTS, VERSIONS, python
from support.sampling import Recorded, new_path, preloaded, record, run
from support.tracing import calls_in

SLOW = (100, 300, 500, 700, 900)


@cache
def orders(version):
    flags = "--trace", "Cart.checkout:500ms", "--locals"
    return record(python(version), SCRIPTS / "orders.py", flags=flags)


@cache
def shapes(version):
    flags = "--trace", "t_*", "--trace", "__main__.Indexed.__getitem__", "--locals"
    return calls_in(record(python(version), SCRIPTS / "traced.py", flags=flags).path)


@pytest.mark.parametrize("version", VERSIONS)
def test_five_slow_calls_are_found_among_a_thousand(version):
    recorded = orders(version)
    calls = calls_in(recorded.path)
    assert [call.values["order"] for call in calls] == [*map(str, SLOW)]
    assert [call.values["customer"] for call in calls] == [f"'customer {n}'" for n in SLOW]
    assert [call.values["total"] for call in calls] == [str(n * 1.5) for n in SLOW]
    assert [call.outcome for call in calls] == [
        "threw __main__.OutOfStock" if n == 500 else "returned" for n in SLOW
    ]
    # The program's own clock, just inside and just outside each call.
    for call, (_, inner_ns, outer_ns) in zip(calls, json.loads(recorded.done.stdout), strict=True):
        assert call.name == "__main__.Cart.checkout"
        assert inner_ns <= call.duration_ns <= outer_ns

    slow = collapsed(recorded.path, "--slower-than", "500ms", "--managed-only")
    assert slow.most_common(1)[0][0].endswith("__main__.Cart.checkout;__main__.slow_path")
    assert not any("fast_path" in stack for stack in slow)
    assert recorded.under("__main__.fast_path")
    assert [*collapsed(recorded.path, "--trace", "--managed-only")] == [
        "__main__.<module>;__main__.Cart.checkout"
    ]


@pytest.mark.parametrize("version", PYTHONS)
def test_calls_of_every_shape_are_counted(version):
    has_monitoring = version not in ("3.10", "3.11", "stripped")
    found = Counter(f"{c.name.removeprefix('__main__.')} {c.outcome}" for c in shapes(version))
    assert found == {
        "t_recursive returned": 10,
        "t_unwound threw KeyError": 4,
        "t_catching returned": 1,
        "t_generator returned": 1,
        "t_dropped closed": 1,
        "t_cleaning closed": 1,
        "t_thrown_into threw OSError": 1,
        "t_coroutine returned": 2,
        "t_coroutine threw ValueError": 1,
        "t_async_generator returned": 1,
        "Indexed.__getitem__ returned": 200,
        "Indexed.t_property returned": 200,
        "Indexed.t_of_class returned": 1,
        "t_values returned": 1,
        "t_values.<locals>.t_inner returned": 1,
        "later.t_late returned": 1,
        "t_in_fork returned": 1,
        "t_child returned": 1,
        "t_in_thread returned": 2,
        "t_plain returned": 11 if has_monitoring else 5,
    }


@pytest.mark.parametrize("version", VERSIONS)
def test_a_generator_is_one_call_that_pauses(version):
    (generator,) = (each for each in shapes(version) if each.name == "__main__.t_generator")
    assert generator.duration_ns > generator.suspended_ns >= 30 * 10**6


@pytest.mark.parametrize("version", VERSIONS)
def test_values_are_shown_without_running_any_code(version):
    (call,) = (each for each in shapes(version) if each.name == "__main__.t_values")
    assert call.arguments == ["plain", "captured", "keyword", "rest", "more"]
    assert {name: re.sub("0x[0-9a-f]+", "X", text) for name, text in call.values.items()} == {
        "plain": "1",
        "captured": "'two'",
        "keyword": "4",
        "rest": "(3,)",
        "more": "{'other': 5}",
        "numbers": repr((0, -7, 2**70, 0.1, 3.0, True, False)),
        "huge": "<int of about 690 bits>",
        "text": r"'é\'\n'",
        "long_text": f"'{'x' * 64}'... (1000 characters)",
        "data": r"b'\x00\xffa'",
        "items": f"{str([*range(16)])[:-1]}, ... 984 more]",
        "table": "{'a': 1, 2: None}",
        "nested": "[[[... 1 more]], (1,)]",
        "members": "<set of 2>",
        "kind": "<class __main__.Indexed>",
        "instance": "<__main__.Indexed at X>",
        "queue": "<collections.deque at X>",
        "cycle": "[[[... 1 more]]]",
        "shared": "'in a cell'",
        "t_inner": "<function at X>",
    }


def test_the_table_has_the_slowest_calls_with_their_variables():
    text = jfrtool("convert", orders("3.13").path, "--trace", "--flat").stdout
    assert text.split()[:7] == ["count", "total", "p50", "p99", "max", "name", "5"]
    assert sorted(map(int, re.findall(r"argument order: int = (\d+)", text))) == [*SLOW]
    assert re.search(r"threw __main__.OutOfStock\n.*self.*\n.*order: int = 500\n", text)


def test_the_jdk_shows_the_calls_and_their_callers():
    shown = run(peers.jdk_tool(25, "jfr"), "view", "method-calls", orders("3.13").path).stdout
    assert re.search(r"__main__.Cart.checkout\(\) +__main__.<module>\(\) +5\n", shown)


def test_values_are_flagged_and_scrubbed(tmp_path):
    path, clean = orders("3.13").path, tmp_path / "clean.jfr"
    assert "jfrtool.Variable.value" in info(path)["sensitive"]
    jfrtool("scrub", path, "-o", clean)
    assert b"customer" in path.read_bytes()
    assert b"customer" not in clean.read_bytes()
    assert [(c.outcome, c.values) for c in calls_in(clean)] == [
        (c.outcome, {}) for c in calls_in(path)
    ]
    assert collapsed(clean, "--slower-than", "500ms") == collapsed(path, "--slower-than", "500ms")


def test_only_patterns_that_no_process_matched_are_reported():
    program = "def quick(password): pass\nquick('hunter' + str(2))"
    patterns = "quick", "uick", "__main__.qu*k:1h", "other.quick"
    flags = [word for each in patterns for word in ("--trace", each)]
    recorded = record("sh", "-c", '"$0" -c "$1"; :', python("3.12"), program, flags=flags)
    assert re.findall(r"'(.*)' never matched", recorded.done.stderr) == ["uick", "other.quick"]
    assert "1 traced call" in recorded.done.stderr
    assert b"hunter2" not in recorded.path.read_bytes()


def test_a_preloaded_sampler_traces():
    path = new_path("rec.jfr")
    environment = preloaded(path, more="trace=f:0,trace=g:1h,trace=absent,locals=yes,")
    run(python("3.14"), "-c", "def f(n): pass\ndef g(): f(3)\ng()", env=environment)
    assert [(c.name, c.values) for c in calls_in(path)] == [("__main__.f", {"n": "3"})]
    assert "never matched: absent\n" in jfrtool("convert", path, "--trace", "--flat").stderr


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.14t", "3.15"])
def test_each_recording_in_a_process_has_its_own_patterns(version):
    program = """if True:
        import ctypes, sys, time
        sampler = ctypes.CDLL(sys.argv[1])
        def first(): pass
        def second(): pass
        for name in ("first", "second", "first"):
            assert not sampler.jfrtool_start(f"trace={name},file={name}.jfr".encode(), None)
            time.sleep(0)
            first(), second(), first(), second()
            assert not sampler.jfrtool_stop(None)
            first(), second(), (lambda: 0)()
        if sys.version_info >= (3, 12):
            exec("0")
            assert not any(map(sys.monitoring.get_tool, range(6)))
    """
    folder = new_path("rec.jfr").parent
    run(python(version), "-c", program, jfrtool("path").stdout.strip(), cwd=folder)
    for name in ("first", "second"):
        assert [c.name for c in calls_in(folder / f"{name}.jfr")] == [f"__main__.{name}"] * 2


@pytest.mark.parametrize("version", ["3.11", "3.14", "3.14t"])
def test_threads_that_start_the_same_new_functions_at_once_lose_no_call(version):
    program = """if True:
        import threading
        exec("\\n".join(f"def t_{n}(a): yield a" for n in range(50)))
        together = threading.Barrier(4)
        def run():
            together.wait()
            for n in range(50):
                list(globals()[f"t_{n}"]([n]))
        for _ in range(4):
            threading.Thread(target=run).start()
    """
    recorded = record(python(version), "-c", program, flags=("--trace", "t_*", "--locals"))
    found = Counter((each.name, each.values["a"]) for each in calls_in(recorded.path))
    assert found == {(f"__main__.t_{n}", f"[{n}]"): 4 for n in range(50)}


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.15"])
def test_a_program_that_takes_or_frees_the_tracers_id_loses_no_event_and_no_call(version):
    program = """if True:
        from sys import monitoring
        def untraced(): pass
        def traced(): pass
        for tool in (4, 3, 5):
            untraced()
            seen = []
            monitoring.use_tool_id(tool, "own")
            start = monitoring.events.PY_START
            monitoring.register_callback(tool, start, lambda code, _: seen.append(code.co_name))
            monitoring.set_events(tool, start)
            untraced(), traced()
            monitoring.set_events(tool, 0)
            assert seen == ["untraced", "traced"], seen
        for clean_up in (monitoring.free_tool_id, getattr(monitoring, "clear_tool_id", int)):
            for tool in reversed(range(6)):
                clean_up(tool)
            traced()
    """
    recorded = record(python(version), "-c", program, flags=("--trace", "traced"))
    assert len(calls_in(recorded.path)) == 5


def test_a_function_that_runs_before_the_main_thread_hears_of_a_recording_is_traced():
    program = """if True:
        import ctypes, sys, threading, time
        sampler = ctypes.CDLL(sys.argv[1])
        def work(): pass
        def restart():
            time.sleep(0.2)
            assert not sampler.jfrtool_stop(None)
            assert not sampler.jfrtool_start(b"trace=work,file=second.jfr", None)
            work()
        assert not sampler.jfrtool_start(b"trace=work,file=first.jfr", None)
        work()
        thread = threading.Thread(target=restart)
        thread.start()
        thread.join()
        work(), work()
        assert not sampler.jfrtool_stop(None)
    """
    folder = new_path("rec.jfr").parent
    run(python("3.13"), "-c", program, jfrtool("path").stdout.strip(), cwd=folder)
    *_, last = calls = calls_in(folder / "second.jfr")
    assert sum(each.tid == last.tid for each in calls) == 2


def test_traced_code_that_is_freed_leaves_nothing_behind():
    program = """if True:
        import sys
        before = sys.getallocatedblocks()
        for number in range(10_000):
            eval(f"lambda: {number}")()
        print(sys.getallocatedblocks() - before)
    """
    recorded = record(python("3.13"), "-c", program, flags=("--trace", "<lambda>:1h"))
    assert "never matched" not in recorded.done.stderr
    assert int(recorded.done.stdout) < 1000


def test_without_the_gil_a_program_can_fork_and_end_while_its_threads_are_traced():
    program = """if True:
        import os, signal, threading, time
        def work(*values): pass
        def spin():
            while True: work([1], {2: 3}, "four")
        class Last:
            def __del__(self, work=work): work()
        last = Last()
        signal.alarm(60)
        for _ in range(6):
            threading.Thread(target=spin, daemon=True).start()
        for _ in range(10):
            time.sleep(0.01)
            if not (child := os.fork()):
                work()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """
    recorded = record(python("3.14t"), "-c", program, flags=("--trace", "work", "--locals"))
    assert "traced calls" in recorded.done.stderr


def test_the_python_api_traces_and_warns():
    program = """if True:
        import jfrtool, threading
        def work(n): pass
        def main():
            work(1)
            with jfrtool.record(trace=["work", "absent"], locals=True):
                work(2)
            work(3)
        thread = threading.Thread(target=main)
        thread.start()
        thread.join()
    """
    path = new_path("rec.jfr")
    done = run(sys.executable, "-c", program, cwd=path.parent)
    assert "'absent' never matched" in done.stderr
    assert [each.values for each in calls_in(path)] == [{"n": "2"}]
    assert not Recorded(path).warnings


@pytest.mark.parametrize("text", ["", ":5ms", "a:5", "a:soon", "A::b", "a,b", "a:25h", "a" * 200])
def test_a_bad_pattern_is_refused(text, tmp_path):
    assert "trace" in error_of("record", "--trace", text, "--", "true", status=2, cwd=tmp_path)


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_shows_the_variables_of_each_frame(version):
    program = """if True:
        import sys
        def wait(depth, label):
            nearer = [depth - 1]
            sorted(nearer, key=lambda n: wait(n, "inner")) if depth else print(flush=True)
            sys.stdin.read()
        wait(1, "outer")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python(version), "-c", program], **pipes) as process:
        process.stdout.readline()
        (thread,) = json.loads(jfrtool("stacks", process.pid, "--locals", "--json").stdout)
        text = jfrtool("stacks", process.pid, "--locals").stdout
        refusal = error_of("record", "--pid", process.pid, "--trace", "wait")
    shown = [
        (frame.rpartition(".")[2], {each["name"]: each["value"] for each in variables})
        for frame, variables in zip(thread["frames"], thread["locals"], strict=True)
        if variables
    ]
    assert shown == [
        ("wait", {"depth": "0", "label": "'inner'", "nearer": "[-1]"}),
        ("<lambda>", {"n": "0"}),
        ("wait", {"depth": "1", "label": "'outer'", "nearer": "[0]"}),
    ]
    assert "    __main__.wait\n        argument depth: int = 0\n" in text
    assert "need a JVM" in refusal
