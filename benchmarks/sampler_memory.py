"""The memory that sampling adds over a long run, at 1 kHz.

Run: PYTHONPATH=tests python benchmarks/sampler_memory.py [SECONDS]
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from support.sampling import build, new_path, preloaded, run

LOAD = build(Path(__file__).absolute().with_name("sampler_load.c"))
READINGS = 10
VARIETIES = {"64 stacks": 64, "every stack new": 2**30}


def mib(status, name):
    return int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024


def main(seconds):
    alone = mib(run(LOAD, "stay", 0.1, 64, env=os.environ).stdout, "VmHWM")
    loads = {
        label: subprocess.Popen(
            [LOAD, "stay", str(seconds + 1), str(variety)],
            env=preloaded(new_path("rec.jfr"), 1, "event=cpu,event=wall=10000000,"),
            stdout=subprocess.PIPE,
            text=True,
        )
        for label, variety in VARIETIES.items()
    }
    added = {label: [] for label in loads}
    for _ in range(READINGS):
        time.sleep(seconds / READINGS)
        for label, load in loads.items():
            added[label].append(mib(Path(f"/proc/{load.pid}/status").read_text(), "VmRSS") - alone)
    for label, load in loads.items():
        peak = mib(load.communicate()[0], "VmHWM") - alone
        print(f"{label}: MiB added {' '.join(f'{n:.1f}' for n in added[label])}; peak {peak:.1f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 600)
