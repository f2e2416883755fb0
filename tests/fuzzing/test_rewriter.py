"""The rewriter of Java classes, under libFuzzer and the sanitizers."""

import shutil
import subprocess

from support.java_tracing import classes
from support.requirements import ROOT, need_program

PARTS = "constants flow instructions labels rewrite scopes stack_map timed_code"


def test_damaged_class_files_do_no_harm(tmp_path):
    corpus, program = shutil.copytree(classes(), tmp_path / "corpus"), tmp_path / "rewriter"
    sources = [ROOT / f"native/runtimes/jvm/tracing/{part}.c" for part in PARTS.split()]
    checks = "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"
    target = ROOT / "tests/fuzzing/rewriter_target.c"
    compiler = need_program("clang"), "-O1", "-g", *checks, f"-I{ROOT / 'native'}"
    subprocess.run([*compiler, target, *sources, "-o", program], check=True)
    command = [program, corpus, "-seed=1", "-runs=5000", "-timeout=120"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Done 5000 runs" in done.stderr, done.stderr[-4000:]
