import colorsys

import pytest

from jfrtool.formats.flamegraph.colours import KIND_COLOURS
from jfrtool.formats.names import Kind
from support.command import jfrtool
from support.recordings import ChunkBuilder

BLANK = (0, 0, 0, 0)


def test_a_frame_is_as_wide_as_its_weight(page, shop):
    reader = page(shop)
    assert reader.frame(0, 0.5) == "all 100 samples (100.00%)"
    assert reader.hover(2, 0.69) == {
        "name": "Shop.serve",
        "Total": "70 samples (70.00%)",
        "Self": "10 samples (10.00%)",
        "Kind": "Java compiled",
    }
    assert reader.frame(2, 0.71) == "Shop.report 30 samples (30.00%)"
    assert reader.frame(3, 0.59) == "Db.query 20 samples (20.00%)"
    assert reader.frame(3, 0.65) is None
    assert reader.colour(3, 0.59) != BLANK == reader.colour(3, 0.65)


def test_a_click_zooms_and_there_are_several_ways_back(page, shop):
    reader = page(shop)
    ways_back = [
        lambda: reader.zoom(1, 0.5),
        lambda: reader.press("Backspace"),
        lambda: reader.press("Escape"),
        lambda: reader.press("0"),
        lambda: reader["#clear-zoom"].click(),
        lambda: (reader.tab.go_back(), reader.settle()),
    ]
    for go_back in ways_back:
        reader.zoom(2, 0.9)
        assert reader.text("#clear-zoom") == "Zoom: Shop.report"
        assert reader.frame(2, 0.01) == "Shop.report 30 samples (30.00%)"
        assert reader.hover(4, 0.1)["Of zoom"] == "16.67%"
        go_back()
        assert reader.frame(2, 0.01) == "Shop.serve 70 samples (70.00%)"


def test_the_keys_walk_and_zoom(page, shop):
    reader = page(shop)
    reader.press("ArrowUp", "ArrowUp", "ArrowRight", "ArrowUp")
    assert reader.text("#current-name") == "Db.query"
    figures = "Total 30 samples (30.00%) · Self 25 samples (25.00%)"
    assert reader.text("#current-figures") == figures
    reader.press("ArrowLeft", "ArrowDown", "Enter")
    assert reader.frame(2, 0.99) == "Shop.serve 70 samples (70.00%)"


@pytest.mark.parametrize("by_flag", [True, False])
def test_reversed_icicle(page, shop, by_flag):
    reader = page(shop, *["--reverse", "--inverted"] * by_flag)
    if not by_flag:
        reader.click("Reverse")
        reader.click("Icicle")
    assert reader["#inverted"].get_attribute("aria-pressed") == "true"
    assert reader.frame(1, 0.1) == "Db.query 45 samples (45.00%)"
    assert reader.frame(2, 0.1) == "Shop.report 25 samples (25.00%)"
    assert reader.frame(2, 0.3) == "Shop.serve 20 samples (20.00%)"


def test_frames_can_go_by_name(page, shop):
    reader = page(shop)
    reader.click("A\N{EN DASH}Z")
    assert reader.frame(2, 0.1) == "Shop.report 30 samples (30.00%)"
    reader.press("ArrowUp", "ArrowUp")
    assert reader.text("#current-name") == "Shop.report"


def test_without_javascript_the_page_says_what_it_needs(browser, shop, tmp_path):
    jfrtool("convert", shop, "-o", tmp_path / "shop.html")
    with browser.new_page(java_script_enabled=False) as tab:
        tab.goto((tmp_path / "shop.html").as_uri())
        text = tab.inner_text("body")
    assert "cpu profile: 100 samples" in text and "takes JavaScript" in text


def test_minwidth_leaves_frames_out_and_says_so(page, shop):
    reader = page(shop, "--minwidth", "25")
    assert reader.frame(3, 0.5) is None
    assert reader.frame(3, 0.8) == "Db.query 30 samples (30.00%)"
    assert reader.texts("#notes li") == ["frames under 25% are left out"]


def test_frames_thinner_than_a_pixel_are_drawn_and_can_be_reached(page):
    reader = page("main;big 5000\n" + "".join(f"main;thin{n:04};leaf 1\n" for n in range(5000)))
    assert reader.colour(2, 0.75) != BLANK
    name = reader.hover(2, 0.75)["name"]
    assert abs(int(name.removeprefix("thin")) - 2500) < 20
    reader.zoom(2, 0.75)
    assert reader.frame(2, 0.1) == f"{name} 1 sample (0.01%)"
    assert reader.frame(3, 0.1) == "leaf 1 sample (0.01%)"


