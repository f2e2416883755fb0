"""The stack is right at every instruction, on each CPU and with each kind of unwind table."""

import os

import pytest

from support.cpus import AARCH64, ARM, I386, X86_64, build_for, walker_flags
from support.requirements import need_program
from support.sampling import PROGRAMS, new_path, run

LAZY = "-Wl,-z,lazy"
DEBUG_FRAME = "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
BUILDS = {
    "x86-64": (X86_64, LAZY),
    "x86-64-unoptimised": (X86_64, LAZY, "-O0", "-fcf-protection"),
    "x86-64-debug-frame": (X86_64, LAZY, *DEBUG_FRAME),
    "x86-64-static": (X86_64, "-static"),
    "x86-64-static-pie": (X86_64, "-static-pie"),
    "i386": (I386, LAZY),
    "i386-debug-frame": (I386, LAZY, *DEBUG_FRAME),
    "aarch64": (AARCH64, LAZY),
    "aarch64-signed": (AARCH64, LAZY, "-mbranch-protection=standard", "-fno-omit-frame-pointer"),
    "thumb": (ARM, LAZY, "-mthumb", "-funwind-tables"),
    "thumb-no-tables": (ARM, LAZY, "-mthumb"),
    "thumb-debug-frame": (ARM, LAZY, "-mthumb", "-g"),
    "arm": (ARM, LAZY, "-marm", "-funwind-tables"),
}


def stacks_at_each_step(cpu, program):
    """Root first. Each agrees with the calls and returns that the stepper saw."""
    socket = new_path("socket")
    stepper = build_for(cpu, "stepper.c", *walker_flags(cpu))
    command = [*cpu.launcher("-g", socket), program] if cpu.emulator else [program]
    launcher = cpu.launcher(GODEBUG="asyncpreemptoff=1")
    lines = run(*launcher, stepper, "steps", program, socket, *command).stdout.splitlines()
    wrong = [line for line in lines if not line.startswith("right ")]
    assert not wrong, f"{len(wrong)} of {len(lines)}:\n" + "\n".join(wrong[:20])
    return [line.removeprefix("right ") for line in lines]


@pytest.mark.parametrize("build", BUILDS)
def test_a_c_program(build):
    cpu, *flags = BUILDS[build]
    stacks = stacks_at_each_step(cpu, build_for(cpu, "stepped.c", *flags))
    assert len(stacks) > 400
    assert all(stack.startswith("_start;") and ";main" in stack for stack in stacks)
    ends = [
        "main;returns_early;returns_early;returns_early;returns_early",
        "main;is_realigned;triple",
        "on_signal;triple",
        "on_signal_with_details;triple",
        "compare;triple",
        *(["main;[plt]"] if LAZY in flags else []),
    ]
    assert [end for end in ends if not any(stack.endswith(end) for stack in stacks)] == []


@pytest.mark.parametrize(
    ("cpu", "architecture"), [(X86_64, "amd64"), (AARCH64, "arm64")], ids=["x86-64", "aarch64"]
)
def test_a_stripped_static_go_program(cpu, architecture):
    program = new_path("stepped")
    environment = os.environ | {"GOARCH": architecture, "CGO_ENABLED": "0"}
    command = need_program("go"), "build", "-ldflags=-s -w", "-o", program, PROGRAMS / "stepped.go"
    run(*command, env=environment, timeout=600)
    stacks = stacks_at_each_step(cpu, program)
    assert "runtime.goexit;runtime.main;main.main;main.marked;main.middle;main.leaf" in stacks
