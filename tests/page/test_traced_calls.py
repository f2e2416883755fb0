"""Traced calls on the timeline."""

import sys

from support.command import jfrtool
from support.sampling import record

SCRIPT = """if True:
    import contextlib, jfrtool, time
    with jfrtool.span("<b>request</b>"):
        with contextlib.suppress(KeyError), jfrtool.span("query"):
            time.sleep(0.5)
            raise KeyError
"""


def test_calls_lie_under_those_that_hold_them_and_a_click_selects_their_time(visit, tmp_path):
    path = record(sys.executable, "-c", SCRIPT, flags=("-e", "wall")).path
    jfrtool("convert", path, "-o", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    box = page["#timeline canvas"].bounding_box()
    # The middle of what is painted in the second row.
    painted = """canvas => [...canvas.getContext("2d").getImageData(0, 73, canvas.width, 1).data]
        .flatMap((alpha, at) => at % 4 == 3 && alpha ? [at >> 2] : [])"""
    xs = page["#timeline canvas"].evaluate(painted)
    x = xs[len(xs) // 2]
    red, green, *_ = page.pixel("#timeline canvas", x, 73)
    assert red > 2 * green

    page.tab.mouse.move(box["x"] + x, box["y"] + 66)
    assert page.tooltip()["name"] == "<b>request</b>"
    page.tab.mouse.move(box["x"] + x, box["y"] + 74)
    tooltip = page.tooltip()
    assert (tooltip["name"], tooltip["Outcome"]) == ("query", "threw KeyError")
    assert "MainThread" in tooltip["Thread"]
    before = page.tab.url
    page.tab.mouse.click(box["x"] + x, box["y"] + 74)
    page.tab.wait_for_url(lambda url: url != before)
    assert "range" in page.tab.url
