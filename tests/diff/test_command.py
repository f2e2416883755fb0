import os
import subprocess

import pytest

from support.command import JFRTOOL, collapsed, error_of, jfrtool
from support.peers import jdk_tool
from support.recordings import ChunkBuilder, write
from support.requirements import ROOT, need_shared

ALLOCATION = "jdk.ObjectAllocationSample"


@pytest.fixture
def pair(tmp_path):
    """Writes BEFORE and AFTER, each from a chunk or from `{stack: samples}`."""

    def make(*sides):
        chunks = [each if isinstance(each, ChunkBuilder) else sampled(each) for each in sides]
        return [*map(write, (tmp_path / "before.jfr", tmp_path / "after.jfr"), chunks)]

    return make


def sampled(stacks):
    chunk = ChunkBuilder()
    for stack, count in stacks.items():
        chunk.sample(stack, repeat=count)
    return chunk


def table(*args):
    return [line.split() for line in jfrtool("diff", *args).stdout.splitlines()[1:]]


def lines(*args):
    rows = (
        line.rsplit(" ", 2) for line in jfrtool("diff", "--collapsed", *args).stdout.splitlines()
    )
    return {stack: (int(before), int(after)) for stack, before, after in rows}


BEFORE = {"main;parse": 100, "main;walk;walk": 300, "main;old": 100}
AFTER = {"main;parse": 500, "main;walk;walk": 495, "main;fresh": 5}


def test_the_table_is_scaled_and_marks_what_vanished_and_what_is_noise(pair):
    assert table(*pair(BEFORE, AFTER)) == [
        ["200", "500", "+30.00%", "+30.00%", "parse"],
        ["200", "0", "-20.00%", "-20.00%", "gone", "old"],
        ["600", "495", "-10.50%", "-10.50%", "walk"],
        ["0", "5", "+0.50%", "+0.50%", "new", "noise", "fresh"],
        ["1000", "1000", "+0.00%", "+0.00%", "noise", "main"],
    ]


def test_without_normalizing_weights_are_compared(pair):
    paths = pair({"main": 100}, {"main": 200})
    assert table(*paths, "--no-normalize") == [["100", "200", "+100.00%", "+100.00%", "main"]]
    jfrtool("diff", *paths, "--fail-over", "5%")
    jfrtool("diff", *paths, "--fail-over", "5%", "--no-normalize", status=1)


def test_collapsed_lines(pair):
    paths = pair(BEFORE, AFTER)
    assert lines(*paths) == {
        "main;fresh": (0, 5),
        "main;old": (200, 0),
        "main;parse": (200, 500),
        "main;walk;walk": (600, 495),
    }
    assert lines(*paths, "--no-normalize", "--reverse", "--top", "2") == {
        "parse;main": (100, 500),
        "walk;walk;main": (300, 495),
    }
    assert "main;fresh" not in lines(*paths, "--minwidth", "1")


def test_scaling_many_small_stacks_keeps_their_sum_and_drops_none(pair):
    found = lines(*pair({f"f{n}": 1 for n in range(100)}, {"f0": 30}))
    assert len(found) == 100
    assert sum(before for before, _ in found.values()) == 30


def test_filters_and_shaping_apply_to_both_sides(pair):
    paths = pair(BEFORE, AFTER)
    assert lines(*paths, "-X", "walk|fresh") == {"main;old": (250, 0), "main;parse": (250, 500)}
    assert [row[-1] for row in table(*paths, "--top", "2")] == ["parse", "old"]
    assert "fresh" not in [row[-1] for row in table(*paths, "--minwidth", "1")]


def test_threads_are_matched_by_name(pair):
    before = ChunkBuilder().sample("a", thread="one").sample("b", thread="two")
    after = ChunkBuilder().sample("b", thread="two").sample("a", thread="one")
    assert lines(*pair(before, after), "-t") == {"[one];a": (1, 1), "[two];b": (1, 1)}


def test_the_default_profile_is_the_first_that_both_have(pair):
    before = sampled({"main": 5}).event(ALLOCATION, stackTrace="a", objectClass="[B", weight=8)
    after = ChunkBuilder().event(ALLOCATION, stackTrace="a", objectClass="[B", weight=16)
    paths = pair(before, after)
    assert lines(*paths, "--no-normalize") == {"a;byte[]": (8, 16)}
    assert "after.jfr: holds no cpu profile" in error_of("diff", *paths, "--cpu")
    message = error_of("diff", *pair({"main": 5}, after))
    assert "before.jfr has cpu" in message
    assert "after.jfr has alloc" in message


def test_collapsed_text_is_compared_only_in_one_unit(pair, tmp_path):
    allocations = ChunkBuilder().event(ALLOCATION, stackTrace="a", objectClass="[B", weight=16)
    samples, allocated = pair({"a": 4}, allocations)
    text = tmp_path / "stacks.txt"
    text.write_text("a 2\n")
    assert lines(text, samples, "--no-normalize") == {"a": (2, 4)}
    assert "in samples and AFTER in bytes" in error_of("diff", text, allocated)
    assert lines(text, allocated, "--alloc") == {"a": (16, 0), "a;byte[]": (0, 16)}


