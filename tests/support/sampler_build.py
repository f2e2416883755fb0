"""The sampler, built from its sources under AddressSanitizer and UndefinedBehaviorSanitizer."""

from functools import cache

from support.requirements import ROOT, need_program
from support.sampling import build, compile_each, new_path, run

NATIVE = ROOT / "native"
SOURCES = [source for source in sorted(NATIVE.rglob("*.c")) if source.parent.name != "decoder"]
SANITIZED = "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", f"-I{NATIVE}"


@cache
def sanitized_objects():
    flags = "-std=c11", "-O1", "-fPIC", "-fno-plt", "-Wall", "-Wextra", "-Werror", *SANITIZED
    return compile_each(need_program("gcc"), flags, SOURCES)


@cache
def sanitized_library():
    """Unlike the real one it exports everything, for tests to call."""
    library = new_path("libsampler.so")
    flags = "-shared", "-pthread", "-Wl,-Bsymbolic", *SANITIZED
    run(need_program("gcc"), *flags, *sanitized_objects(), "-o", library)
    return library


def build_with_sampler(source, *flags):
    return build(source, *SANITIZED, *sanitized_objects(), *flags)
