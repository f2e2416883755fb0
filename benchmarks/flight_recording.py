"""Flight recording's bounds on disk and memory, and its files after kills.

Run with PYTHONPATH=tests. The arguments are the seconds to serve for, and the number of kills.
"""

import random
import sys
import time
from contextlib import suppress
from pathlib import Path

from support import peers
from support.sampling import Recorded, new_path, preloaded
from support.serving import serving, under_record

LIMIT = 2_000_000
SMALL_LIMIT = 200_000


def size_on_disk(folder):
    size = 0
    for file in folder.rglob("*.*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size * file.is_file()
    return size


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20


def serve(seconds):
    path, readings = new_path("rec.jfr"), []
    with under_record(path, "-e", "cpu=1ms", "--max-size", LIMIT) as server:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            server.do("wander", 30)
            server.do("wander", 10, by="child")
            readings.append((size_on_disk(path.parent), resident_mib(server.pid)))
        server.end()
    sizes, memory = zip(*readings, strict=True)
    quarters = [max(memory[: len(memory) * part // 4]) for part in (1, 2, 3, 4)]
    print(f"{len(readings):,} children in {seconds} s, with --max-size {LIMIT:,}")
    print(f"on disk: at most {max(sizes) / LIMIT:.0%} of that, at the end {sizes[-1] / LIMIT:.0%}")
    print(f"resident, by the end of each quarter: {', '.join(f'{n:.1f}' for n in quarters)} MiB")


def kill(count):
    instants, agreeing = random.Random(1), 0
    for _ in range(count):
        path = new_path("rec.jfr")
        with serving(env=preloaded(path, 1, f"max-age=1s,max-size={SMALL_LIMIT},")) as server:
            server.process.stdin.write("self wander 60000\n")
            server.process.stdin.flush()
            time.sleep(instants.uniform(1.5, 2.5))
            server.process.kill()
        agreeing += 0 < Recorded(path).samples == peers.jfr_stacks(25, path).total()
    print(f"after {count} kills, {agreeing} files had the same samples in jfrtool and the JDK")


if __name__ == "__main__":
    seconds, kills = map(int, sys.argv[1:] or (120, 30))
    serve(seconds)
    kill(kills)
