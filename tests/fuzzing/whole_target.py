"""Fuzzes all that the commands do with a file.

Any exception but jfrtool's own is a finding, and so is a rewritten file that is damaged.
"""

import ctypes
import io
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["jfrtool"]):
    from jfrtool.formats import collapsed, inputs
    from jfrtool.formats.calltree import View
    from jfrtool.formats.errors import JfrtoolError
    from jfrtool.formats.filters import Filters
    from jfrtool.formats.jfr import legacy, printing, writer  # noqa: F401
    from jfrtool.formats.names import Naming
    from jfrtool.formats.observer import SilentObserver
    from jfrtool.formats.recording import Recording
    from jfrtool.formats.request import Request, make_profiles
    from jfrtool.formats.scrub.pseudonyms import Pseudonyms
    from jfrtool.formats.scrub.scrubber import Choices, Scrubber
    from jfrtool.formats.summary import Summary

FOLDER = Path(tempfile.mkdtemp())
REQUESTS = (
    Request(),
    Request(filters=Filters.parse("1ns", None, "*", "runnable", "a"), naming=Naming(*[True] * 5)),
)


def view_on_the_heap(file, offset, size):
    """AddressSanitizer guards the ends of a heap block, but not those of a mapping."""
    return memoryview((ctypes.c_ubyte * size).from_buffer_copy(file.read(offset, size))).cast("B")


def convert(recording, request):
    for profile in make_profiles(recording, request, with_others=True):
        collapsed.write(profile, View(threads=True), io.BytesIO())


def print_events(recording, printer):
    for entry in recording.chunks:
        with entry.open(recording.observer) as chunk:
            "".join(printer(chunk).events(*entry.counts)).encode()


def rewrite(recording, is_scrubbed):
    editor = Scrubber(recording, Choices(hide=["a.*"]), Pseudonyms()) if is_scrubbed else None
    with (FOLDER / "output").open("wb") as out:
        writer.write(recording, Request(), out, editor)
    assert not Recording([FOLDER / "output"], SilentObserver()).damage


def run(data):
    (FOLDER / "input").write_bytes(data)
    with suppress(JfrtoolError):
        recording = Recording([FOLDER / "input"], SilentObserver())
        for step, *arguments in (
            *((convert, request) for request in REQUESTS),
            (Summary,),
            (print_events, printing.JsonPrinter if len(data) % 2 else printing.TextPrinter),
            (rewrite, len(data) % 3 == 0),
        ):
            with suppress(JfrtoolError):
                step(recording, *arguments)


inputs.Input.view = view_on_the_heap
atheris.Setup(sys.argv, run)
atheris.Fuzz()
