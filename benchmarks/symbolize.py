"""Times `jfrtool symbolize` beside `addr2line -i` on the same addresses, and compares the answers.

    python benchmarks/symbolize.py RECORDING DEBUG_FILE [--rounds N]

The table gives medians. jfrtool's time includes the recording's other modules and writing the
output. llvm-addr2line takes part if it is installed.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from jfrtool.formats.jfr.native_frames import survey
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.recorder.symbols.elf import Elf
from jfrtool.recorder.symbols.lookup import Lookup

JFRTOOL = Path(sysconfig.get_path("scripts")) / "jfrtool"


def measure(command: list[str | Path], output: Path) -> tuple[float, float, float]:
    """Seconds, seconds of CPU time, and megabytes."""
    start = time.perf_counter()
    with (
        output.open("wb") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 977


def lines_by_address(text: str) -> dict[int, list[int]]:
    answers = re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)+)", text, re.MULTILINE)
    return {
        int(address, 16): [int(line or 0) for line in re.findall(r".*\n.*:(?:(\d+)|\?).*\n", body)]
        for address, body in answers
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("debug_file", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    debug_file, folder = options.debug_file, options.debug_file.parent
    with debug_file.open("rb") as stream:
        build_id = Elf(debug_file, stream).build_id
    wanted = survey(Recording([options.recording], Observer())).addresses
    module = next(each for each in wanted if each.build_id == build_id)
    addresses = sorted(wanted[module])
    print(f"{len(addresses):,} addresses in {debug_file.stat().st_size / 1e6:.0f} MB\n")

    commands = {
        "jfrtool": [JFRTOOL, "symbolize", options.recording, "--debug-dir", folder, "-o", "-"]
    }
    for tool in filter(shutil.which, ("addr2line", "llvm-addr2line")):
        commands[tool] = [tool, "-aife", debug_file, *map(hex, addresses)]
    with tempfile.TemporaryDirectory() as outputs:
        runs = [
            [measure(command, Path(outputs, tool)) for tool, command in commands.items()]
            for _ in range(options.rounds)
        ]
        theirs = {tool: Path(outputs, tool).read_text() for tool in list(commands)[1:]}

    places = Lookup([folder], Observer(), print).describe(module, addresses).places
    ours = {address: [frame.line for frame in place.frames] for address, place in places.items()}
    print("| Tool | Time | CPU time | Memory | Same lines as jfrtool |\n|---|---|---|---|---|")
    for tool, rounds in zip(commands, zip(*runs, strict=True), strict=True):
        seconds, cpu_s, megabytes = map(statistics.median, zip(*rounds, strict=True))
        answers = lines_by_address(theirs.get(tool, ""))
        same = sum(lines == ours.get(address, [0]) for address, lines in answers.items())
        agreement = f"{same:,} of {len(answers):,}" if answers else ""
        print(f"| {tool} | {seconds:.1f} s | {cpu_s:.1f} s | {megabytes:.0f} MB | {agreement} |")


if __name__ == "__main__":
    main()
