"""What the commands say to the person running them."""

import sys

from jfrtool.formats.text import printable


def note(text: str) -> None:
    """One line on stderr. Control characters, which a recording can smuggle in, are shown."""
    print(printable(text), file=sys.stderr)
