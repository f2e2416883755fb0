"""Times `jfrtool convert` over many copies of a recording, on one core and on all. Linux only.

    python benchmarks/fleet.py RECORDING [--files 10,100,1000] [--rounds N]

Memory is the peak of the largest process. The table gives medians.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

JFRTOOL = Path(sysconfig.get_path("scripts")) / "jfrtool"


def run(pods: Path, cores: set[int]) -> tuple[float, float, float]:
    """Seconds, seconds of CPU time, and megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        [JFRTOOL, "convert", pods, "--flame", "-o", os.devnull],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"converting {pods} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu_s, usage.ru_maxrss * 1024 / 1e6


def row(recording: Path, files: int, rounds: int) -> str:
    every_core = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder:
        first = Path(shutil.copy(recording, Path(folder) / "0.jfr"))
        for number in range(1, files):
            first.with_stem(str(number)).hardlink_to(first)
        choices = {min(every_core)}, every_core
        runs = [[run(first.parent, cores) for cores in choices] for _ in range(rounds)]
    medians = (map(statistics.median, zip(*side, strict=True)) for side in zip(*runs, strict=True))
    cells = (f"{s:.1f} s ({cpu_s:.1f} s of CPU), {mb:.0f} MB" for s, cpu_s, mb in medians)
    return f"| {files:,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--files", default="10,100,1000")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"| Files | One core | {len(os.sched_getaffinity(0))} cores |\n|---|---|---|")
    for files in map(int, options.files.split(",")):
        print(row(options.recording, files, options.rounds), flush=True)


if __name__ == "__main__":
    main()
