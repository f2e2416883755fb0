"""Times whole `jfrtool convert` commands side by side with `jfrconv` and the JDK's `jfr`.

    python benchmarks/convert.py FOLDER [--rounds N] [--only TEXT]

The recordings are made in FOLDER unless they are there. Each round runs every command once, ours
and the peer's in turn, and the table gives medians. It needs what `.ci/install` installs.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.command import JFRTOOL  # noqa: E402
from support.peers import TOOLS, jdk_tool  # noqa: E402


class Case(NamedTuple):
    name: str
    ours: str
    peer: str
    most_time: float  # as a share of the peer's
    most_memory: float | None = None


_EVENTS_FLAME = "jfrtool convert events.jfr --alloc --flame -o output.html"
_HOT_METHODS = "jfr view hot-methods chunks.jfr"
CASES = (
    Case(
        "events.jfr to flame",
        _EVENTS_FLAME,
        "jfrconv --alloc --total -o html events.jfr output.html",
        1 / 3,
        1 / 2,
    ),
    Case(
        "events.jfr to collapsed",
        "jfrtool convert events.jfr --alloc --collapsed -o output.collapsed",
        "jfrconv --alloc --total -o collapsed events.jfr output.collapsed",
        1 / 3,
        1 / 2,
    ),
    Case("chunks.jfr to flat", "jfrtool convert chunks.jfr --flat", _HOT_METHODS, 1 / 3, 1 / 2),
    Case(
        "chunks.jfr to flame",
        "jfrtool convert chunks.jfr --flame -o output.html",
        _HOT_METHODS,
        1 / 3,
        1 / 2,
    ),
    Case(
        "one.jfr to flame",
        "jfrtool convert one.jfr --flame -o output.html",
        "jfrconv -o html one.jfr output.html",
        1,
    ),
    Case(
        "events.jfr to JFR, time filter",
        "jfrtool convert events.jfr --jfr --from 5s -o output.jfr",
        "jfr scrub events.jfr output.jfr",
        1,
    ),
    Case("ten times events.jfr", _EVENTS_FLAME.replace("events", "ten"), _EVENTS_FLAME, 11, 1.5),
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def make_recordings(folder: Path) -> None:
    if not (folder / "chunks.jfr").exists():
        subprocess.run([ROOT.parent / "shared/bench/make-recordings", folder], check=True)
    if not (folder / "ten.jfr").exists():
        with (folder / "ten.jfr").open("wb") as ten:
            for _ in range(10):
                with (folder / "events.jfr").open("rb") as events:
                    shutil.copyfileobj(events, ten)


def start(command: str, folder: Path) -> subprocess.Popen[bytes]:
    programs = {
        "jfrtool": [JFRTOOL],
        "jfrconv": [jdk_tool(25, "java"), "-jar", next(TOOLS.glob("jfr-converter-*.jar"))],
        "jfr": [jdk_tool(25, "jfr")],
    }
    name, *arguments = command.split()
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*programs[name], *arguments], cwd=folder, stdout=quiet, stderr=quiet)


def seconds(command: str, folder: Path) -> float:
    for earlier in folder.glob("output.*"):
        earlier.unlink()
    process = start(command, folder)
    began = time.perf_counter()
    if process.wait():
        sys.exit(f"failed: {command}")
    return time.perf_counter() - began


def megabytes(command: str, folder: Path) -> float:
    """The peak resident sizes of the process and its children, added up."""
    process = start(command, folder)
    peaks_kib = {}
    while process.poll() is None:
        with suppress(OSError, IndexError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in (process.pid, *children):
                status = Path(f"/proc/{pid}/status").read_text()
                peaks_kib[pid] = int(status.split("VmHWM:")[1].split()[0])
        time.sleep(0.002)
    return sum(peaks_kib.values()) * 1024 / 1e6


def row(case: Case, folder: Path, rounds: int) -> str:
    commands = case.ours, case.peer
    # Memory is watched in runs of its own, which also fill the page cache.
    memory = [[megabytes(each, folder) for each in commands] for _ in range(3)]
    times = [[seconds(each, folder) for each in commands] for _ in range(rounds)]
    ours, peer = (
        Cost(*(statistics.median(run[side] for run in runs) for runs in (times, memory)))
        for side in (0, 1)
    )
    cells = [case.name, f"`{' '.join(case.peer.split()[: 1 + case.peer.startswith('jfr ')])}`"]
    cells += [f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in (peer, ours)]
    for ratio, most in (
        (ours.seconds / peer.seconds, case.most_time),
        (ours.megabytes / peer.megabytes, case.most_memory),
    ):
        target = "" if most is None else f" ({'within' if ratio <= most else 'OVER'} {most:.2g})"
        cells.append(f"{ratio:.2f}{target}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="the cases whose name holds this")
    options = parser.parse_args()
    make_recordings(options.folder)
    print("| Job | Peer | Peer's cost | jfrtool's | Time ratio | Memory ratio |")
    print("|---|---|---|---|---|---|")
    for case in CASES:
        if options.only in case.name:
            print(row(case, options.folder, options.rounds), flush=True)


if __name__ == "__main__":
    main()
