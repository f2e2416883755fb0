"""What a stack walk costs in process, beside libc's `backtrace`: `python benchmarks/walk.py`."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).absolute().parents[1]
LIBRARY = "void call(void (*function)(void)) { function(); }"
LIBRARIES = {
    "Through a `dlopen`ed library": "sha1",
    "Through one with no build id": "none",
}


def build(folder: Path) -> list[str | Path]:
    compiler = ["gcc", "-O3", "-fPIC", "-fvisibility=hidden", "-fno-optimize-sibling-calls"]
    sources = [*ROOT.glob("native/unwind/*.c"), ROOT / "native/sampler/pages.c"]
    command: list[str | Path] = [folder / "walk"]
    program = [f"-I{ROOT / 'native'}", ROOT / "benchmarks/walk.c", *sources, "-pthread"]
    subprocess.run([*compiler, *program, "-o", command[0]], check=True)
    for label, build_id in LIBRARIES.items():
        library = folder / f"{build_id}.so"
        flags = ["-shared", "-fPIC", f"-Wl,--build-id={build_id}", "-xc", "-", "-o", str(library)]
        subprocess.run(["gcc", *flags], input=LIBRARY, text=True, check=True)
        command += [label, library]
    return command


def main() -> None:
    with TemporaryDirectory() as folder:
        output = subprocess.check_output(build(Path(folder)), text=True)
    print("| Stack | Frames | Warm, a frame | `backtrace` takes | Cold CPU caches, a walk |")
    print("|---|---|---|---|---|")
    for line in output.splitlines():
        label, *numbers = line.split("\t")
        frames, warm, cold, libc = map(float, numbers)
        cells = f"{warm / frames:.1f} ns | {libc / warm:.1f} times as long | {cold / 1000:.1f} µs"
        print(f"| {label} | {frames:.0f} | {cells} |")


if __name__ == "__main__":
    main()
