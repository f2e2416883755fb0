"""Spans in C and Python, and reading traced calls: the table, and `--slower-than`."""

import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import ceil

import pyarrow.parquet
import pytest

import jfrtool as api
from jfrtool.formats.units import format_duration
from jfrtool.recorder.library import find_header, find_library
from support.command import collapsed, error_of, jfrtool
from support.sampling import build, new_path, preloaded, record, run
from support.tracing import calls_in

SLOW = "--slower-than", "650ms"


@cache
def program():
    """Linked to a copy of the library, as after an installation elsewhere."""
    copy = shutil.copy(find_library(), new_path("libcopy.so"))
    return build("spans.c", f"-I{find_header().parent}", str(copy))


@cache
def parts():
    """A file for each process, with a chunk for each round of the writer."""
    path = new_path("rec.jfr")
    run(program(), env=preloaded(path, more="event=cpu,wall,chunk=1,"))
    return path, *path.with_name("rec.jfr.parts").glob("*.jfr")


@cache
def whole():
    path = new_path("whole.jfr")
    jfrtool("convert", *parts(), "-o", path)
    return path


def test_spans_do_nothing_without_a_recording(tmp_path):
    run(program(), cwd=tmp_path)
    with api.span("idle", order=7):
        pass
    assert not [*tmp_path.iterdir()]


def test_spans_reach_the_preloaded_library_and_a_pattern_sets_their_threshold():
    recorded = record(program(), flags=("--trace", "query:650ms"))
    assert Counter(each.name for each in calls_in(recorded.path)) == {"request": 202, "db.query": 2}
    assert "never matched" not in recorded.done.stderr
    stacks = collapsed(recorded.path, "--trace")
    assert {each.partition(";main;")[2] for each in stacks} == {"serve;request", "serve;db.query"}


def test_a_span_is_counted_as_lost_if_the_stack_has_no_room_to_record_it():
    cramped = build("cramped_spans.c", f"-I{find_header().parent}", str(find_library()))
    # A sample's signal would need more room than these stacks have.
    recorded = record(cramped, flags=("-i", "1h"))
    lost = int(re.search(r"(\d+) \(stack full\)", recorded.done.stderr)[1])
    assert 0 < lost < int(recorded.done.stdout) == lost + len(calls_in(recorded.path))


def test_the_table_has_the_figures_of_the_events():
    table = jfrtool("convert", *parts(), "--trace", "--flat").stdout.splitlines()
    for line, name in zip(table[1:3], ("request", "db.query"), strict=True):
        times = sorted(each.duration_ns for each in calls_in(whole()) if each.name == name)
        p50, p99 = (times[ceil(len(times) * share) - 1] for share in (0.5, 0.99))
        rounded = [round(ns, 3 - len(str(ns))) for ns in (p50, p99)]
        figures = map(format_duration, (sum(times), *rounded, times[-1]))
        assert line.split() == " ".join(["202", *figures, name]).split()
    slow = jfrtool("convert", whole(), "--trace", "--flat", "--top", 1, *SLOW).stdout.splitlines()
    assert (len(slow), slow[1].split()[0], slow[3]) == (5, "2", "Slowest calls of request")


def test_slower_than_keeps_the_samples_inside_slow_calls_of_their_thread():
    slow = [each for each in calls_in(whole()) if each.duration_ns >= 650 * 10**6]
    expected = sum(
        any(
            call.tid == each.sampledThread.osThreadId
            and 0 <= each.startTime - call.start_ns <= call.duration_ns
            for call in slow
        )
        for each in api.open(whole()).events("jdk.ExecutionSample")
    )
    assert len(api.open(parts()[0]).chunks) > 1
    stacks = collapsed(*parts(), *SLOW)
    assert stacks.total() == expected > 0
    assert collapsed(whole(), *SLOW) == stacks
    assert len({each.split(";")[0] for each in collapsed(*parts(), *SLOW, "--processes")}) == 2
    kept = "\n".join(stacks)
    assert ("slow_path" in kept, "fast_path" in kept, "bystander" in kept) == (True, False, False)
    waits = collapsed(whole(), "--wall", *SLOW)
    assert "slow_path" in waits.most_common(1)[0][0]
    assert not any("bystander" in stack for stack in waits)


def test_slower_than_serves_workers_and_the_outputs_of_single_events(tmp_path):
    stacks = collapsed(whole(), *SLOW)
    with ThreadPoolExecutor(2) as executor:
        profile = api.open(*parts(), executor=executor).profile(slower_than="650ms")
    assert {";".join(stack): n for stack, n in profile.stacks().items()} == stacks
    jfrtool("convert", *parts(), *SLOW, "-o", tmp_path / "slow.jfr")
    assert collapsed(tmp_path / "slow.jfr") == stacks
    assert [each.outcome for each in calls_in(tmp_path / "slow.jfr")] == ["returned"] * 4
    jfrtool("convert", *parts(), *SLOW, "-o", tmp_path / "slow.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "slow.parquet").num_rows == stacks.total()


def test_slower_than_says_why_nothing_is_left(tmp_path):
    flags = "--flat", "--slower-than"
    assert "the slowest took" in error_of("convert", whole(), *flags, "1h")
    assert "with a unit" in error_of("convert", whole(), *flags, "50", status=2)
    jfrtool("convert", whole(), "--cpu", "-o", tmp_path / "cpu.jfr")
    assert "record with --trace" in error_of("convert", tmp_path / "cpu.jfr", *flags, "1ms")


SCRIPT = """if True:
    import contextlib, jfrtool, sys
    def shop(cart):
        with jfrtool.span("checkout", order=7, name="Ann"):
            with contextlib.suppress(KeyError), jfrtool.span("look up"):
                raise KeyError
    with jfrtool.record() if sys.argv[1:] else contextlib.nullcontext():
        shop([1])
"""


@pytest.mark.parametrize("way", ["command", "preload", "api"])
def test_a_python_span_has_its_values_and_outcome(way):
    path, command = new_path("rec.jfr"), (sys.executable, "-c", SCRIPT)
    if way == "command":
        path = record(*command).path
    elif way == "preload":
        run(*command, env=preloaded(path))
    else:
        run(*command, way, cwd=path.parent)
    assert [(c.name, c.outcome, c.values) for c in calls_in(path)] == [
        ("look up", "threw KeyError", {}),
        ("checkout", "returned", {"order": "7", "name": "'Ann'"}),
    ]
    assert any(each.endswith(";__main__.shop;checkout") for each in collapsed(path, "--trace"))


def test_locals_adds_the_variables_of_the_frame_around_a_span():
    call = calls_in(record(sys.executable, "-c", SCRIPT, flags=["--locals"]).path)[1]
    assert (call.arguments, call.values["cart"]) == (["order", "name"], "[1]")
