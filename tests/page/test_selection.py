import re

from support.recordings import ChunkBuilder


def test_a_drag_selects_a_time_range_for_every_view(page, shop):
    reader = page(shop)
    assert reader.text("#selected") == "100 samples"
    reader.drag_time(0.8, 0.2)
    assert reader.text("#selected") == "55 samples (55.00%)"
    edges = [float(each) for each in re.findall(r"([\d.]+) s", reader.text("#clear-range"))]
    assert [round(edge, 1) for edge in edges] == [2, 8]
    assert reader.frame(2, 0.1) == "Shop.serve 30 samples (54.55%)"
    reader.click("Call tree")
    assert reader.rows("tree")[2] == ["30", "54.55%", "10", "18.18%", "    Shop.serve"]
    reader.click("Functions")
    assert reader.rows("functions")[0] == ["45", "81.82%", "45", "81.82%", "Db.query"]
    assert reader.frame(1, 0.1, "callers") == "Shop.report 25 samples (45.45%)"
    reader["#timeline canvas"].click()
    assert reader.text("#selected") == "100 samples"


def test_an_empty_selection_says_so(page, shop):
    reader = page(shop)
    reader.drag_time(0.4, 0.6)
    assert reader.text("#selected") == "0 samples (0.00%)"
    assert reader["#empty"].is_visible() and not reader["#flame"].is_visible()
    reader["#clear-range"].click()
    assert reader.frame(0, 0.5) == "all 100 samples (100.00%)"


def test_the_zoom_outlasts_a_change_of_selection(page, shop):
    reader = page(shop)
    reader.zoom(2, 0.1)
    reader.drag_time(0.2, 1)
    assert reader.frame(2, 0.99) == "Shop.serve 30 samples (50.00%)"


def test_gc_pauses_are_marked(page, shop):
    reader = page(shop)
    width = reader["#timeline canvas"].bounding_box()["width"]
    alphas = [reader.pixel("#timeline canvas", at * width, 43)[3] for at in (0.49, 0.51, 0.53)]
    assert alphas == [0, 255, 0]
    reader.point_in_time(0.51)
    assert reader.tooltip()["GC"] == "1 pause, 200 ms"
    assert "GC pause" in reader.texts("#legend li")


def test_the_legend_admits_when_not_all_pauses_are_marked(page):
    chunk = ChunkBuilder().sample("a").event("jdk.GCPhasePause", duration=1000, repeat=2001)
    assert "2,000 longest GC pauses" in page(chunk).texts("#legend li")


def test_collapsed_stacks_have_no_timeline(page):
    reader = page("a;b 3\n", fragment="#range=1_2")
    assert not reader["#timeline"].is_visible()
    assert reader.text("#selected") == "3 samples"


def test_samples_at_one_instant_still_have_a_timeline(page):
    reader = page(ChunkBuilder(duration_s=3600).sample("a", at_s=1800, repeat=3))
    reader.drag_time(0.45, 0.55)
    assert reader.text("#selected") == "3 samples (100.00%)"


def test_threads_are_picked_from_a_list(page, shop):
    reader = page(shop)
    reader.press("t")
    assert reader.texts("#thread-list small") == ["70 samples", "30 samples"]
    reader.tab.get_by_label("web tid=100").uncheck()
    assert reader.text("#selected") == "30 samples (30.00%)"
    assert reader.text("#clear-threads") == "batch tid=101"
    reader["#thread-list li:has-text('web') button"].click()
    assert reader.text("#selected") == "70 samples (70.00%)"
    reader.click("None")
    assert reader["#empty"].is_visible()
    reader["#thread-filter"].press_sequentially("BAT")
    reader.press("Enter", "Escape", "Escape")
    assert reader.frame(2, 0.1) == "Shop.report 30 samples (100.00%)"


def test_the_graph_can_be_split_by_thread(page, shop):
    reader = page(shop)
    reader.press("t")
    reader.tab.get_by_label("Split by thread").check()
    assert reader.frame(1, 0.9) == "[batch tid=101] 30 samples (30.00%)"


def test_all_profiles_are_there_and_share_the_selection(page, shop):
    reader = page(shop)
    assert reader.texts("#profiles small") == ["100 samples", "8 GiB"]
    reader["#profiles [value=alloc]"].click()
    assert reader.hover(3, 0.5) == {
        "name": "byte[]",
        "Total": "8 GiB (100.00%)",
        "Self": "8 GiB (100.00%)",
        "Exactly": "8,589,934,592 bytes in 2 events",
        "Kind": "Class",
    }
    reader.drag_time(0.5, 1)
    assert reader.text("#selected") == "2 GiB (25.00%)"
    reader.press("p")
    assert reader.text("#selected") == "30 samples (30.00%)"


def test_a_flag_chooses_one_profile(page, shop):
    assert page(shop, "--alloc").texts("#profiles small") == ["8 GiB"]


def test_the_header_says_what_was_recorded(page, shop):
    reader = page(shop)
    assert reader.text("h1") == reader.tab.title() == "shop.jfr"
    facts = ["samples from jdk.ExecutionSample", "2023-11-14T22:13:20.000Z", "10 s", "a JVM"]
    assert reader.texts("#facts li") == facts
    summary = reader["meta[name=description]"].get_attribute("content")
    assert summary == "cpu profile: 100 samples; alloc profile: 8 GiB"


def test_truncated_stacks_are_marked_with_their_share_and_a_hint(page):
    chunk = ChunkBuilder().sample("App.main", repeat=1)
    chunk.sample(chunk.stack(["App.recurse"] * 64, truncated=True), repeat=3)
    reader = page(chunk)
    assert reader.frame(1, 0.1) == "[truncated] 3 samples (75.00%)"
    assert re.match(r"75\.0% .* lost their root.*stackdepth", reader.text("#notes li"))


def test_the_url_keeps_all_that_was_chosen(page, shop):
    reader = page(shop)
    reader.drag_time(0.2, 1)
    reader.press("t")
    reader["#thread-list li:has-text('batch') button"].click()
    reader.press("Escape")
    reader.click("Reverse")
    reader.click("Icicle")
    reader.zoom(1, 0.95)
    reader.search("re[a] ?d&?")
    reader.click("Call tree")

    def all_that_shows():
        return reader.texts("#scope > *, [aria-pressed=true], #matched"), reader.rows("tree")

    before = all_that_shows()
    assert {"30 samples (30.00%)", "Zoom: read", "16.67% matched", "Icicle"} <= {*before[0]}
    reader.reload()
    assert all_that_shows() == before
