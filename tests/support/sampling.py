"""Builds the programs of `tests/sampler/programs`, records them, and looks at the result."""

import os
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import jfrtool as api
from jfrtool.recorder.library import find_library
from support.command import collapsed, jfrtool
from support.requirements import ROOT, need_program

PROGRAMS = ROOT / "tests/sampler/programs"
INTERVAL_MS = 4


@cache
def _build_folder():
    return TemporaryDirectory(prefix="jfrtool-programs-")


def new_path(name):
    """In a folder of its own, which lasts as long as the test run."""
    root = Path(_build_folder().name)
    folder = root / str(len(list(root.iterdir())))
    folder.mkdir()
    return folder / name


def run(*command, status=0, **options):
    options = {"timeout": 120, "capture_output": True, "text": True} | options
    done = subprocess.run(list(map(str, command)), **options)
    assert done.returncode == status, f"exit {done.returncode}: {done.stderr}"
    return done


@cache
def build(source, *flags, name=None):
    """Optimised and without frame pointers, unless the flags say otherwise."""
    source = PROGRAMS / source
    compiler = need_program("g++" if source.suffix == ".cpp" else "gcc")
    program = new_path(name or source.stem)
    usual = "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"
    run(compiler, *usual, "-Wall", "-Wextra", "-Werror", source, *flags, "-o", program)
    return program


def compile_each(compiler, flags, sources):
    """The object files, made on every core. Sources in different folders may share a name."""
    folder = new_path("objects").parent
    objects = [folder / f"{number}-{each.stem}.o" for number, each in enumerate(sources)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda c, o: run(compiler, *flags, "-c", c, "-o", o), sources, objects))
    return tuple(objects)


def plugin(name, *flags):
    return build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags, name=f"{name}.so")


class Recorded:
    def __init__(self, path, done=None):
        self.path = path
        self.done = done

    @cached_property
    def stacks(self):
        return collapsed(self.path)

    @cached_property
    def recording(self):
        return api.open(self.path, strict=True)

    @property
    def samples(self):
        return self.recording.event_counts.get("jdk.ExecutionSample", 0)

    def under(self, frames):
        """Samples whose stack has these frames, given as `caller;callee`."""
        return sum(n for stack, n in self.stacks.items() if f";{frames};" in f";{stack};")

    def ms_under(self, frames):
        return self.under(frames) * INTERVAL_MS

    def tally(self, event):
        counts = Counter()
        for each in self.recording.events(event):
            counts[each.cause] += each.count
        return counts

    @property
    def lost(self):
        return self.tally("jfrtool.LostSamples")

    @property
    def failed_walks(self):
        return self.tally("jfrtool.FailedWalks")

    @property
    def warnings(self):
        return [each.message for each in self.recording.events("jfrtool.Warning")]


def record(*command, flags=(), **options):
    path = new_path("rec.jfr")
    options = {"cwd": path.parent, "timeout": 120} | options
    done = jfrtool(
        "record", "-o", path, "-i", f"{INTERVAL_MS}ms", *flags, "--", *command, **options
    )
    assert not Path(f"{path}.parts").exists()
    return Recorded(path, done)


def preloaded(path, interval_ms=INTERVAL_MS, more=""):
    """An environment that records without the `record` command."""
    options = f"interval={interval_ms * 10**6},{more}file={path}"
    return os.environ | {"LD_PRELOAD": str(find_library()), "JFRTOOL_OPTIONS": options}


def assert_sampled(recorded, frames, ms):
    """On a busy machine a late signal can move some samples to the code that runs next."""
    assert 0.6 * ms <= recorded.ms_under(frames) <= 1.4 * ms, (recorded.stacks, recorded.lost)


def assert_unharmed(*command, **options):
    """A scenario checks itself. The plain run shows that its checks hold without the sampler."""
    plain = run(*command, cwd=new_path("plain").parent, **options)
    recorded = record(*command, **options)
    assert recorded.done.stdout == plain.stdout
    return recorded
