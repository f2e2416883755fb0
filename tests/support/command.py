"""Runs the installed `jfrtool`, as a user would."""

import json
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

JFRTOOL = Path(sysconfig.get_path("scripts")) / "jfrtool"


def jfrtool(*args, status=0, **options):
    """Run it and check its exit status; None accepts any."""
    options = {"encoding": "utf-8", "timeout": 300} | options
    done = subprocess.run([JFRTOOL, *map(str, args)], capture_output=True, **options)
    assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
    return done


def parse_collapsed(text):
    stacks = Counter()
    for line in filter(None, text.split("\n")):
        stack, count = line.rsplit(" ", 1)
        stacks[stack] += int(count)
    return stacks


def collapsed(*args):
    """`{"root;leaf": weight}` for these inputs and flags."""
    return parse_collapsed(jfrtool("convert", "--collapsed", *args).stdout)


def info(*args):
    return json.loads(jfrtool("info", "--json", *args).stdout)


def error_of(*args, status=1, **options):
    """The message of a run that must fail with one line and no output."""
    done = jfrtool(*args, status=status, **options)
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr
