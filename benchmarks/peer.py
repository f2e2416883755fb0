"""async-profiler, from the jar that `.ci/install` fetches."""

import os
from functools import cache
from zipfile import ZipFile

from support.peers import TOOLS
from support.sampling import new_path


@cache
def peer_library():
    with ZipFile(next(TOOLS.glob("async-profiler-*.jar"))) as jar:
        return jar.extract("linux-x64/libasyncProfiler.so", new_path("peer"))


def peer_preloaded(path, hz):
    """An environment in which it samples native stacks."""
    options = f"start,event=cpu,interval={10**9 // hz},cstack=dwarf,jfr,file={path}"
    return os.environ | {"LD_PRELOAD": peer_library(), "ASPROF_COMMAND": options}
