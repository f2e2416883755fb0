"""Fuzzes all that the commands do with a file."""

import ctypes
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["jfrtool"]):
    from jfrtool.formats import inputs
    from jfrtool.formats.jfr import legacy  # noqa: F401
    from support.exercise import exercise

FOLDER = Path(tempfile.mkdtemp())


def view_on_the_heap(file, offset, size):
    """AddressSanitizer guards the ends of a heap block, but not those of a mapping."""
    return memoryview((ctypes.c_ubyte * size).from_buffer_copy(file.read(offset, size))).cast("B")


def run(data):
    exercise(data, FOLDER)


inputs.Input.view = view_on_the_heap
atheris.Setup(sys.argv, run)
atheris.Fuzz()
