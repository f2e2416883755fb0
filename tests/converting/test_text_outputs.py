"""`--collapsed`, `--flat`, `--tree` and `--traces`."""

import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jfrtool
from jfrtool.formats import flat
from jfrtool.formats.calltree import View
from support import command
from support.command import collapsed
from support.recordings import ChunkBuilder, write

TEXT_OUTPUTS = ["--collapsed", "--flat", "--tree", "--traces"]


@pytest.fixture
def recording(tmp_path):
    chunk = ChunkBuilder().sample("main;walk;walk;walk;leaf", repeat=5).sample("main")
    return write(
        tmp_path / "rec.jfr", chunk.sample("main;walk", repeat=2).sample("main;leaf", repeat=2)
    )


def lines(*args, **options):
    return command.jfrtool("convert", *args, **options).stdout.splitlines()


def test_flat_counts_recursion_once(recording):
    assert lines(recording, "--flat") == [
        " self   self %  total  total %  name",
        "    7   70.00%      7   70.00%  leaf",
        "    2   20.00%      7   70.00%  walk",
        "    1   10.00%     10  100.00%  main",
    ]


def test_tree(recording):
    assert lines(recording, "--tree") == [
        "total  total %   self  name",
        "   10  100.00%      1  main",
        "    7   70.00%      2    walk",
        "    5   50.00%      0      walk",
        "    5   50.00%      0        walk",
        "    5   50.00%      5          leaf",
        "    2   20.00%      2    leaf",
    ]


def test_traces(recording):
    assert lines(recording, "--traces", "--top", "2") == [
        "--- 5 samples (50.00%)",
        *("  [ 0] leaf", "  [ 1] walk", "  [ 2] walk", "  [ 3] walk", "  [ 4] main", ""),
        "--- 2 samples (20.00%)",
        *("  [ 0] leaf", "  [ 1] main", ""),
    ]


def test_top_and_minwidth(recording):
    def names(*flags):
        return [line.split()[-1] for line in lines(recording, *flags)[1:]]

    assert names("--flat", "--top", "2") == ["leaf", "walk"]
    assert names("--flat", "--minwidth", "80") == ["main"]
    assert names("--tree", "--top", "3") == ["main", "walk", "walk"]
    assert names("--tree", "--minwidth", "60") == ["main", "walk"]
    assert collapsed(recording, "--top", "1") == {"main;walk;walk;walk;leaf": 5}
    assert collapsed(recording, "--minwidth", "20").total() == 9


STACKS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=12).map(tuple)


@given(st.lists(st.tuples(STACKS, st.booleans()), min_size=1, max_size=12))
def test_any_stacks_come_out_as_they_went_in(tmp_path, samples):
    chunk = ChunkBuilder()
    for stack, is_truncated in samples:
        chunk.sample(chunk.stack(["root"] * 3 + [*stack], is_truncated))
    expected = Counter(("[truncated]",) * cut + ("root",) * 3 + stack for stack, cut in samples)
    profile = jfrtool.open(write(tmp_path / "rec.jfr", chunk)).profile()
    assert profile.stacks() == expected
    for name, self, total in flat.functions(profile, View()):
        assert self == sum(count for stack, count in expected.items() if stack[-1] == name)
        assert total == sum(count for stack, count in expected.items() if name in stack)


def test_collapsed_text_is_unambiguous(tmp_path):
    chunk = ChunkBuilder(from_jvm=False)
    frames = [chunk.frame("", name) for name in ("[u8; 4]", "two\nlines", "worker 12")]
    chunk.event("datadog.ObjectSample", stackTrace=frames, size=3, weight=1.4)
    path = write(tmp_path / "rec.jfr", chunk)
    assert lines(path, "--collapsed") == ["[u8: 4];two\\nlines;worker 12 4"]
    command.jfrtool("convert", path, "-o", tmp_path / "out.collapsed")
    assert collapsed(tmp_path / "out.collapsed") == collapsed(path)


@pytest.mark.parametrize("output", TEXT_OUTPUTS)
def test_names_stay_text_in_any_locale(tmp_path, output):
    name = "\x1b]0title\x07[bold]é" + "x" * 300
    chunk = ChunkBuilder()
    path = write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", name)], thread="\x9b2J"))
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "COLUMNS": "40"}
    text = "".join(lines(path, output, "-t", env=environment))
    assert "\\x1b]0title\\x07[bold]é" + "x" * 300 in text
    assert "\\x9b2J" in text
    assert text.isprintable()


@pytest.mark.parametrize("output", TEXT_OUTPUTS)
def test_a_very_deep_stack(tmp_path, output):
    chunk = ChunkBuilder()
    path = write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", "deep")] * 20_000 + ["end"]))
    text = command.jfrtool("convert", path, output).stdout
    assert text.count("deep") == (1 if output == "--flat" else 20_000)
    assert text.count("end") == 1
    assert len(text) < 20_000 * 400


@pytest.mark.parametrize("output", TEXT_OUTPUTS)
def test_a_minwidth_that_leaves_nothing_is_an_error(tmp_path, output):
    path = write(tmp_path / "rec.jfr", ChunkBuilder().sample("one").sample("two"))
    done = command.jfrtool("convert", path, output, "--minwidth", "60", status=1)
    assert (done.stdout, "the largest is 50.00%" in done.stderr) == ("", True)
