"""Joins the page's HTML, style sheets, scripts and data into one file."""

import json
import re
from pathlib import Path
from typing import Any

from jfrtool.formats.flamegraph.markup import escaped
from jfrtool.formats.flamegraph.planes import Plane

_FOLDER = Path(__file__).parent
_STYLE_SHEETS = ("page.css", "views.css", "popovers.css", "narrow.css")
_ENTRY_SCRIPT = "main.js"


def assemble(title: str, summary: str, data: dict[str, Any]) -> bytes:
    planes: list[Plane] = []

    def refer_to(plane: Plane) -> dict[str, int]:
        """Planes stand apart, as megabytes are slow to pass through JSON."""
        planes.append(plane)
        return {"word": len(planes) - 1}

    texts = {
        "title": escaped(title),
        "summary": escaped(summary),
        "style": "".join(map(_read, _STYLE_SHEETS)),
        "script": "".join(_with_imports(_ENTRY_SCRIPT, set())),
        # Only `<` can end a script element, or start a comment in it.
        "data": json.dumps(data, separators=(",", ":"), default=refer_to).replace("<", r"\u003c"),
    }
    parts = {name.encode(): text.encode() for name, text in texts.items()}
    parts[b"planes"] = b" ".join([plane.base64() for plane in planes])
    return re.sub(rb"/\*\{(\w+)\}\*/", lambda slot: parts[slot[1]], _read("page.html").encode())


def _with_imports(name: str, seen: set[str]) -> list[str]:
    """A module after those that it imports. They share one scope, so their names must differ."""
    if name in seen:
        return []
    seen.add(name)
    *heads, body = re.split(r'\nimport \{[^}]*\} from "\./([\w.]+)";', _read(name))
    imported = [text for each in heads[1::2] for text in _with_imports(each, seen)]
    return [*imported, *heads[::2], body.replace("\nexport ", "\n")]


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")
