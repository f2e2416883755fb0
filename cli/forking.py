"""Reads the chunks of a large recording on several cores, by forking once it is indexed."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, groupby
from typing import BinaryIO

from jfrtool.formats.jfr.chunk import ChunkEntry
from jfrtool.formats.observer import SilentObserver
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Harvest

# A smaller share takes longer to join than to read. Each process builds a tree of its own.
MIN_SHARE_BYTES = 2**24
MAX_PROCESSES = 4


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ForkingRecording(Recording):
    def read_into(self, harvest: Harvest) -> None:
        shares = _shares(self.chunks)
        if len(shares) < 2 or self.texts or sys.platform != "linux":
            super().read_into(harvest)
            return
        import pickle

        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, children cannot be waited for
        with ExitStack() as children:
            results = [children.enter_context(_child(harvest, each)) for each in shares[1:]]
            harvest.read_chunks(shares[0], self.observer)
            for share, result in zip(shares[1:], results, strict=True):
                try:
                    findings = pickle.load(result)
                except (EOFError, pickle.UnpicklingError):
                    # Whatever stopped the child is met again here, and reported as usual.
                    harvest.read_chunks(share, self.observer)
                    continue
                for damage in findings.damage:
                    self.observer.damaged(damage)
                harvest.absorb(findings)


def _shares(chunks: Sequence[ChunkEntry]) -> list[list[ChunkEntry]]:
    starts = [0, *accumulate(entry.size for entry in chunks)]
    total = starts.pop()
    count = min(usable_cores(), MAX_PROCESSES, total // MIN_SHARE_BYTES)
    placed = groupby(zip(starts, chunks, strict=True), lambda each: each[0] * count // total)
    return [[entry for _, entry in share] for _, share in placed]


@contextmanager
def _child(harvest: Harvest, chunks: Sequence[ChunkEntry]) -> Iterator[BinaryIO]:
    """Gives the pipe that its findings come through. It is empty if no child could be made."""
    import pickle

    reading_end, writing_end = os.pipe()
    try:
        pid = os.fork()
    except OSError:
        pid = None
    if pid == 0:
        try:
            os.close(reading_end)
            observer = SilentObserver()
            harvest.read_chunks(chunks, observer)
            with os.fdopen(writing_end, "wb") as out:
                pickle.dump(harvest.findings([*observer.damage]), out, pickle.HIGHEST_PROTOCOL)
        finally:
            os._exit(0)
    os.close(writing_end)
    try:
        with os.fdopen(reading_end, "rb") as result:
            yield result
    finally:
        if pid:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
