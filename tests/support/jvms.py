"""The JDKs that the sampler is tested on, and the programs that they run."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from support.peers import TOOLS, jdk_tool
from support.requirements import ROOT, need, need_shared
from support.sampling import PROGRAMS, build, new_path, run

VERSIONS = (8, 11, 17, 21, 25)
SOURCES = PROGRAMS / "java"
JAVA_FRAME_TYPES = {"Interpreted", "JIT compiled", "C1 compiled", "Inlined"}


def home(version):
    prefix = TOOLS / f"jdk{version}"
    found = [each for each in (prefix / "lib/jvm", prefix) if (each / "include/jni.h").exists()]
    return found[0] if found else jdk_tool(version, "java").parents[1]


def libjvm(version):
    paths = (home(version) / each / "server/libjvm.so" for each in ("lib", "jre/lib/amd64"))
    return need(next(filter(Path.exists, paths), None), f"JDK {version}")


def header_flags(version):
    return f"-I{home(version)}/include", f"-I{home(version)}/include/linux"


@cache
def classes():
    folder = new_path("classes")
    folder.mkdir()
    sources = *SOURCES.glob("*.java"), *(ROOT / "examples/java").rglob("*.java")
    run(home(8) / "bin/javac", "-d", folder, *sources, need_shared("bench/Compile.java"))
    return folder


def java(version, *args):
    return home(version) / "bin/java", "-cp", classes(), *args


def compiling(version, rounds, *flags):
    """javac, compiling some of these programs again and again."""
    temporary = f"-Djava.io.tmpdir={new_path('tmp').parent}"
    sources = (SOURCES / f"{name}.java" for name in ("Work", "Known", "Churn", "CallSites"))
    return java(version, temporary, *flags, "Compile", rounds, "-nowarn", *sources)


def native(source, *flags):
    return build(f"java/{source}", *header_flags(17), *flags)


def figures(text):
    return {name: int(value) for name, value in re.findall(r"^(\w+)=(\d+)$", text, re.MULTILINE)}


@contextmanager
def started(*command, **options):
    """A program that says `ready`, and ends well when its input does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
            if process.poll() is None:
                process.stdin.close()
                assert process.wait(120) == 0
        finally:
            process.kill()


class Frame(NamedTuple):
    owner: str
    name: str
    descriptor: str
    index: int
    line: int
    type: str


def stacks_of(recording, thread):
    """`{(is truncated, frames from the leaf on): samples}`."""
    return Counter(
        (event.stackTrace.truncated, tuple(map(_frame, event.stackTrace.frames)))
        for event in recording.events("jdk.ExecutionSample")
        if event.sampledThread.javaName == thread
    )


def _frame(frame):
    method = frame.method
    names = method.type.name or "", method.name, method.descriptor
    return Frame(*names, frame.bytecodeIndex, frame.lineNumber, frame.type)


class Audit(NamedTuple):
    samples: int
    calls: int  # that were checked
    impossible: Counter  # samples, by the first call in them that the bytecode does not make
    wrong_lines: set


def audit(version, stacks):
    """Checks each call from one Java frame to the next against the caller's class file."""
    java_frames = [*{f for _, stack in stacks for f in stack if f.type in JAVA_FRAME_TYPES}]
    questions = "".join(f"{f.owner} {f.name} {f.descriptor} {f.index}\n" for f in java_frames)
    answers = run(*java(version, "CallSites"), input=questions).stdout.splitlines()
    facts = dict(zip(java_frames, map(str.split, answers), strict=True))
    calls, impossible = 0, Counter()
    for (_, stack), samples in stacks.items():
        checked = [
            (caller, callee)
            for callee, caller in pairwise(stack)
            if callee in facts and caller in facts and _is_plain_call(callee, facts[caller][1])
        ]
        calls += samples * len(checked)
        wrong = next((call for call in checked if facts[call[0]][1] != call[1].name), None)
        if wrong:
            impossible[wrong] += samples
    wrong_lines = {f for f, (line, name) in facts.items() if name != "?" and int(line) != f.line}
    return Audit(stacks.total(), calls, impossible, wrong_lines)


def _is_plain_call(callee, invoked):
    """The JVM links method handles to code of its own making."""
    is_linked = callee.owner.startswith("java/lang/invoke/") and callee.name != invoked
    return invoked not in ("?", "*") and not invoked.startswith("linkTo") and not is_linked
