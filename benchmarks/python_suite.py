"""Runs Jinja's test suite with and without every engine, and compares the result of each test.

Run: PYTHONPATH=tests python benchmarks/python_suite.py [VERSION...]
"""

import sys
from collections import Counter

from support.pythons import VERSIONS, outcomes_plain_and_recorded, python
from support.sampling import new_path, run

PROJECT = "jinja2==3.1.6"


def download():
    folder = new_path("source").parent
    pip = sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=jinja2"
    run(*pip, PROJECT, cwd=folder)
    run("tar", "xf", next(folder.glob("*.tar.gz")), "--strip-components=1", cwd=folder)
    return folder


def compare(version, source):
    venv = new_path("venv")
    run(python(version), "-m", "venv", venv)
    run(venv / "bin/pip", "install", PROJECT, "pytest", "trio")
    plain, profiled, recorded = outcomes_plain_and_recorded(venv / "bin/python", source)
    differing = sorted(plain.items() ^ profiled.items())
    print(
        f"{version:5}: {dict(Counter(plain.values()))}; {recorded.samples:,} samples; "
        f"{differing or 'the same when recorded'}"
    )
    return not differing


if __name__ == "__main__":
    source = download()
    results = [compare(version, source) for version in sys.argv[1:] or VERSIONS]
    sys.exit(not all(results))
