from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from support.command import jfrtool
from support.recordings import ChunkBuilder


class Drawn(NamedTuple):
    start: float  # in percent of the graph's width
    width: float
    y: float
    fill: str


def draw(*args):
    """The frames by their tooltips, and the rest of the text."""
    svg = ElementTree.fromstring(jfrtool("convert", "--svg", "-o", "-", *args).stdout)
    rects = {each.findtext("{*}title"): each.find("{*}rect").attrib for each in svg.findall("{*}g")}
    root = next(iter(rects.values()))
    left, scale = float(root["x"]), 100 / float(root["width"])
    frames = {
        title: Drawn(
            (float(rect["x"]) - left) * scale,
            float(rect["width"]) * scale,
            float(rect["y"]),
            rect["fill"],
        )
        for title, rect in rects.items()
    }
    return frames, " ".join(each.text for each in svg.findall("{*}text"))


def test_frames_lie_where_their_weights_put_them(shop):
    frames, text = draw(shop)
    places = {title: (round(each.start), round(each.width)) for title, each in frames.items()}
    assert places == {
        "all (100 samples, 100.00%)": (0, 100),
        "Shop.main (100 samples, 100.00%)": (0, 100),
        "Shop.serve (70 samples, 70.00%)": (0, 70),
        "Json.parse (40 samples, 40.00%)": (0, 40),
        "Db.query (20 samples, 20.00%)": (40, 20),
        "Shop.report (30 samples, 30.00%)": (70, 30),
        "Db.query (30 samples, 30.00%)": (70, 30),
        "read (5 samples, 5.00%)": (70, 5),
    }
    assert text.startswith("shop.jfr cpu profile: 100 samples")
    assert text.endswith("Java compiled Native")


@pytest.mark.parametrize("is_inverted", [False, True])
def test_reversed_and_inverted(shop, is_inverted):
    frames, _ = draw(shop, "--reverse", *["--inverted"] * is_inverted)
    leaf, caller = (
        frames["Db.query (45 samples, 45.00%)"],
        frames["Shop.report (25 samples, 25.00%)"],
    )
    assert (caller.y > leaf.y) == is_inverted


def test_what_is_left_out_keeps_its_room_and_is_mentioned(shop):
    frames, text = draw(shop, "--minwidth", "25")
    assert len(frames) == 6
    assert round(frames["Db.query (30 samples, 30.00%)"].start) == 70
    assert "frames under 25% are left out" in text


def test_frames_too_thin_to_see_are_left_out_too(as_file):
    frames, text = draw(as_file("big 100000\nthin;leaf 1\n"))
    assert len(frames) == 2
    assert "frames under 0.05% are left out" in text


def test_a_name_takes_the_colour_of_its_heaviest_kind(as_file):
    def fill(weights):
        chunk = ChunkBuilder()
        for mode, repeat in weights.items():
            chunk.sample([chunk.frame("App", "run", type=mode), "write"], repeat=repeat)
        return draw(as_file(chunk))[0]["App.run (3 samples, 100.00%)"].fill

    mixed = fill({"Inlined": 1, "Interpreted": 2})
    assert fill({"Interpreted": 3}) == mixed != fill({"Inlined": 3})


def test_labels_stay_inside_their_frames(visit, as_file, tmp_path):
    long = "com.example.deep.package.WideWWWWWWWWWWWWWWWWWWWWWWWWWWW.method"
    stacks = "".join(f"{long}{n};{'x' * 300} {n}\n" for n in (1, 2, 4, 8, 16, 32))
    jfrtool("convert", as_file(stacks), "-o", tmp_path / "rec.svg")
    labels = visit(tmp_path / "rec.svg").evaluate(
        """[...document.querySelectorAll("g > text")].map(text =>
            [text.textContent, text.previousSibling.getBBox().width - text.getBBox().width])"""
    )
    assert {f"{long}32", "method8"} <= {text for text, _ in labels}
    assert min(room for _, room in labels) > 3


def test_a_compilers_suffix_is_not_taken_for_the_name(as_file):
    svg = jfrtool("convert", "--svg", "-o", "-", as_file("merge_sort.part.0 6\nrest 94\n")).stdout
    assert ">merge_so…</text>" in svg


def test_a_stack_of_4000_frames(as_file):
    frames, _ = draw(as_file(";".join(f"f{n}" for n in range(4000)) + " 1\n"))
    assert len({each.y for each in frames.values()}) == 4001


def test_the_picture_starts_with_its_title(shop):
    """Chromium searches for it once for each frame: half a minute, for 29,000 of them."""
    svg = ElementTree.fromstring(jfrtool("convert", shop, "--svg", "-o", "-").stdout)
    assert (svg[0].tag.rpartition("}")[2], svg[0].text) == ("title", "shop.jfr")


@pytest.mark.parametrize("command", ["convert --svg", "convert --flame", "diff --flame"])
def test_graphs_refuse_top(shop, tmp_path, command):
    output = tmp_path / "graph"
    done = jfrtool(*command.split(), shop, shop, "--top", "2", "-o", output, status=2)
    assert "--top does not apply to a flame graph" in done.stderr
    assert not output.exists()