@pytest.mark.parametrize("flags", [[], ["--reverse"]])
def test_a_stack_of_4000_frames_needs_no_large_canvas(page, flags):
    names = [f"f{n}" for n in range(4000)]
    reader = page(";".join(names) + " 7\n", *flags)
    names = names[::-1] if flags else names
    assert reader["#flame canvas"].evaluate("canvas => canvas.height") < 800
    assert reader.hover(1, 0.5)["name"] == names[0]

    reader.tab.mouse.wheel(0, -100_000)
    reader.tab.wait_for_function("() => document.getElementById('flame').scrollTop === 0")
    reader.settle()
    reader["#flame canvas"].click(position={"x": 500, "y": 9})
    assert reader.text("#current-name") == names[-1]
    reader.reload()
    assert reader.text("#current-name") == names[-1]
    reader.press("2")
    assert reader.rows("tree")[-1][-1].strip() == names[-1]


def test_fit_shows_every_row_at_once(page):
    reader = page(";".join(f"f{n}" for n in range(100)) + " 1\n")
    overflow = "graph => graph.scrollHeight - graph.clientHeight"
    assert reader["#flame"].evaluate(overflow) > 1000
    reader.press("h")
    assert reader["#flame"].evaluate(overflow) == 0


def test_copying_gives_the_stack_leaf_first_whichever_way_the_graph_runs(page, shop):
    reader = page(shop, permissions=["clipboard-read", "clipboard-write"])
    for keys, stack in (
        ("c", "Json.parse\nShop.serve\nShop.main"),
        ("r ArrowUp ArrowUp c", "Db.query\nShop.report"),
    ):
        reader.zoom(3, 0.1)
        reader.press(*keys.split())
        reader["#copy:text('Copied')"].wait_for()
        assert reader.tab.evaluate("navigator.clipboard.readText()") == stack


def test_one_name_is_one_frame_coloured_by_its_heaviest_kind(page):
    chunk = ChunkBuilder()
    for mode, repeat in (("JIT compiled", 1), ("Interpreted", 3)):
        chunk.sample([chunk.frame("App", "run", type=mode), "write"], repeat=repeat)
    reader = page(chunk)
    assert reader.frame(1, 0.9) == "App.run 4 samples (100.00%)"
    assert reader.frame(2, 0.9) == "write 4 samples (100.00%)"
    assert reader.hover(1, 0.9)["Kind"] == "Java interpreted 75.00%, Java compiled 25.00%"
    assert reader.texts("#legend li") == ["Java compiled", "Java interpreted", "Native"]
    for depth, kind in ((1, "interpreted"), (2, "native")):
        hue = 360 * colorsys.rgb_to_hsv(*reader.colour(depth, 0.9)[:3])[0]
        assert hue == pytest.approx(KIND_COLOURS[kind].hue, abs=6)


def test_every_kind_has_a_colour():
    assert {*Kind, "python"} == KIND_COLOURS.keys()


def test_the_theme_follows_the_system_and_the_button(page, shop):
    reader = page(shop, color_scheme="dark")

    def brightness():
        paper = reader["body"].evaluate("body => getComputedStyle(body).backgroundColor")
        return int(paper.removeprefix("rgb(").split(",")[0]), sum(reader.colour(1, 0.9))

    dark_paper, dark_frame = brightness()
    reader.click("Light or dark")
    light_paper, light_frame = brightness()
    assert dark_paper < 50 and light_paper == 255 and dark_frame < light_frame


def test_canvases_have_a_pixel_for_each_of_the_screens(page, shop):
    reader = page(shop, device_scale_factor=2)
    for canvas in ("#flame canvas", "#timeline canvas"):
        assert reader[canvas].evaluate("canvas => canvas.width / canvas.clientWidth") == 2
    assert reader.colour(3, 0.59) != BLANK == reader.colour(3, 0.61)


def test_a_narrow_window_holds_every_view(page, shop):
    reader = page(shop)
    reader.tab.set_viewport_size({"width": 360, "height": 740})
    reader.settle()
    assert reader.frame(2, 0.75) == "Shop.report 30 samples (30.00%)"
    for view in ("Call tree", "Functions", "Flame graph"):
        reader.click(view)
        size = reader["html"].evaluate("page => [page.scrollWidth, page.scrollHeight]")
        assert size == [360, 740]