def test_an_event_glob_must_mean_one_type(pair):
    before = ChunkBuilder().event("jdk.JavaErrorThrow")
    after = ChunkBuilder().event("jdk.JavaExceptionThrow")
    assert "in BEFORE, but" in error_of("diff", *pair(before, after), "--event", "*Throw")


def test_a_regression_fails_and_still_writes_the_output(pair, tmp_path):
    output = tmp_path / "out.collapsed"
    done = jfrtool(
        "diff", *pair(BEFORE, AFTER), "--fail-over", "5%", "-o", output, "--top", "1", status=1
    )
    assert "regression: parse grew by 30.0 points" in done.stderr
    assert output.read_text() == "main;walk;walk 600 495\n"


def test_growth_must_be_more_than_the_limit_and_beyond_noise(pair):
    paths = pair({"a": 2000, "b": 8000}, {"a": 2500, "b": 7500})
    jfrtool("diff", *paths, "--fail-over", "4.9", status=1)
    assert "passed" in jfrtool("diff", *paths, "--fail-over", "5%").stderr
    paths = pair({"a": 4, "b": 16}, {"a": 8, "b": 12})
    assert "may be noise: a grew by 20.0" in jfrtool("diff", *paths, "--fail-over", "5%").stderr


def test_growth_spread_over_callees_fails_their_caller(pair):
    before = {f"main;spread;f{n}": 20 for n in range(10)} | {"main;rest": 800}
    after = {f"main;spread;f{n}": 40 for n in range(10)} | {"main;rest": 600}
    done = jfrtool("diff", *pair(before, after), "--fail-over", "5%", status=1)
    assert "regression: spread" in done.stderr
    assert "1 function grew" in done.stderr


def test_one_long_wait_is_noise_however_many_nanoseconds_it_has(pair):
    def waits(long_ones):
        chunk = ChunkBuilder()
        chunk.event("jdk.FileRead", stackTrace="usual", duration=10**6, repeat=1000)
        return chunk.event("jdk.FileRead", stackTrace="rare", duration=10**10, repeat=long_ones)

    jfrtool("diff", *pair(waits(0), waits(1)), "--fail-over", "5%")
    jfrtool("diff", *pair(waits(0), waits(50)), "--fail-over", "5%", status=1)


def test_names_stay_text(pair):
    done = jfrtool("diff", *pair({"a": 50}, {"\x1b[2J": 50}), "--fail-over", "1", status=1)
    assert "\x1b" not in done.stdout + done.stderr
    assert "\\x1b[2J" in done.stdout


@pytest.mark.parametrize(
    "flags", ["--fail-over=x", "--fail-over=nan", "--fail-over=-1", "--flat --flame", "-o a.svg"]
)
def test_wrong_usage(flags, pair, tmp_path):
    error_of("diff", *pair(BEFORE, AFTER), *flags.split(), status=2, cwd=tmp_path)


def test_an_input_is_never_replaced(pair):
    before, after = pair(BEFORE, AFTER)
    assert "it is an input" in error_of("diff", before, after, "--flat", "-o", after)


def test_the_page_is_diff_html(pair, tmp_path):
    assert jfrtool("diff", *pair(BEFORE, AFTER), "--flame", cwd=tmp_path).stdout == ""
    assert (tmp_path / "diff.html").read_text().lower().startswith("<!doctype html>")


def test_real_recordings_keep_every_stack():
    before = need_shared("corpus/files/jmc-wldf.jfr")
    after = need_shared("corpus/files/jmc-jdk21.jfr")
    old, new = collapsed(before), collapsed(after)
    assert lines(before, after, "--no-normalize") == {s: (old[s], new[s]) for s in old + new}


def test_the_example_passes_a_second_run_and_fails_a_regression(tmp_path):
    folders = JFRTOOL.parent, jdk_tool(17, "javac").parent, os.environ["PATH"]
    done = subprocess.run(
        [ROOT / "examples/before-and-after/compare.sh"],
        env=os.environ | {"PATH": os.pathsep.join(map(str, folders))},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    same, _, changed = done.stderr.partition("wrote diff.html")
    assert "passed" in same
    assert "regression: Orders.scan" in changed
    assert done.returncode == 1


@pytest.mark.parametrize("form", ["--flat", "--collapsed"])
def test_a_minwidth_that_leaves_nothing_says_so_and_keeps_the_verdict(pair, form):
    arguments = "diff", *pair({"a": 3, "b": 1}, {"a": 3, "b": 1}), form, "--minwidth", "90"
    assert "the largest is 75.00%" in jfrtool(*arguments, status=1).stderr
    done = jfrtool(*arguments, "--fail-over", "5%")
    assert "the largest is 75.00%" in done.stderr
    assert "passed" in done.stderr


def test_processes_that_are_known_only_by_their_files_are_matched(pair):
    assert lines(*pair({"a": 2}, {"a": 2}), "--processes") == {"[process];a": (2, 2)}
