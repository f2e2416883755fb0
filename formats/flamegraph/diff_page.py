"""The red and blue flame graph: the page, showing two profiles at once."""

from typing import BinaryIO

from jfrtool.formats.calltree import View
from jfrtool.formats.diff import NOISE_IN_STANDARD_ERRORS, Comparison
from jfrtool.formats.flamegraph import captions, payload
from jfrtool.formats.flamegraph.document import assemble


def write(comparison: Comparison, view: View, out: BinaryIO) -> None:
    before, after = comparison.before, comparison.after
    data = payload.describe([before, after], view)
    data["comparison"] = {
        "scale": comparison.scale,
        "isNormalized": comparison.is_normalized,
        "noiseInStandardErrors": NOISE_IN_STANDARD_ERRORS,
    }
    title = view.title or f"{captions.inputs(before)} → {captions.inputs(after)}"
    summary = f"before, {captions.amount(before)}; after, {captions.amount(after)}"
    out.write(assemble(title, summary, data))
