"""Stripped programs, their debug files and recordings, and what `addr2line` says of them."""

import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jfrtool as api
from jfrtool.formats.jfr.records import record_parts
from support.command import jfrtool
from support.requirements import ROOT, need_program
from support.sampling import new_path, record, run

PROGRAMS = ROOT / "tests/symbolize/programs"
C_SOURCES = "elsewhere.c", "work.c"


class Shipped(NamedTuple):
    """A stripped program that was recorded at `ran_at`, and then deleted."""

    recording: Path
    ran_at: Path
    unstripped: Path
    stripped: Path
    debug: Path

    @property
    def build_id(self):
        return re.search(r"Build ID: (\w+)", run("readelf", "-n", self.stripped).stdout)[1]


def objcopy(*args):
    run(need_program("objcopy"), *args)


def compile_program(compiler, *flags, sources=C_SOURCES):
    program = new_path("app")
    usual = ("-O",) if compiler == "rustc" else ("-O2", "-Wl,--build-id")
    run(need_program(compiler), "-g", *usual, *flags, *sources, "-o", program, cwd=PROGRAMS)
    return program


@cache
def ship(compiler="gcc", *flags, sources=C_SOURCES):
    unstripped = compile_program(compiler, *flags, sources=sources)
    debug, stripped, ran_at = new_path("app.dbg"), new_path("app"), new_path("app")
    objcopy("--only-keep-debug", unstripped, debug)
    objcopy("--strip-all", f"--add-gnu-debuglink={debug}", unstripped, stripped)
    shutil.copy(stripped, ran_at)
    recorded = record(ran_at, flags=("-i", "1ms"))
    ran_at.unlink()
    return Shipped(recorded.path, ran_at, unstripped, stripped, debug)


def symbolize(recording, *folders, **options):
    """The new recording's path, and what the command said."""
    output = new_path("named.jfr")
    flags = [each for folder in folders for each in ("--debug-dir", folder)]
    return output, jfrtool("symbolize", recording, "-o", output, *flags, **options).stderr


def frames_by_sample(path):
    """For each sample, the program's frames as (name, file, line, is inlined, address)."""
    recording = api.open(path, strict=True)

    def method_key(record):
        declared, values = record_parts(record)
        return values[declared.position("method")]

    functions = {method_key(each): each for each in recording.events("jfrtool.Function")}

    def described(frame):
        function = functions[method_key(frame)]
        place = frame.method.name, function.sourceFile, frame.lineNumber, frame.type == "Inlined"
        return *place, function.address + frame.bytecodeIndex

    return [
        [described(frame) for frame in sample.stackTrace.frames if frame.method.type.name == "app"]
        for sample in recording.events("jdk.ExecutionSample")
    ]


def addr2line(program, addresses, tool="addr2line"):
    """`{address: [(name, file, line, is inlined)]}`, innermost first."""
    text = run(need_program(tool), "-aife", program, *map(hex, addresses)).stdout
    answers = {}
    for address, body in re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)+)", text, re.MULTILINE):
        rows = re.findall(r"(.*)\n(.*):(\d+|\?).*\n", body)
        answers[int(address, 16)] = [
            (name, file, int(line.replace("?", "0")), at < len(rows))
            for at, (name, file, line) in enumerate(rows, 1)
        ]
    return answers


def assert_agrees(shipped, named, tool="addr2line"):
    """Every frame of every sample is what addr2line makes of the recorded address."""

    def comparable(name, file, line, is_inlined):
        return name, Path(file) if line else None, line, is_inlined

    before, after = frames_by_sample(shipped.recording), frames_by_sample(named)
    answers = addr2line(shipped.unstripped, {each[-1] for stack in before for each in stack}, tool)
    for old, new in zip(before, after, strict=True):
        # Stubs in the PLT have no symbol.
        expected = [
            comparable(name if each[0] == "??" or "@plt" in each[0] else each[0], *each[1:])
            for name, *_, address in old
            for each in answers[address]
        ]
        assert [comparable(*each[:-1]) for each in new] == expected
        assert [each[-1] for each in new if not each[3]] == [each[-1] for each in old]
    assert any(is_inlined for stack in after for *_, is_inlined, _ in stack)
