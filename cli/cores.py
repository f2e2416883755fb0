"""Decides who reads the inputs: this process, a process for each core, or a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jfrtool.cli.forking import ForkingRecording, usable_cores
from jfrtool.formats.inputs import files_in, is_stream, size_of
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording

# A worker with less to read than this costs more to start and to join than it saves.
MIN_BYTES_PER_WORKER = 2**25
# What opening a file costs, in bytes that could be read meanwhile.
_BYTES_PER_FILE = 2**18
_USUAL_EXPANSION = dict.fromkeys((".gz", ".lz4", ".zip", ".zst"), 5)


@contextmanager
def spread_over_cores(
    recordings: Sequence[Sequence[Path]], scheduler: str | None = None
) -> Iterator[Callable[[Sequence[Path], Observer], Recording]]:
    """Gives the way to open these recordings, when only profiles will be asked of them."""
    cores = max(map(_useful_cores, recordings))
    if not scheduler and cores == 1:
        yield ForkingRecording
        return

    from jfrtool.cli.workers import dask_cluster, process_pool
    from jfrtool.formats.fleet import Fleet

    with dask_cluster(scheduler) if scheduler else process_pool(cores) as (executor, workers):

        def read(inputs: Sequence[Path], observer: Observer) -> Recording:
            if scheduler or _useful_cores(inputs) > 1:
                return Fleet(inputs, observer, executor, workers)
            return ForkingRecording(inputs, observer)

        yield read


def _useful_cores(inputs: Sequence[Path]) -> int:
    files = [file for path in inputs for file in files_in(path)]
    if any(map(is_stream, files)):
        return 1
    sizes = (size_of(file) * _USUAL_EXPANSION.get(file.suffix, 1) for file in files)
    work_bytes = sum(sizes) + len(files) * _BYTES_PER_FILE
    return min(usable_cores(), len(files), work_bytes // MIN_BYTES_PER_WORKER) or 1
