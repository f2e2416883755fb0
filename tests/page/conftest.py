"""Opens pages in the system's Chromium, and works them as a reader would."""

import functools
import itertools
from contextlib import ExitStack

import pytest

from support.command import jfrtool
from support.recordings import ChunkBuilder, write
from support.requirements import need_program

ROW_HEIGHT = 18


class Reader:
    """A place in a graph is a depth, and a fraction of the width."""

    def __init__(self, tab, scope=None):
        self.tab = tab
        self.scope = scope or tab
        self.wait_until_drawn()

    def __getitem__(self, selector):
        return self.scope.locator(selector)

    def wait_until_drawn(self):
        self["body[aria-busy=false]"].wait_for()
        self.settle()

    def settle(self):
        """Scrolling and resizing take effect in the next frame."""
        frames = "() => new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
        self["body"].evaluate(frames)

    def text(self, selector):
        return self[selector].text_content()

    def texts(self, selector):
        return self[selector].all_text_contents()

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def click(self, button):
        self.scope.get_by_role("button", name=button, exact=True).click()

    def search(self, text):
        self["#search"].fill("")
        self["#search"].press_sequentially(text)

    def reload(self):
        self.tab.reload()
        self.wait_until_drawn()

    def _place(self, depth, fraction, graph):
        box = self[f"#{graph} canvas"].bounding_box()
        is_icicle = self["#inverted"].get_attribute("aria-pressed") == "true"
        hangs = graph == "callees" or (graph == "flame" and is_icicle)
        rise = (depth + 0.5) * ROW_HEIGHT
        return box["x"] + fraction * box["width"], box["y"] + (
            rise if hangs else box["height"] - rise
        )

    def hover(self, depth, fraction, graph="flame"):
        """The tooltip of the frame there, or None."""
        self.tab.mouse.move(*self._place(depth, fraction, graph))
        return self.tooltip()

    def tooltip(self):
        if not self["#tooltip"].is_visible():
            return None
        figures = zip(self.texts("#tooltip dt"), self.texts("#tooltip dd"), strict=True)
        return {"name": self.text("#tooltip strong"), **dict(figures)}

    def frame(self, depth, fraction, graph="flame"):
        tooltip = self.hover(depth, fraction, graph)
        return tooltip and f"{tooltip['name']} {tooltip['Total']}"

    def zoom(self, depth, fraction, graph="flame"):
        self.tab.mouse.click(*self._place(depth, fraction, graph))

    def colour(self, depth, fraction):
        """Red, green, blue and alpha of the flame graph's pixel there."""
        self.tab.mouse.move(0, 0)
        x, y = self._place(depth, fraction, "flame")
        box = self["#flame canvas"].bounding_box()
        return self.pixel("#flame canvas", x - box["x"], y - box["y"])

    def pixel(self, canvas, x, y):
        read = """(canvas, place) => [...canvas.getContext("2d")
            .getImageData(...place.map(each => each * devicePixelRatio), 1, 1).data]"""
        return tuple(self[canvas].evaluate(read, [x, y]))

    def point_in_time(self, fraction):
        box = self["#timeline canvas"].bounding_box()
        self.tab.mouse.move(box["x"] + fraction * box["width"], box["y"] + 20, steps=2)

    def drag_time(self, start, end):
        self.point_in_time(start)
        self.tab.mouse.down()
        self.point_in_time(end)
        self.tab.mouse.up()

    def rows(self, table):
        """The cells of the rows in sight. In the call tree, a name is indented by its depth."""
        self.settle()
        return self[f"#{table} [role=rowgroup] .row"].evaluate_all(
            """rows => rows.map(row => [...row.children].map(cell =>
                (cell.matches(".label") ? "  ".repeat((row.ariaLevel ?? 1) - 1) : "")
                + cell.textContent))"""
        )

    def open_whole_tree(self):
        closed = self["#tree [aria-expanded=false] .twisty"]
        while closed.count():
            box = closed.first.bounding_box()
            self.tab.mouse.click(box["x"] + 4, box["y"] + 8)


@pytest.fixture(scope="package")
def browser():
    chromium = need_program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def usual_tab(browser):
    """Opening a tab takes longer than most tests, so those that need no options share one."""
    return browser.new_page()


@pytest.fixture
def visit(browser, usual_tab):
    """Opens a file. The test fails if the page logs an error, shows a dialog or asks for more."""
    troubles, visited = [], set()
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "dialog": lambda dialog: (troubles.append(dialog.message), dialog.dismiss()),
        "console": lambda entry: entry.type == "error" and troubles.append(entry.text),
        "request": lambda asked: asked.url in visited or troubles.append(asked.url),
    }
    cleanup, watched = ExitStack(), set()

    def visit(path, fragment="", width=1200, height=800, frame=None, **options):
        tab = cleanup.enter_context(browser.new_page(**options)) if options else usual_tab
        if tab not in watched:
            watched.add(tab)
            for event, listener in listeners.items():
                tab.on(event, listener)
                cleanup.callback(tab.remove_listener, event, listener)
        tab.set_default_timeout(60_000)
        tab.set_viewport_size({"width": width, "height": height})
        tab.mouse.move(0, 0)
        visited.add(path.as_uri())
        tab.goto(path.as_uri() + fragment)
        return tab if path.suffix == ".svg" else Reader(tab, frame and tab.frame_locator(frame))

    visit.troubles = troubles
    with cleanup:
        yield visit
    assert troubles == []


@pytest.fixture
def as_file(tmp_path):
    """Saves collapsed stacks or a chunk. A path is passed through."""
    numbers = itertools.count()

    def as_file(source):
        if isinstance(source, ChunkBuilder):
            return write(tmp_path / f"rec{next(numbers)}.jfr", source)
        if isinstance(source, str):
            return write(tmp_path / f"rec{next(numbers)}.collapsed", source.encode())
        return source

    return as_file


@functools.cache
def converted(source, *flags):
    path = source.with_suffix(".html")
    jfrtool("convert", source, "-o", path, *flags)
    return path.read_bytes()


@pytest.fixture
def page(visit, as_file, tmp_path):
    """Converts an input with these flags, and opens the page."""
    numbers = itertools.count()

    def page(source, *flags, **options):
        path = tmp_path / f"page{next(numbers)}.html"
        path.write_bytes(converted(as_file(source), *flags))
        return visit(path, **options)

    return page


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """100 samples in 10 s: `web` serves in the first half, and `batch` reports in the second."""
    chunk = ChunkBuilder()
    chunk.sample("Shop.main;Shop.serve;Json.parse", at_s=1, thread="web", repeat=40)
    chunk.sample("Shop.main;Shop.serve;Db.query", at_s=3, thread="web", repeat=20)
    chunk.sample("Shop.main;Shop.serve", at_s=3, thread="web", repeat=10)
    chunk.sample("Shop.main;Shop.report;Db.query", at_s=7, thread="batch", repeat=25)
    chunk.sample("Shop.main;Shop.report;Db.query;read", at_s=9, thread="batch", repeat=5)
    chunk.event("jdk.GCPhasePause", at_s=5, duration=200_000_000)
    for at_s, weight in ((1, 6 << 30), (8, 2 << 30)):
        details = {"stackTrace": "Shop.main;Json.parse", "objectClass": "[B", "weight": weight}
        chunk.event("jdk.ObjectAllocationSample", at_s=at_s, eventThread="web", **details)
    return write(tmp_path_factory.mktemp("shop") / "shop.jfr", chunk)
