"""Recordings come from strangers, and so do links."""

from urllib.parse import quote

from jfrtool.formats.jfr.metadata import STRING, Field
from jfrtool.formats.jfr.standard_types import NATIVE_DESCRIPTOR, event
from jfrtool.formats.text import printable
from support.command import jfrtool
from support.recordings import ChunkBuilder

MARKUP = '"></title></script></text><img src=x onerror=alert(1)><script>alert(2)</script>'
NAMES = [
    MARKUP,
    "<!--<script>",
    "<module>",
    "trailing\\",
    "byte \x01 and\nnewline",
    "&amp; ]]> ${x} `'",
    "/*{data}*/ \\1",
    "__proto__",
    "\u202egnp.exe \ufffe",
    "名前 🔥",
]


def hostile_chunk():
    chunk = ChunkBuilder()
    stack = [chunk.frame("lib.so", name, NATIVE_DESCRIPTOR, type="Native") for name in NAMES]
    return chunk.sample(stack, thread=MARKUP)


def test_names_show_as_text_everywhere_on_the_page(page):
    reader = page(hostile_chunk(), "--title", MARKUP)
    shown = [*map(printable, NAMES)]
    assert [reader.hover(depth + 1, 0.5)["name"] for depth in range(len(NAMES))] == shown
    assert reader.text("h1") == reader.tab.title() == MARKUP
    reader.zoom(1, 0.5)
    assert reader.text("#current-name") == MARKUP
    reader.press("2")
    assert [row[-1].lstrip() for row in reader.rows("tree")[1:]] == shown
    reader.press("3", "t")
    assert {row[-1] for row in reader.rows("functions")} == {*shown}
    assert reader.text("#thread-list label").strip() == f"{MARKUP} tid=100"
    assert (reader["img"].count(), reader["script"].count()) == (0, 3)


def test_names_show_as_text_in_the_svg(visit, as_file, tmp_path):
    path = tmp_path / "rec.svg"
    jfrtool("convert", as_file(hostile_chunk()), "-o", path, "--threads", "--title", MARKUP)
    tab = visit(path)
    names = [f"[{MARKUP} tid=100]", *(printable(n).replace("\ufffe", r"\ufffe") for n in NAMES)]
    titles = tab.locator("g > title").all_text_contents()[1:]
    assert titles == [f"{name} (1 sample, 100.00%)" for name in names]
    assert tab.title() == MARKUP
    tags = tab.evaluate("[...document.querySelectorAll('*')].map(each => each.localName)")
    assert {*tags} == {"svg", "style", "g", "title", "rect", "text"}


def test_a_fragment_that_makes_no_sense_is_passed_over(page, shop):
    keys = "profile view reverse range threads zoom function sort search __proto__"
    reader = page(shop, fragment="#" + "&".join(f"{k}={quote(MARKUP)}" for k in keys.split()))
    assert reader["#search"].input_value() == MARKUP
    assert reader["img"].count() == 0
    assert reader.frame(2, 0.1) == "Shop.serve 70 samples (70.00%)"

    fragment = "#zoom=-1_1e99_0.5&threads=0_0_77_-1_1.5&range=-1e300_1e300&%"
    assert page(shop, fragment=fragment).text("#selected") == "70 samples (70.00%)"


def test_the_page_forbids_itself_requests_and_markup(page, visit, shop):
    tab = page(shop).tab
    assert tab.evaluate("fetch('data:,x').then(() => 'allowed', () => 'refused')") == "refused"
    assert tab.evaluate("try { document.body.innerHTML = '<b>' } catch { 'refused' }") == "refused"
    assert "Content Security Policy" in visit.troubles[0]
    visit.troubles.clear()


def test_the_page_holds_no_path_argument_or_environment(as_file, tmp_path):
    chunk = ChunkBuilder().sample("App.visible")
    fields = {
        "jdk.InitialEnvironmentVariable": ["key", "value"],
        "jdk.InitialSystemProperty": ["key", "value"],
        "jdk.JVMInformation": ["jvmArguments", "javaArguments"],
    }
    for name, texts in fields.items():
        chunk.declare(event(name, name, *(Field(text, STRING) for text in texts)))
        chunk.event(name, **dict.fromkeys(texts, "hunter2"))
    html = jfrtool("convert", as_file(chunk), "--flame", "-o", "-").stdout
    assert "App.visible" in html
    assert "hunter2" not in html and tmp_path.name not in html


def test_one_lambda_is_one_frame(page):
    reader = page("A$$Lambda$7/123.run 1\nA$$Lambda+0x7f00/9.run 2\n")
    assert reader.frame(1, 0.9) == "A$$Lambda.run 3 samples (100.00%)"


def test_semicolons_and_trailing_digits_stay_in_a_name(page):
    reader = page(ChunkBuilder().sample(["[u8; 4]", "worker 12"]))
    assert [reader.hover(depth, 0.5)["name"] for depth in (1, 2)] == ["[u8; 4]", "worker 12"]
