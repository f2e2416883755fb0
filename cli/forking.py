"""Reads the chunks of a large recording on several cores, by forking once it is indexed."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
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
_LARGE_BLOCK_BYTES = 2**23
# A Python that was built against an old C library lacks it.
_CAN_FORK = sys.platform == "linux" and hasattr(os, "memfd_create")


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ForkingRecording(Recording):
    def read_into(self, harvest: Harvest) -> None:
        # Once it has freed a large block, glibc keeps smaller ones for the next chunk, rather
        # than hand them back and fault them in again.
        bytes(_LARGE_BLOCK_BYTES)
        shares = _shares(self.chunks)
        if len(shares) < 2 or self.texts or not _CAN_FORK:
            super().read_into(harvest)
            return
        import pickle

        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, children cannot be waited for
        with ExitStack() as children:
            results = [children.enter_context(_child(harvest, each)) for each in shares[1:]]
            harvest.read_chunks(shares[0], self.observer)
            for share, await_result in zip(shares[1:], results, strict=True):
                try:
                    findings = pickle.load(await_result())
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
def _child(harvest: Harvest, chunks: Sequence[ChunkEntry]) -> Iterator[Callable[[], BinaryIO]]:
    """Gives a way to wait for its findings. They are cut short if it failed or was never made."""
    import pickle

    # Not a pipe, which would hold the child up until the parent is ready to read.
    with os.fdopen(os.memfd_create("findings"), "w+b") as result:
        done, sign_of_life = os.pipe()
        try:
            pid = os.fork()
        except OSError:
            pid = None
        if pid == 0:
            try:
                observer = _Child()
                harvest.read_chunks(chunks, observer)
                pickle.dump(harvest.findings([*observer.damage]), result, pickle.HIGHEST_PROTOCOL)
                result.flush()
                os.close(sign_of_life)
            finally:
                os._exit(0)
        os.close(sign_of_life)

        def await_result() -> BinaryIO:
            os.read(done, 1)
            result.seek(0)
            return result

        try:
            yield await_result
        finally:
            os.close(done)
            if pid:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


class _Child(SilentObserver):
    def __init__(self) -> None:
        super().__init__()
        self._parent = os.getppid()

    def on_progress(self, task: str, done: int, total: int) -> None:
        if os.getppid() != self._parent:  # it was killed, so nobody wants the result
            raise SystemExit
