"""Joins the files that the processes of a recording wrote."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from jfrtool.formats.files import replacing
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request

PART_NAMES = "[0-9]*-[0-9]*.jfr"


def parts_folder(recording: Path) -> Path:
    return Path(f"{recording}.parts")


def join_parts(recording: Path, max_size: int | None) -> bool:
    """Returns whether there is a recording. If merging fails, the parts stay."""
    folder = parts_folder(recording)
    # A process that was killed as it started may have left an empty file.
    files = [recording, *sorted(folder.glob(PART_NAMES))]
    written = [each for each in files if each.is_file() and each.stat().st_size]
    if written and written != [recording]:
        merge(written, recording, max_size)
    elif not written:
        recording.unlink(missing_ok=True)
    remove_parts(folder)
    return bool(written)


def merge(files: Sequence[Path], output: Path, max_size: int | None) -> None:
    """Only its owner can read the output, which may be one of the files."""
    from jfrtool.formats.jfr.writer import write

    recording = Recording(files, Observer())
    chunks = [each for each in recording.chunks if each.counts] or recording.chunks[:]
    if max_size:  # Many processes together can pass it for a moment.
        chunks.sort(key=lambda each: -each.end_ns)
        fitting = sum(size <= max_size for size in accumulate(each.size for each in chunks))
        chunks = sorted(chunks[: max(fitting, 1)], key=lambda each: each.start_ns)
    recording.chunks[:] = chunks
    with replacing(output, 0o600) as out:
        write(recording, Request(), out)


def remove_parts(folder: Path) -> None:
    """Only what a run puts there, in case the folder is somebody else's."""
    for file in [*folder.glob("[0-9]*.run"), *folder.glob(PART_NAMES)]:
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
