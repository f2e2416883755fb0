"""`jfrtool diff`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from jfrtool.cli import options as o
from jfrtool.cli.cores import spread_over_cores
from jfrtool.cli.destination import STANDARD_OUTPUT, destination
from jfrtool.cli.selection import selects
from jfrtool.cli.terminal import headline, note, reading
from jfrtool.formats.calltree import View
from jfrtool.formats.diff import Comparison, compare
from jfrtool.formats.diff_flat import Change, judge
from jfrtool.formats.errors import JfrtoolError, NothingSelected, UsageError
from jfrtool.formats.inputs import STANDARD_INPUT
from jfrtool.formats.outputs import DIFF_OUTPUTS, format_of
from jfrtool.formats.request import Request
from jfrtool.formats.units import counted

MAX_NAMED_FUNCTIONS = 10


def _side(name: str, help: str) -> Any:
    return typer.Argument(metavar=name, help=help, show_default=False, readable=False)


@selects
def diff(
    request: Request,
    view: View,
    before: Annotated[Path, _side("BEFORE", "A recording, collapsed stacks or a folder.")],
    after: Annotated[Path, _side("AFTER", "Likewise.")],
    output: o.OutputFile = None,
    flat: Annotated[bool, o.output("Change by function (default).", "--flat")] = False,
    collapsed: Annotated[bool, o.output("Lines of stack BEFORE AFTER.", "--collapsed")] = False,
    flame: Annotated[bool, o.output("A red and blue flame graph.", "--flame")] = False,
    no_normalize: Annotated[
        bool, typer.Option("--no-normalize", help="Do not scale BEFORE to AFTER's total.")
    ] = False,
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit 1 if a function's total share grew by more points, and beyond noise.",
        ),
    ] = None,
    strict: o.Strict = False,
) -> None:
    """Show what got slower and what got faster."""
    form = o.one_of("output", flat=flat, collapsed=collapsed, flame=flame)
    limit = None if fail_over is None else _points(fail_over)
    if str(before) == str(after) == STANDARD_INPUT:
        raise UsageError("only one of BEFORE and AFTER can be standard input")

    is_named = output is not None and output != STANDARD_OUTPUT
    form = form or (format_of(Path(output or ""), DIFF_OUTPUTS) if is_named else "flat")
    if form == "flat" and output and output.suffix.lower() in DIFF_OUTPUTS["flame"].suffixes:
        form, view = "flame", view._replace(opens_at=form)
    if form == "flame":
        view.check_for_graph()
    chosen = DIFF_OUTPUTS[form]
    path = output or (STANDARD_OUTPUT if chosen.is_text else Path("diff.html"))
    with (
        spread_over_cores([[before], [after]]) as read,
        reading([before], strict, read) as old,
        reading([after], strict, read) as new,
        destination(path, chosen, [*old.files, *new.files]) as out,
    ):
        comparison = compare(old, new, request, normalize=not no_normalize)
        _describe(comparison)
        try:
            chosen.load().write(comparison, view, out)
        except NothingSelected as error:
            if limit is None:
                raise
            note(f"note: {error}")  # what is shown must not change the verdict
    if path != STANDARD_OUTPUT:
        note(f"wrote {path}")
    if limit is not None:
        _enforce(comparison, limit)


def _points(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", text):
        raise UsageError(f"--fail-over takes a percentage such as 5%, not {text!r}")
    return float(text.removesuffix("%"))


def _describe(comparison: Comparison) -> None:
    for side, profile in (("before", comparison.before), ("after", comparison.after)):
        note(f"{side}: {headline(profile)}")
        for text in profile.notes:
            note(f"{side}: note: {text}")
        if "collapsed stacks" in profile.origin.event_types and profile.unit != "samples":
            note(f"{side}: note: collapsed stacks have no event counts, so noise is underrated")
    if comparison.is_normalized:
        note(f"BEFORE is scaled by {comparison.scale:.4g} to AFTER's total, so shares are compared")


def _enforce(comparison: Comparison, limit: float) -> None:
    regressions, doubts = judge(comparison, limit)
    grew = f"grew by more than {limit:g} points"
    if regressions:
        for each in regressions[:MAX_NAMED_FUNCTIONS]:
            note(f"regression: {_growth(each)}")
        raise JfrtoolError(f"{counted(len(regressions), 'function')} {grew}, beyond noise")
    for each in doubts[:MAX_NAMED_FUNCTIONS]:
        note(f"may be noise: {_growth(each)}")
    if doubts:
        note(f"passed: no function surely {grew}; longer recordings would tell")
    else:
        note(f"passed: no function {grew}")


def _growth(change: Change) -> str:
    errors = f"{change.standard_errors:.1f} standard errors"
    return f"{change.name} grew by {change.points:.1f} points, {errors}"
