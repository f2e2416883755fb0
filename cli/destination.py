"""Where a command's output goes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jfrtool.cli.terminal import standard_output
from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.files import replacing
from jfrtool.formats.outputs import Output

STANDARD_OUTPUT = Path("-")


@contextmanager
def destination(path: Path, output: Output, inputs: Iterable[Path]) -> Iterator[BinaryIO]:
    is_file = path != STANDARD_OUTPUT and path.is_file()
    if is_file and any(each.exists() and path.samefile(each) for each in inputs):
        raise JfrtoolError(f"cannot write {path}: it is an input; choose another with -o")
    with standard_output() if path == STANDARD_OUTPUT else replacing(path) as out:
        if output.is_binary and out.isatty():
            raise UsageError("this output is binary, and cannot go to a terminal; use -o FILE")
        yield out
