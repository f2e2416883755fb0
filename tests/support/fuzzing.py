"""The decoder under AddressSanitizer and UndefinedBehaviorSanitizer, and the fuzzer for it."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import STRING, Field
from support.legacy_recordings import OldChunk
from support.recordings import STACK, THREAD, ChunkBuilder, span
from support.requirements import ROOT, need_program


def sanitized_environment(folder):
    """In it, `import jfrtool` finds a copy of the package with the sanitized decoder."""
    atheris = pytest.importorskip("atheris")
    package = folder / "jfrtool"
    skipped = shutil.ignore_patterns("_decoder*.so", "__pycache__")
    shutil.copytree(Path(jfrtool.__file__).parent, package, ignore=skipped, dirs_exist_ok=True)
    flags = [
        *("-std=c11", "-O1", "-g", "-fPIC", "-shared", "-fno-sanitize-recover=all"),
        *("-fsanitize=address,undefined,fuzzer-no-link", f"-I{ROOT / 'native'}"),
        f"-I{sysconfig.get_path('include')}",
    ]
    sources = sorted(ROOT.glob("native/decoder/*.c"))
    output = package / "formats/_decoder.abi3.so"
    subprocess.run([need_program("clang"), *flags, *sources, "-o", output], check=True)
    return os.environ | {
        "PYTHONPATH": str(folder),
        "PYTHONMALLOC": "malloc",
        "PYTHONHASHSEED": "0",
        "LD_PRELOAD": str(Path(atheris.path()) / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter frees little at exit
        "TMPDIR": str(folder),
    }


def seeds():
    """Small files that between them have every kind of value, profile and format."""
    jvm = ChunkBuilder(ticks_per_second=2_400_000_000).sample(
        "a.A.run;" * 9 + "a.A$$Lambda$1/2.get"
    )
    jvm.sample(jvm.stack("a.A.run;" * 8 + "_ZN1a1bEv", truncated=True), at_s=1, thread="other")
    jvm.event("jdk.ObjectAllocationSample", stackTrace="a.A.run", objectClass="[I", weight=9)
    jvm.event("jdk.JavaErrorThrow", thrownClass="a/E").event(
        "jdk.JavaExceptionThrow", thrownClass="a/E"
    )
    jvm.event("jdk.JVMInformation", pid=1).event("jdk.GCPhasePause", duration=5)
    kinds = [Field(kind, kind, array=True) for kind in ("byte", "char", "double", STRING)]
    method = jdk.reference("method", jdk.METHOD)
    jvm.declare(jdk.event("jdk.MethodTrace", "Trace", span(), THREAD, STACK, method, *kinds))
    jvm.pools[STRING][1] = schema.Utf16("pooled")
    values = {"byte": [1], "char": ["c"], STRING: [schema.PooledString(1), schema.Latin1("é")]}
    jvm.event("jdk.MethodTrace", duration=7, method=1, double=[0.5], **values)

    profiler = ChunkBuilder(from_jvm=False).sample("main;work").setting("interval", "0")
    profiler.event("profiler.WallClockSample", state="STATE_SLEEPING", samples=3)
    profiler.event("profiler.Malloc", address=1, size=8).event("profiler.Free", address=2)
    profiler.event("datadog.ObjectSample", size=8, weight=1.5)

    old = OldChunk().sample(1).checkpoint(2).monitor(3, 4).checkpoint(5, "other")
    return [bytes(jvm), bytes(profiler), bytes(profiler) * 2, bytes(old), b"a;b_[j] 1\nc 2.5\n"]


def fuzz(target, folder, environment, *flags):
    """Findings are saved in the folder, beside the corpus that grows there."""
    corpus = folder / f"{target}-corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    script = ROOT / f"tests/fuzzing/{target}_target.py"
    command = [sys.executable, script, corpus, "-timeout=60", "-len_control=0", *flags]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
