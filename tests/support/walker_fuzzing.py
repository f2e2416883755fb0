"""The stack walker under libFuzzer, AddressSanitizer and UndefinedBehaviorSanitizer."""

import struct
import subprocess

from support.requirements import ROOT, need_program

TARGET = ROOT / "tests/fuzzing/walker_target.c"
SEED = ROOT / "tests/fuzzing/walker_seed.c"
KINDS_OF_TABLE = {
    "searchable": ["-Wl,--eh-frame-hdr"],
    "static": ["-Wl,--no-eh-frame-hdr"],
    "debug-frame": ["-g1", "-fno-asynchronous-unwind-tables"],
    "go": ["-s", "-fno-asynchronous-unwind-tables", "-DGO_TABLE"],
}
PERF_MAP = b"401000 40 JS:*run /a/b.js:1:2\n401020 2000 Builtin:Add\n401100 8 JS:~ node:fs:3:4\n"
# Two entries, of which the second points at the instructions that follow.
EXIDX = struct.pack("<6I", 0, 0x80A8B0B0, 0, 4, 0x8101B108, 0x8400B0B0)


def _write_seeds(corpus):
    small = "-O2", "-static", "-nostdlib", "-Wl,-z,noseparate-code,--build-id"
    for name, flags in KINDS_OF_TABLE.items():
        command = [need_program("gcc"), *small, *flags, SEED, "-o", corpus / name]
        subprocess.run(command, check=True)
    (corpus / "perf-map").write_bytes(PERF_MAP)
    (corpus / "exidx").write_bytes(EXIDX)


def fuzz_walker(folder, *flags):
    """Findings are saved in the folder, beside the corpus that grows there."""
    corpus, program, native = folder / "walker-corpus", folder / "walker", ROOT / "native"
    corpus.mkdir(exist_ok=True)
    _write_seeds(corpus)
    others = "sampler/pages.c", "writer/bytes.c", "writer/perf_map.c"
    sources = [TARGET, *sorted(native.glob("unwind/*.c")), *(native / each for each in others)]
    checks = "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"
    # Only GCC defines the macro by which the sampler's own allocator gets red zones.
    options = "-O1", "-g", *checks, "-D__SANITIZE_ADDRESS__", f"-I{native}"
    subprocess.run([need_program("clang"), *options, *sources, "-o", program], check=True)
    command = [program, corpus, "-timeout=60", "-len_control=0", "-max_len=16384", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
