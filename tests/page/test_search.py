import pytest


@pytest.fixture
def reader(page, shop):
    return page(shop)


def test_the_matched_share_counts_each_stack_once(reader):
    for text, said in {
        "query": "50.00% matched",
        "query|read|report": "50.00% matched",
        r"^shop\.serve$": "70.00% matched",
        "SHOP": "no match",
        "^all$": "no match",
        "(": "not a valid regex",
    }.items():
        reader.search(text)
        assert reader.text("#matched") == said


def test_the_share_is_of_the_selection(reader):
    reader.search("query")
    reader.drag_time(0, 0.5)
    assert reader.text("#matched") == "28.57% matched"


def test_matches_stand_out_until_the_search_is_cleared(reader):
    usual = reader.colour(3, 0.55)
    reader.press("/", *"query")
    red, green, blue, alpha = reader.colour(3, 0.55)
    assert min(red, blue) > green + 50 and alpha == 255
    assert reader.colour(3, 0.35)[3] < 128
    reader.press("Escape")
    assert reader.colour(3, 0.55) == usual


def test_next_and_previous_go_round_the_matches_heaviest_first(reader):
    reader.search("query|parse")
    steps = [
        (lambda: reader.press("Enter"), 1, "Json.parse 40"),
        (lambda: reader.click("Next match"), 2, "Db.query 30"),
        (lambda: reader.press("n"), 3, "Db.query 20"),
        (lambda: reader.press("n"), 1, "Json.parse 40"),
        (lambda: reader.click("Previous match"), 3, "Db.query 20"),
    ]
    for step, number, frame in steps:
        step()
        assert reader.text("#matched") == f"90.00% matched · {number} of 3"
        assert reader.frame(3, 0.99).startswith(frame)


def test_the_tree_opens_at_a_match_and_the_table_keeps_only_matches(reader):
    reader.click("Call tree")
    reader.search("read")
    reader.press("Enter")
    assert reader.text("#tree [aria-selected=true] .match") == "read"
    reader.click("Functions")
    reader.search("shop")
    names = [row[-1] for row in reader.rows("functions")]
    assert names == [
        "Shop.serve",
        "Shop.main",
        "Shop.report",
    ]


def test_a_thread_matches_where_it_is_a_frame(page, shop):
    reader = page(shop, "--threads")
    reader.search("batch")
    assert reader.text("#matched") == "30.00% matched"
