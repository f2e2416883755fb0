"""Builds and runs C programs for each CPU: natively for x86, and under qemu-user for ARM."""

import tomllib
from dataclasses import dataclass
from functools import cache

from support.requirements import ROOT, need_program
from support.sampling import PROGRAMS, compile_each, new_path, run

STRICT = "-Wall", "-Wextra", "-Werror"


@dataclass(frozen=True)
class Cpu:
    name: str
    triplet: str
    emulator: str | None = None

    def __str__(self):
        return self.name

    @property
    def compiler(self):
        return need_program(f"{self.triplet}-gcc")

    @property
    def link_flags(self):
        """An i386 program runs on the cross compiler's libc, so none need be installed."""
        if self.name != "i386":
            return ()
        folder = f"/usr/{self.triplet}/lib"
        return (f"-Wl,--dynamic-linker={folder}/ld-linux.so.2,-rpath={folder},--disable-new-dtags",)

    def launcher(self, *flags, **variables):
        """What goes before a program to run it with these variables."""
        pairs = [f"{name}={value}" for name, value in variables.items()]
        if not self.emulator:
            return ["env", *pairs]
        # An emulator's -E splits at commas, and it would itself obey LD_PRELOAD.
        preloads = [("-E", each) for each in pairs if each.startswith("LD_")]
        others = [each for each in pairs if not each.startswith("LD_")]
        emulator = need_program(self.emulator), "-L", f"/usr/{self.triplet}", *flags
        return ["env", *others, *emulator, *sum(preloads, ())]


X86_64 = Cpu("x86-64", "x86_64-linux-gnu")
I386 = Cpu("i386", "i686-linux-gnu")
AARCH64 = Cpu("aarch64", "aarch64-linux-gnu", "qemu-aarch64")
ARM = Cpu("arm", "arm-linux-gnueabihf", "qemu-arm")


def _sampler_module():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    modules = project["tool"]["setuptools"]["ext-modules"]
    return next(each for each in modules if each["name"].endswith("libjfrsampler"))


@cache
def _objects(cpu, folders):
    module = _sampler_module()
    sources = [ROOT / each for each in module["sources"] if each.startswith(folders)]
    flags = "-O2", "-fPIC", f"-I{ROOT / 'native'}", *module["extra-compile-args"], *STRICT
    return compile_each(cpu.compiler, flags, sources)


_WALKER = "native/unwind/", "native/sampler/pages.c"


def walker_flags(cpu):
    """For a program that calls the walker."""
    return f"-I{ROOT / 'native'}", *_objects(cpu, _WALKER)


@cache
def sampler_for(cpu):
    """The library, built as the package builds it, and with no warning."""
    module, library = _sampler_module(), new_path("libjfrsampler.so")
    others = tuple(each for each in module["sources"] if not each.startswith(_WALKER))
    objects = *_objects(cpu, _WALKER), *_objects(cpu, others)
    run(cpu.compiler, "-shared", "-Wl,-z,defs", *objects, *module["extra-link-args"], "-o", library)
    return library


@cache
def build_for(cpu, source, *flags):
    program = new_path((PROGRAMS / source).stem)
    usual = "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread", *STRICT
    is_static = any(str(flag).startswith("-static") for flag in flags)
    linking = () if is_static else cpu.link_flags
    run(cpu.compiler, *usual, *linking, PROGRAMS / source, *flags, "-o", program)
    return program
