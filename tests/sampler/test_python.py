"""Stacks through Python and C, on every interpreter."""

import json
import os
import re
import runpy
import sys
from collections import Counter

import pytest

from support.command import collapsed
from support.pythons import (
    PYTHONS,
    SCRIPTS,
    VERSIONS,
    environment,
    judge_chains,
    outcomes_plain_and_recorded,
    python,
    record_script,
    share_whole_and_merged,
    weight,
)
from support.requirements import ROOT
from support.sampling import build, new_path, plugin, record, run

MODULE, SPIN = "__main__.<module>", "shop.billing.spin"
SPINNING = "import shop.billing as b; b.Invoice(200)"
every_python = pytest.mark.parametrize("version", PYTHONS)


def assert_ms(stacks, pattern, ms):
    """At a sample a millisecond."""
    assert 0.7 * ms <= weight(stacks, pattern) <= 1.4 * ms, stacks


def line_of(mark):
    lines = (SCRIPTS / "shapes.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(mark))


def test_the_offsets_are_those_of_the_headers():
    folder = ROOT / "native/runtimes/cpython"
    generator = runpy.run_path(str(folder / "generate_layouts.py"))
    kept = (folder / "layouts.h").read_text()
    assert generator["header"](map(python, VERSIONS)) + "\n" == kept
    assert generator["layout_of"](python("stripped")) in kept


@every_python
def test_every_shape_of_stack(version):
    """One recording serves all these checks, since it takes seconds."""
    recorded = record_script(version, "shapes.py")
    assert not recorded.warnings
    assert share_whole_and_merged(recorded.path) >= 0.99
    check_shares(recorded)
    check_order(recorded.stacks)
    check_names(recorded)
    check_threads(recorded)
    check_folding(recorded.stacks, has_symbols=version != "stripped")
    check_freed_code(recorded)


def check_shares(recorded):
    seconds = json.loads(recorded.done.stdout)
    samples = {name: weight(recorded.stacks, f"__main__.{name}") for name in seconds}
    for name in seconds:
        truth = seconds[name] / sum(seconds.values())
        assert samples[name] / sum(samples.values()) == pytest.approx(truth, abs=0.03)


def check_order(stacks):
    through_c = f"c_outer;c_inner;__main__.between;c_outer;c_inner;__main__.innermost;{SPIN}"
    assert_ms(stacks, f"{MODULE};{through_c}", 150)
    assert_ms(stacks, "__main__.timed;__main__.small;c_without_gil;c_burn", 150)
    assert_ms(stacks, f"{MODULE};__main__.delegate;__main__.produce;{SPIN}", 150)
    assert_ms(stacks, f"asyncio.events.Handle._run;...;__main__.task;__main__.awaited;{SPIN}", 150)


def check_names(recorded):
    invoice = "shop.billing.Invoice"
    assert_ms(recorded.stacks, f"{MODULE};{invoice}.__init__;{SPIN}", 150)
    assert_ms(recorded.stacks, f"{invoice}.total;{invoice}.total.<locals>.prix_à_payer", 100)
    stacks = collapsed(recorded.path, "--lines")
    for mark in ("# first", "# second"):
        assert_ms(stacks, f"__main__.lines:{line_of(mark)}", 150)
    files = {
        (each.method.name, each.sourceFile)
        for each in recorded.recording.events("jfrtool.Function")
        if each.language == "python"
    }
    assert {("spin", f"{SCRIPTS}/shop/billing.py"), ("large", f"{SCRIPTS}/shapes.py")} <= files


def check_threads(recorded):
    by_name = Counter()
    for stack, count in collapsed(recorded.path, "--threads").items():
        by_name[re.sub(r" tid=\d+", "", stack, count=1)] += count
    assert_ms(by_name, "[MainThread];...;__main__.large", 600)
    assert_ms(by_name, "[sub];...;__main__.Subclassed.run", 150)
    assert_ms(by_name, "[from-c];...;c_thread;c_burn", 150)
    assert_ms(by_name, f"[from-c];...;c_thread;c_inner;__main__.innermost;{SPIN}", 150)
    assert_ms(by_name, "__main__.renaming", 600)
    assert weight(by_name, "[wörker 🐍 of a long name];...;__main__.renaming") >= 250
    assert weight(by_name, "[renamed];...;__main__.renaming") >= 150


def check_folding(stacks, has_symbols):
    assert not any(re.search("_PyEval_EvalFrame|Object_Vectorcall", stack) for stack in stacks)

    def share_at_leaf(function):
        at_leaf = sum(n for stack, n in stacks.items() if stack.endswith(function))
        return at_leaf / weight(stacks, function)

    assert share_at_leaf(SPIN) > 0.8
    assert share_at_leaf("__main__.repeat") < 0.05
    assert_ms(stacks, "__main__.medium;__main__.repeat;...;deflate", 300)
    if has_symbols:
        inside_regex = [n for stack, n in stacks.items() if re.search("matching;.*sre_", stack)]
        assert sum(inside_regex) >= 100


def check_freed_code(recorded):
    found = [re.search(r"__main__.(even|odd);made.made_(\d+)", each) for each in recorded.stacks]
    pairs = {(each[1], int(each[2])) for each in found if each}
    assert len(pairs) >= 50
    assert all(caller == ("even", "odd")[number % 2] for caller, number in pairs)
    for each in recorded.recording.events("jfrtool.Function"):
        if each.method.name.startswith("made_"):
            assert each.sourceFile == each.method.name.replace("made", "file")


@every_python
def test_no_stack_is_impossible(version):
    recorded = record_script(version, "chains.py", "1", flags=("-i", "100us"))
    possible, impossible = judge_chains(recorded.stacks)
    assert not impossible
    assert len(possible) > 15
    assert share_whole_and_merged(recorded.path) >= 0.99


@every_python
def test_frames_in_flux_are_sampled_at_10_khz(version):
    recorded = record_script(version, "stress.py", "3", flags=("-i", "100us"))
    assert recorded.done.stdout == "sound\n"
    assert recorded.samples > 10_000
    assert share_whole_and_merged(recorded.path) >= 0.99
    for function in ("descend", "descend_through_c", "count", "relay", "made_code"):
        assert weight(recorded.stacks, f"__main__.{function}")


@every_python
def test_children_are_followed_and_fork_warns_only_as_it_would(version):
    recorded = record_script(version, "children.py")
    warns = version not in ("3.10", "3.11", "stripped")
    assert recorded.done.stdout == f"0 {warns:d}\n"
    assert_ms(recorded.stacks, f"__main__.by_fork;{SPIN}", 150)
    assert_ms(recorded.stacks, f"__mp_main__.by_spawn;{SPIN}", 150)
    assert_ms(recorded.stacks, f"__mp_main__.by_forkserver;{SPIN}", 150)
    assert_ms(recorded.stacks, f"{MODULE};shop.billing.Invoice.__init__", 150)


@pytest.mark.parametrize("version", ["3.10", "3.13", "3.14t"])
@pytest.mark.parametrize("is_linked", [True, False])
def test_an_embedded_interpreter(version, is_linked):
    home = python(version).parents[1]
    library = home / f"lib/libpython{version}.so"
    if is_linked:
        flags = "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}"
        command = build("python/embedding.c", *flags), SPINNING
    else:
        command = build("python/embedding.c"), SPINNING, library
    command = "env", f"PYTHONHOME={home}", *command
    recorded = record(*command, flags=("-i", "1ms"), env=environment(version))
    assert_ms(recorded.stacks, f"main;host;{MODULE};shop.billing.Invoice.__init__;{SPIN}", 400)


def test_a_library_with_no_build_id_that_takes_the_place_of_another_has_its_own_names():
    code = """if True:
        import _ctypes, ctypes, sys
        for path in sys.argv[1:]:
            library = ctypes.CDLL(path)
            print(ctypes.cast(library.plugin_work, ctypes.c_void_p).value)
            library.plugin_work(ctypes.c_double(200))
            _ctypes.dlclose(library._handle)
    """
    libraries = [plugin(name, "-Wl,--build-id=none") for name in ("first", "other")]
    recorded = record(python("3.13"), "-c", code, *libraries, flags=("-i", "1ms"))
    assert len(set(recorded.done.stdout.split())) == 1
    assert_ms(recorded.stacks, f"{MODULE};...;plugin_work;first", 200)
    assert_ms(recorded.stacks, f"{MODULE};...;plugin_work;other", 200)


def test_a_virtual_environment():
    folder = new_path("venv")
    run(python("3.12"), "-m", "venv", "--without-pip", folder)
    recorded = record(folder / "bin/python", "-c", SPINNING, env=environment("3.12"))
    assert recorded.under(f"{MODULE};shop.billing.Invoice.__init__;{SPIN}") >= 30


def test_a_subinterpreter_continues_its_callers_stack():
    code = (
        f"import concurrent.interpreters as i\ndef outer(): i.create().exec({SPINNING!r})\nouter()"
    )
    recorded = record(python("3.14"), "-c", code, flags=("-i", "1ms"), env=environment("3.14"))
    assert_ms(recorded.stacks, f"__main__.outer;...;{MODULE};shop.billing.Invoice.__init__", 200)


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.15"])
def test_a_stack_that_is_too_deep_keeps_its_leaf(version):
    code = "from shop.billing import spin\ndef down(n): down(n - 1) if n else spin(200)\ndown(500)"
    flags = "-i", "1ms", "-j", "100"
    recorded = record(python(version), "-c", code, flags=flags, env=environment(version))
    assert_ms(recorded.stacks, f"[truncated];__main__.down;...;__main__.down;{SPIN}", 200)
    assert recorded.failed_walks["too deep"] >= 140


@pytest.mark.parametrize("version", ["3.12", "3.13"])  # without a frame pointer, and with one
def test_the_trampolines_for_perf_leave_no_trace(version):
    code = f"import os; os.unlink(f'/tmp/perf-{{os.getpid()}}.map'); {SPINNING}"
    command = python(version), "-X", "perf", "-c", code
    recorded = record(*command, flags=("-i", "1ms"), env=environment(version))
    whole = Counter({s: n for s, n in recorded.stacks.items() if s.startswith("_start;")})
    assert_ms(whole, f"{MODULE};shop.billing.Invoice.__init__;{SPIN}", 200)


def test_compiled_code_is_on_top_of_the_function_that_it_runs():
    code = """if True:
        import sys, time
        assert sys._jit.is_enabled()
        def hot(_):
            while time.thread_time() < 0.4:
                for number in range(20000): number * number
        sorted([1], key=hot)
    """
    env = environment("3.14") | {"PYTHON_JIT": "1"}
    stacks = record(python("3.14"), "-c", code, flags=("-i", "1ms"), env=env).stacks
    assert weight(stacks, f"{MODULE};__main__.hot;[unknown]")
    assert not weight(stacks, "[unknown];__main__.hot")


def test_an_unknown_interpreter_gets_native_stacks_and_one_note():
    env = os.environ | {"PYTHONPATH": str(SCRIPTS), "PYTHONDONTWRITEBYTECODE": "1"}
    recorded = record(python("3.9"), "-c", SPINNING, env=env)
    assert recorded.under("_PyEval_EvalFrameDefault") >= 50
    assert not recorded.under(SPIN)
    assert recorded.done.stderr.count("Python 3.9 is not supported") == 1


def test_faulthandler_still_reports_a_crash():
    code = f"{SPINNING}; import ctypes; ctypes.string_at(1)"
    command = python("3.12"), "-X", "faulthandler", "-c", code
    recorded = record(*command, env=environment("3.12"), status=128 + 11)
    assert "Fatal Python error: Segmentation fault" in recorded.done.stderr
    assert "in string_at" in recorded.done.stderr


def test_a_block_is_recorded_again_and_again():
    code = """if True:
        import jfrtool
        from shop.billing import spin
        for turn in range(3):
            exec(f"def turn{turn}(): spin(150); [bytes(100) for _ in range(100_000)]")
            with jfrtool.record(f"{turn}.jfr", events=["cpu=1ms", "alloc=64k"]):
                globals()[f"turn{turn}"]()
    """
    folder = new_path("rec.jfr").parent
    env = os.environ | {"PYTHONPATH": str(SCRIPTS), "PYTHONDONTWRITEBYTECODE": "1"}
    run(sys.executable, "-c", code, cwd=folder, env=env)
    for turn in range(3):
        path, frames = folder / f"{turn}.jfr", f"{MODULE};__main__.turn{turn}"
        assert_ms(collapsed(path, "--cpu", "--thread", "MainThread"), f"{frames};{SPIN}", 150)
        assert weight(collapsed(path, "--nativemem"), frames) > 100_000 * 133


def test_a_real_test_suite_gives_the_same_results():
    """Dask brings this library, which comes with its tests."""
    tests = pytest.importorskip("toolz").__path__[0]
    plain, profiled, recorded = outcomes_plain_and_recorded(sys.executable, tests)
    assert Counter(plain.values())["PASSED"] > 100
    assert profiled == plain
    assert recorded.under("_pytest.runner.pytest_runtest_call")
