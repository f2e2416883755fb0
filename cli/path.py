"""`jfrtool path`."""

import os
from typing import Annotated

import typer

from jfrtool.cli.terminal import standard_output


def path(
    include: Annotated[
        bool, typer.Option("--include", help="Print the folder that holds jfrtool.h instead.")
    ] = False,
) -> None:
    """Print where the sampler library is, for LD_PRELOAD, -agentpath: or the linker."""
    from jfrtool.recorder.library import find_header, find_library, nameable

    found = find_header().parent if include else nameable(find_library())
    with standard_output() as out:
        out.write(os.fsencode(found) + b"\n")
