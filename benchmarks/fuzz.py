"""Fuzzes reading, converting and rewriting under sanitizers: `python benchmarks/fuzz.py FOLDER`.

The corpus grows in FOLDER, and a failing input is saved there. Other arguments go to libFuzzer.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fuzzing import fuzz, sanitized_environment


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir(exist_ok=True)
    done = fuzz(folder, sanitized_environment(folder), "-max_total_time=600", *sys.argv[2:])
    print(done.stdout[-3000:], done.stderr[-5000:], sep="\n")
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
