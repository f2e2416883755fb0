"""The interpreters that tests record, and the programs of `tests/sampler/programs/python`."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from support.command import collapsed
from support.peers import TOOLS
from support.requirements import need
from support.sampling import PROGRAMS, build, new_path, record, run

SCRIPTS = PROGRAMS / "python"
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")
# Debian's own has no symbols, is not relocatable, and has many modules built in.
PYTHONS = (*VERSIONS, "stripped")


def python(version):
    path = TOOLS / f"python{version}/bin/python3"
    path = Path("/usr/bin/python3") if version == "stripped" else path
    need(path.exists(), f"Python {version}")
    return path


@cache
def environment(version):
    """In which the scripts find their package and their extension module."""
    question = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = run(python(version), "-I", "-c", question).stdout.strip()
    bridge = build("python/bridge.c", "-shared", "-fPIC", "-isystem", headers, name="bridge.so")
    return os.environ | {"PYTHONPATH": f"{SCRIPTS}:{bridge.parent}", "PYTHONDONTWRITEBYTECODE": "1"}


@cache
def record_script(version, script, *arguments, flags=("-i", "1ms")):
    command = python(version), SCRIPTS / script, *arguments
    return record(*command, flags=flags, env=environment(version))


def weight(stacks, pattern):
    """Of the stacks that have these frames, as `caller;callee`. `...` stands for any others."""
    frames = re.escape(f";{pattern};").replace(re.escape("...;"), "(?:.*;)?")
    return sum(n for stack, n in stacks.items() if re.search(frames, f";{stack};"))


def share_whole_and_merged(path):
    """In a merged stack, each run of the evaluator but the last is followed by a Python frame."""
    stacks = collapsed(path, "--interpreter-frames", "--annotate")
    good = 0
    for stack, count in stacks.items():
        _, *runs = re.split(r";_PyEval_EvalFrameDefault[^;]*", stack)
        is_merged = all(re.match(r";[^;]*_\[p\]", each) for each in runs[:-1] or runs)
        good += count * (is_merged and not stack.startswith("[truncated]"))
    return good / stacks.total()


def outcomes_plain_and_recorded(interpreter, *tests):
    """The outcome of each test, as pytest runs alone and under every engine; and the recording."""
    command = interpreter, "-m", "pytest", "-rA", "--tb=no", "-p", "no:cacheprovider", *tests
    plain = subprocess.run(command, capture_output=True, text=True, cwd=new_path("plain").parent)
    flags = "-e", "cpu=1ms,wall,alloc,lock"
    recorded = record(*command, flags=flags, status=plain.returncode)

    def outcomes(output):
        found = re.findall(
            r"^(PASSED|FAILED|ERROR|XFAIL|XPASS) (\S*::.*?)(?: - .*)?$", output, re.M
        )
        return {test: outcome for outcome, test in found}

    return outcomes(plain.stdout), outcomes(recorded.done.stdout), recorded


def judge_chains(stacks):
    """The paths through `chains.py` that were seen and can exist, and the stacks that cannot."""
    paths = set()
    for chain in "ab":
        frames = []
        for level in range(11):
            frames += [f"__main__.{chain}{level}", *["c_outer", "c_inner"] * (level % 4 == 3)]
        paths |= {tuple(frames[:length]) for length in range(len(frames) + 1)}
    python_paths = {tuple(name for name in path if "." in name) for path in paths}
    possible, impossible = set(), {}
    for stack, count in stacks.items():
        start, _, rest = stack.partition("__main__.<module>;__main__.alternate;")
        path = tuple(re.findall(r"__main__[^;]*|c_outer|c_inner", rest))
        if stack.startswith("[truncated]"):  # which says that native frames are missing
            path = tuple(name for name in path if "." in name)
            is_known = path in python_paths
        else:
            is_known = path in paths
        if is_known and not re.search(r"__main__\.[ab]\d", start):
            possible.add(path)
        else:
            impossible[stack] = count
    return possible, impossible
