"""What a JDK is too old for."""

import os
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.options import Options

# The sampler's words, in `native/runtimes/jvm/jvm.c`.
TOO_OLD = "alloc and live need JDK 11 or later, and this is JDK 8"
_JDK_8_LIBRARIES = "lib/amd64/server/libjvm.so", "jre/lib/amd64/server/libjvm.so"


def check_launcher(program: str, options: Options) -> None:
    """Refuses at once, where the sampler could tell only after the program has started."""
    launcher = Path(os.path.realpath(program))
    if (
        any(each.name in ("alloc", "live") for each in options.events)
        and launcher.name == "java"
        and any(os.access(launcher.parent.parent / each, os.F_OK) for each in _JDK_8_LIBRARIES)
        # Every release since has this, whatever links a packager has added.
        and not os.access(launcher.parent.parent / "lib/modules", os.F_OK)
    ):
        raise JfrtoolError(f"cannot record {program}: {TOO_OLD}")
