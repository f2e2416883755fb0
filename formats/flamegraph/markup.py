"""Text on its way into HTML or SVG."""

from jfrtool.formats.text import printable

# XML cannot hold the last two, even as references.
_ESCAPES = {
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
    ord('"'): "&quot;",
    0xFFFE: r"\ufffe",
    0xFFFF: r"\uffff",
}


def escaped(text: str) -> str:
    """Safe between tags, and between double quotes."""
    return printable(text).translate(_ESCAPES)
