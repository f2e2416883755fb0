"""Fuzzes under sanitizers: `python benchmarks/fuzz.py decoder|whole FOLDER [libFuzzer flags]`.

The corpus grows in FOLDER, and a failing input is saved there.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fuzzing import fuzz, sanitized_environment


def main() -> None:
    target, folder, flags = sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3:]
    folder.mkdir(exist_ok=True)
    done = fuzz(target, folder, sanitized_environment(folder), "-max_total_time=600", *flags)
    print(done.stdout[-3000:], done.stderr[-5000:], sep="\n")
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
