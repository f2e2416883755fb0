"""What the alloc and lock engines add to a call, beside async-profiler.

Run: PYTHONPATH=tests python benchmarks/sampler_hooks.py [RUNS]
"""

import os
import sys
from pathlib import Path
from statistics import median

from peer import peer_library

from jfrtool.recorder.library import find_library
from support.sampling import build, new_path, run

LOAD = build(Path(__file__).absolute().with_name("sampler_hooks.c"))


def environments():
    path = new_path("rec.jfr")
    ours = f"event=alloc,event=lock,file={path}"
    theirs = f"start,quiet,nativemem=512k,nativelock=10us,cstack=dwarf,file={path}.peer.jfr"
    return {
        "unprofiled": {},
        "jfrtool": {"LD_PRELOAD": str(find_library()), "JFRTOOL_OPTIONS": ours},
        "async-profiler": {"LD_PRELOAD": peer_library(), "ASPROF_COMMAND": theirs},
    }


def main(runs):
    print(f"load average {os.getloadavg()[0]:.1f}; ns, the median of {runs} interleaved runs")
    timings = {}
    for _ in range(runs):
        for name, added in environments().items():
            for line in run(LOAD, env=os.environ | added, timeout=600).stdout.splitlines():
                label, _, ns = line.rpartition(": ")
                timings.setdefault(label, {}).setdefault(name, []).append(float(ns))
    for label, by_name in timings.items():
        figures = (f"{name} {median(values):,.1f}" for name, values in by_name.items())
        print(f"{label}: {', '.join(figures)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 9)
