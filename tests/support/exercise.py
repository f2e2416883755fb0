"""Does with a file all that the commands do. Any error but jfrtool's own gets through."""

import io
from contextlib import suppress

from jfrtool.formats import collapsed
from jfrtool.formats.calltree import View
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.filters import Filters
from jfrtool.formats.jfr import printing, texts, writer
from jfrtool.formats.names import Naming
from jfrtool.formats.observer import SilentObserver
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, make_profiles
from jfrtool.formats.scrub.pseudonyms import Pseudonyms
from jfrtool.formats.scrub.scrubber import Choices, Scrubber
from jfrtool.formats.summary import Summary

_FILTERS = Filters.parse("1ns", None, "*", "runnable", "a")
_REQUESTS = (Request(), Request.parse(None, None, True, False, _FILTERS, Naming(*[True] * 5)))


def _convert(recording, request):
    for profile in make_profiles(recording, request, with_others=True):
        collapsed.write(profile, View(threads=True), io.BytesIO())


def _print(recording):
    for entry in recording.chunks:
        with entry.open(recording.observer) as chunk:
            list(texts.all_strings(chunk))
            for printer in (printing.JsonPrinter, printing.TextPrinter):
                "".join(printer(chunk).events(*entry.counts)).encode()


def _rewrite(recording, output, is_scrubbed):
    editor = Scrubber(recording, Choices(hide=["a.*"]), Pseudonyms()) if is_scrubbed else None
    with output.open("wb") as out:
        writer.write(recording, Request(), out, editor)
    rewritten = Recording([output], SilentObserver())
    Summary(rewritten)
    assert not rewritten.damage


def exercise(content, folder):
    (folder / "input").write_bytes(content)
    with suppress(JfrtoolError):
        recording = Recording([folder / "input"], SilentObserver())
        for step, *arguments in (
            *((_convert, request) for request in _REQUESTS),
            (Summary,),
            (_print,),
            (_rewrite, folder / "output", len(content) % 2),
        ):
            with suppress(JfrtoolError):
                step(recording, *arguments)
