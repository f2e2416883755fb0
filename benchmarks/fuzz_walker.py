"""Fuzzes the stack walker: `python benchmarks/fuzz_walker.py FOLDER [libFuzzer flags]`.

The corpus grows in FOLDER, and a failing input is saved there.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.walker_fuzzing import fuzz_walker


def main() -> None:
    folder, flags = Path(sys.argv[1]).absolute(), sys.argv[2:]
    folder.mkdir(exist_ok=True)
    done = fuzz_walker(folder, "-max_total_time=180", *flags)
    print(done.stdout, done.stderr[-5000:], sep="\n")
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
