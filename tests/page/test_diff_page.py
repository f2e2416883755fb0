import random

import pytest

import jfrtool as api
from jfrtool.formats.calltree import View
from jfrtool.formats.diff import Comparison, DiffTree
from support.command import jfrtool
from support.recordings import ChunkBuilder

MINUS = "\N{MINUS SIGN}"
BEFORE = "main;slower 200\nmain;faster 500\nmain;gone 200\nmain;same 100\n"
AFTER = "main;slower 1180\nmain;faster 500\nmain;new 100\nmain;same 220\n"


@pytest.fixture
def diff_page(visit, as_file, tmp_path):
    def diff_page(before, after, *flags, **options):
        jfrtool("diff", as_file(before), as_file(after), "-o", tmp_path / "diff.html", *flags)
        return visit(tmp_path / "diff.html", **options)

    return diff_page


def test_red_grew_blue_shrank_and_grey_is_noise(diff_page):
    reader = diff_page(BEFORE, AFTER)
    for fraction, name, change, hue in (
        (0.3, "slower", "+39.00%", "red"),
        (0.7, "faster", f"{MINUS}25.00%", "blue"),
        (0.86, "same", "+1.00%, within noise", "grey"),
        (0.96, "gone", f"{MINUS}20.00%, vanished", "blue"),
        (0.998, "new", "+5.00%, new", "red"),
    ):
        tooltip = reader.hover(2, fraction)
        assert (tooltip["name"], tooltip["Change"]) == (name, change)
        red, _, blue, _ = reader.colour(2, fraction)
        assert hue == ("grey" if abs(red - blue) < 20 else "red" if red > blue else "blue")
    tooltip = reader.hover(2, 0.3)
    assert tooltip["Before"] == "200 samples (20.00%)"
    assert tooltip["After"] == "1,180 samples (59.00%)"
    assert "before is scaled by 2" in reader.texts("#facts li")


def test_widths_can_be_those_of_either_side(diff_page):
    reader = diff_page(BEFORE, AFTER)
    reader.click("before")
    assert [reader.hover(2, at)["name"] for at in (0.49, 0.51)] == ["faster", "gone"]
    reader.click("after")
    assert [reader.hover(2, at)["name"] for at in (0.58, 0.6)] == ["slower", "faster"]


def test_without_normalizing_weights_are_compared(diff_page):
    reader = diff_page(BEFORE, AFTER, "--no-normalize")
    reader.click("Functions")
    rows = reader.rows("functions")
    assert rows[:2] == [
        ["200", "1,180", "+980", "+980", "slower"],
        ["200", "0", f"{MINUS}200", f"{MINUS}200", "gone"],
    ]
    assert ["1,000", "2,000", "+1,000", "~ 0", "main"] in rows


def allocations(seed, most_events):
    """Events of very different weights, on two threads of the same name."""
    chance = random.Random(seed)
    chunk = ChunkBuilder()
    threads = [chunk.constant("java.lang.Thread", "pool", tid, "pool", tid) for tid in (1, 2)]
    for site in range(60):
        for thread in threads:
            chunk.event(
                "jdk.ObjectAllocationSample",
                eventThread=thread,
                stackTrace=f"App.site{site}",
                objectClass="[B",
                weight=chance.choice([1, 3, 9]) << 30,
                repeat=chance.randint(1, most_events),
            )
    return chunk


@pytest.mark.parametrize("normalize", [True, False])
def test_the_page_and_the_text_outputs_agree_on_what_is_noise(diff_page, as_file, normalize):
    files = as_file(allocations(1, most_events=14)), as_file(allocations(2, most_events=30))
    comparison = Comparison.of(*(api.open(each).profile() for each in files), normalize)
    tree = DiffTree(comparison, View())
    rows = [row for row, depth in enumerate(tree.depths) if depth == 1]
    expected = {tree.names[tree.labels[row]]: tree.is_noise(row) for row in rows}
    assert 10 < sum(expected.values()) < 50

    flags = [] if normalize else ["--no-normalize"]
    reader = diff_page(*files, *flags, fragment="#view=tree", height=1800)
    shown = {name.strip(): total[0] == "~" for _, _, total, _, name in reader.rows("tree")[1:]}
    assert shown == expected


def test_the_table_as_html_is_the_page_opened_at_its_functions(visit, as_file, tmp_path):
    path = tmp_path / "diff.html"
    jfrtool("diff", as_file("a 100\nb 100\n"), as_file("a 300\nb 100\n"), "--flat", "-o", path)
    assert {row[-1] for row in visit(path).rows("functions")} == {"a", "b"}
