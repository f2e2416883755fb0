"""Unwind tables are read as another implementation reads them, and broken ones do no harm."""

import re
from pathlib import Path

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from support.cpus import AARCH64, X86_64, build_for, walker_flags
from support.requirements import need
from support.sampling import run
from support.walker_fuzzing import fuzz_walker

REGISTERS = {X86_64: range(17), AARCH64: range(33)}
FOLDERS = {X86_64: Path("/usr/lib/x86_64-linux-gnu"), AARCH64: Path("/usr/aarch64-linux-gnu/lib")}
ARGS_SIZE = 0x2E


def operand_text(operand):
    if isinstance(operand, list):
        return bytes(operand).hex()
    return "" if operand is None else str(operand)


def row_text(cpu, row):
    cfa = row["cfa"]
    saved = [(number, row[number]) for number in REGISTERS[cpu] if number in row]
    return " ".join(
        [
            operand_text(cfa.expr) if cfa.expr else f"r{cfa.reg}{cfa.offset:+}",
            *(f"r{n}={r.type}:{operand_text(r.arg)}" for n, r in saved if r.type != "SAME_VALUE"),
        ]
    )


def rules_by_pyelftools(cpu, library):
    """At the first and the last byte of every row of every function."""
    with library.open("rb") as file:
        entries = ELFFile(file).get_dwarf_info(follow_links=False).EH_CFI_entries()
        for entry in entries:
            if not isinstance(entry, FDE):
                continue
            # pyelftools cannot run this instruction, which changes no rule.
            entry.instructions = [each for each in entry.instructions if each.opcode != ARGS_SIZE]
            start, rows = entry["initial_location"], entry.get_decoded().table
            ends = [*(row["pc"] for row in rows[1:]), start + entry["address_range"]]
            for row, end in zip(rows, ends, strict=True):
                for address in (row["pc"], end - 1) if row["pc"] < end else ():
                    yield address, f"{start:x} {row_text(cpu, row)}"


@pytest.mark.parametrize(
    ("cpu", "name"),
    [
        (X86_64, "libc.so.6"),
        (X86_64, "libstdc++.so.6"),
        (X86_64, "libpython3.*.so.1.0"),
        (AARCH64, "libc.so.6"),
        (AARCH64, "libstdc++.so.6"),
    ],
    ids=str,
)
def test_every_rule_agrees_with_pyelftools(cpu, name):
    library = need(min(FOLDERS[cpu].glob(name), default=None), name)
    expected = dict(rules_by_pyelftools(cpu, library))
    program = *cpu.launcher(), build_for(cpu, "prints_rules.c", *walker_flags(cpu))
    assert len(expected) > 20_000
    # A rule is remembered for its whole row, so each end of a row is crossed from within.
    for addresses in ([*expected], [*reversed(expected)]):
        text = "\n".join(f"{address:x}" for address in addresses)
        *lines, compact = run(*program, "rules_of", library, input=text).stdout.splitlines()
        found = dict(zip(addresses, lines, strict=True))
        wrong = [(hex(at), found[at], rule) for at, rule in expected.items() if found[at] != rule]
        assert wrong == []
        assert int(compact) > 0.95 * len(expected)


def test_corrupt_and_truncated_files_give_short_stacks(tmp_path):
    done = fuzz_walker(tmp_path, "-runs=20000", "-seed=1")
    assert done.returncode == 0, done.stderr[-5000:]
    # The inputs got as far as each kind of table, and failed in each way.
    counts = {name: int(count) for name, count in re.findall(r"(.+): (\d+)", done.stdout)}
    assert len(counts) == 10
    assert all(counts.values()), counts
