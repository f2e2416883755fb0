"""Measures the page of a recording: its size, and how long it takes to write, open and use.

    python benchmarks/page.py RECORDING [--rounds N]

`benchmarks/convert.py` makes `events.jfr`, for which the limits hold. It needs Playwright, and
`chromium` on PATH. The exit status is 1 if a limit is passed.
"""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import sync_playwright

import jfrtool
from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import page
from jfrtool.formats.request import Request, make_profiles

MOST_MB = 5
MOST_MS = {"first draw": 1000, "zoom": 50}

# From an input event reaching the page until its handlers are done and the canvas has its pixels.
STOPWATCH = """
for (const type of ["click", "keydown", "input", "pointerup"]) {
  let start;
  addEventListener(type, () => (start = performance.now()), true);
  addEventListener(type, () => {
    document.querySelector("#flame canvas").getContext("2d").getImageData(0, 0, 1, 1);
    window.spentMs += performance.now() - start;
  });
}
"""


def write_page(recording, path):
    """Gives the ms that writing took by the clock and of CPU time. Reading is not counted."""
    first, *others = make_profiles(jfrtool.open(recording), Request(), with_others=True)
    with path.open("wb") as out:
        clock, cpu = time.perf_counter(), time.process_time()
        page.write(first, View(), out, others)
        return 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - cpu)


def use_page(tab, path):
    """Gives what was done, and the ms that it took by the clock and of the page's thread."""
    devtools = tab.context.new_cdp_session(tab)

    def cpu_ms():
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")

    def timed(action, *args):
        tab.evaluate("window.spentMs = 0")
        start_ms = cpu_ms()
        action(*args)
        return tab.evaluate("window.spentMs"), cpu_ms() - start_ms

    def drag():
        box = tab.locator("#timeline canvas").bounding_box()
        tab.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 20)
        tab.mouse.down()
        tab.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 20)
        tab.mouse.up()

    # Another file comes first, so that the page's process exists and its CPU time is counted.
    blank = path.with_name("blank.html")
    blank.write_text("<!doctype html>")
    tab.goto(blank.as_uri(), wait_until="networkidle")
    devtools.send("Performance.enable")
    tab.goto(path.as_uri())
    tab.wait_for_function("() => performance.getEntriesByName('drawn').length")
    drawn_ms = tab.evaluate("performance.getEntriesByName('drawn')[0].startTime")
    yield "first draw", (drawn_ms, cpu_ms())
    tab.evaluate(STOPWATCH)
    graph = tab.locator("#flame canvas").bounding_box()
    for across, up in ((0.05, 0.3), (0.3, 0.6), (0.5, 0.3), (0.05, 0.9), (0.75, 0.3), (0.9, 0.2)):
        place = graph["x"] + across * graph["width"], graph["y"] + (1 - up) * graph["height"]
        tab.mouse.move(*place)
        tab.mouse.down()
        spent_ms = timed(tab.mouse.up)
        if tab.locator("#clear-zoom").is_visible():
            yield "zoom", spent_ms
            yield "zoom", timed(tab.keyboard.press, "0")
    yield "search", timed(tab.fill, "#search", "get")
    yield "next match", timed(tab.keyboard.press, "Enter")
    tab.keyboard.press("Escape")
    yield "select a time range", timed(drag)
    for action, key in (("reverse", "r"), ("call tree", "2"), ("functions", "3")):
        yield action, timed(tab.keyboard.press, key)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    times_ms = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "page.html"
        times_ms["write"] = [write_page(options.recording, path) for _ in range(options.rounds)]
        megabytes = path.stat().st_size / 1e6
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(options.rounds):
            with browser.new_page(viewport={"width": 1600, "height": 1000}) as tab:
                for action, spent_ms in use_page(tab, path):
                    times_ms[action].append(spent_ms)

    print(f"size: {megabytes:.2f} MB (limit {MOST_MB})")
    print(f"{'ms':20} {'median':>7} {'most':>7} {'CPU':>7} {'limit':>7}")
    is_slow = False
    for action, times in times_ms.items():
        clock, cpu = zip(*times, strict=True)
        figures = statistics.median(clock), max(clock), statistics.median(cpu)
        print(f"{action:20}", *(f"{each:7.0f}" for each in figures), f"{MOST_MS.get(action, ''):7}")
        is_slow |= figures[0] > MOST_MS.get(action, math.inf)
    return int(is_slow or megabytes > MOST_MB)


if __name__ == "__main__":
    sys.exit(main())
