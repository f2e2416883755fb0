import random

import pytest

from support.command import jfrtool
from support.recordings import ChunkBuilder


@pytest.fixture
def tangle(as_file):
    """Recursion, several threads, and functions in several modes."""
    chance = random.Random(4)
    chunk = ChunkBuilder()
    for _ in range(14):
        stack = [
            chunk.frame("A", chance.choice("fgh"), type=chance.choice(["Inlined", "Interpreted"]))
            for _ in range(chance.randint(1, 5))
        ]
        chunk.sample(stack, thread=chance.choice("xy"), repeat=chance.randint(1, 30))
    return as_file(chunk)


def text_rows(*args):
    return jfrtool("convert", *args).stdout.splitlines()[1:]


@pytest.mark.parametrize("flags", ["", "--reverse", "--threads", "--processes --threads --reverse"])
def test_the_call_tree_is_that_of_the_text_output(page, tangle, flags):
    reader = page(tangle, "--tree", *flags.split(), height=1800)
    reader.open_whole_tree()
    shown = [(total, share, name) for total, share, _, _, name in reader.rows("tree")[1:]]
    lines = text_rows(tangle, "--tree", *flags.split())
    name_at = lines[0].index(lines[0].split()[3]) - 2
    assert shown == [(*line.split()[:2], line[name_at:]) for line in lines]
    assert len(shown) > 15


@pytest.mark.parametrize("flags", [[], ["--threads"]])
def test_the_functions_are_those_of_the_text_output(page, tangle, flags):
    reader = page(tangle, "--flat", *flags)
    shown = [[*row[2:4], *row[:2], row[4]] for row in reader.rows("functions")]
    assert shown == [line.split(maxsplit=4) for line in text_rows(tangle, "--flat", *flags)]


def test_the_tree_opens_along_the_hot_path_and_answers_to_keys(page, shop):
    reader = page(shop)
    reader.click("Call tree")

    def names():
        return [row[-1].strip() for row in reader.rows("tree")]

    assert names() == ["all", "Shop.main", "Shop.serve", "Json.parse", "Db.query", "Shop.report"]
    reader.press("ArrowDown", "ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight")
    assert names() == ["all", "Shop.main", "Shop.serve", "Shop.report", "Db.query", "read"]
    reader.press("Enter")
    assert reader.frame(2, 0.1) == "Shop.report 30 samples (30.00%)"


def test_a_click_on_a_heading_sorts_and_another_turns_the_order(page, shop):
    reader = page(shop, "--flat")

    def first_after_clicking(heading):
        reader.tab.get_by_role("columnheader").get_by_text(heading, exact=True).click()
        return reader.rows("functions")[0]

    assert reader.rows("functions")[0] == ["50", "50.00%", "45", "45.00%", "Db.query"]
    assert first_after_clicking("Total") == ["100", "100.00%", "0", "0.00%", "Shop.main"]
    assert first_after_clicking("Total") == ["5", "5.00%", "5", "5.00%", "read"]
    assert first_after_clicking("Function")[-1] == "Db.query"


def test_callers_and_callees_join_every_place_that_a_function_is_called_from(page, shop):
    reader = page(shop)
    reader.zoom(3, 0.5)
    reader.click("Callers and callees")
    assert reader.frame(0, 0.5, "callers") == "Db.query 50 samples (50.00%)"
    assert reader.frame(1, 0.59, "callers") == "Shop.report 30 samples (30.00%)"
    assert reader.frame(1, 0.61, "callers") == "Shop.serve 20 samples (20.00%)"
    assert reader.frame(1, 0.05, "callees") == "read 5 samples (5.00%)"

    reader.zoom(1, 0.9, "callers")
    reader.press("f")
    assert reader.frame(1, 0.1, "callees") == "Json.parse 40 samples (40.00%)"
    reader["#functions .row:has-text('Json.parse')"].click()
    assert reader.frame(1, 0.9, "callers") == "Shop.serve 40 samples (40.00%)"


def test_a_recursive_function_counts_once_among_its_callers_and_callees(page):
    reader = page("main;walk;walk;visit;walk 6\nmain;walk 2\nidle 2\n", "--flat")
    assert reader.frame(0, 0.5, "callers") == "walk 8 samples (80.00%)"
    assert reader.frame(1, 0.99, "callers") == "main 8 samples (80.00%)"
    assert reader.frame(1, 0.5, "callees") == "walk 6 samples (60.00%)"


def test_only_a_package_or_namespace_gives_way_when_room_is_short(page):
    qualifiers = {
        "java.util.HashMap.<init>": "java.util.",
        "a.b.C.run(java.lang.String)": "a.b.",
        "std::chrono::clock::now<a::b::c>": "std::chrono::",
        "sort.isra.0.cold": "",
        "libc.so.6+0x1f00": "",
    }
    reader = page(";".join(qualifiers) + " 1\n", "--tree")
    assert reader.texts("#tree .qualifier")[1:] == [*qualifiers.values()]


def test_only_the_rows_in_sight_exist(page):
    reader = page("".join(f"f{n} {n}\n" for n in range(1, 5001)), "--flat")
    assert len(reader.rows("functions")) < 40
    reader.press("End")
    assert reader.rows("functions")[-1] == ["1", "<0.01%", "1", "<0.01%", "f1"]
