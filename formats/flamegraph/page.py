"""The flame graph: one HTML file that works offline."""

from collections.abc import Sequence
from typing import BinaryIO

from jfrtool.formats.calltree import View
from jfrtool.formats.flamegraph import captions, payload
from jfrtool.formats.flamegraph.document import assemble
from jfrtool.formats.profile import Profile


def write(profile: Profile, view: View, out: BinaryIO, others: Sequence[Profile] = ()) -> None:
    """The page opens at `profile`, and can switch to the others."""
    out.write(_page([profile, *others], view))


def notebook_frame(profile: Profile) -> str:
    """The page in a frame, whose script cannot reach the notebook around it."""
    source = _page([profile], View(inverted=True)).decode()
    source = source.replace("&", "&amp;").replace('"', "&quot;")
    return (
        '<iframe title="Flame graph" sandbox="allow-scripts" '
        f'style="width:100%;height:640px;border:0" srcdoc="{source}"></iframe>'
    )


def _page(profiles: Sequence[Profile], view: View) -> bytes:
    first = profiles[0]
    summary = "; ".join(map(captions.amount, profiles))
    return assemble(captions.title(first, view), summary, payload.describe(profiles, view))
