"""Many files, read in pieces by an executor, with the result of reading them as one recording.

There are two rounds. The first indexes the pieces, and the joined index settles what depends on
the whole: which profile, which unit, and the span that relative times count from. The second reads
them, and joins what was gathered, in order. Workers keep nothing between tasks.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.inputs import Input, is_stream, size_of
from jfrtool.formats.jfr.chunk import ChunkEntry
from jfrtool.formats.jfr.profiles import NoWeight, Plan
from jfrtool.formats.jfr.records import Record
from jfrtool.formats.jfr.sources import Traits
from jfrtool.formats.observer import Damage, Observer, SilentObserver
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Findings, Harvest, Request, choose

# The files of a piece share the cost of naming frames, sending the result and joining it.
MAX_PIECE_BYTES = 2**27
MAX_PIECE_FILES = 128
# So that the last pieces do not leave most workers idle for long.
_PIECES_PER_WORKER = 2

_Result = TypeVar("_Result")


class Fleet(Recording):
    """Its chunks are listed here, but opened only where a piece is read."""

    def __init__(
        self,
        paths: Sequence[Path],
        observer: Observer,
        executor: Executor,
        workers: int | None = None,
    ) -> None:
        self._executor = executor
        self._workers = workers or os.cpu_count() or 1
        self._folder = Path.cwd()
        super().__init__(paths, observer)

    def _index(self) -> list[Damage]:
        if streams := [*filter(is_stream, self.files)]:
            raise UsageError(f"{streams[0]}: workers read only ordinary files; save it as one")
        self._pieces = [*_split(self.files, self._workers * _PIECES_PER_WORKER)]
        found = []
        for files, index in self._map("Indexing", _index_piece):
            at = len(self.chunks)
            self.sources.traits |= {at + each: traits for each, traits in index.traits.items()}
            self.chunks += index.chunks
            self.texts += index.texts
            found += [self._as_named(each, files) for each in index.damage]
        return found

    def read_into(self, harvest: Harvest) -> None:
        plans = [each.plan._replace(parts=()) for each in harvest.gatherers]
        task = partial(_read_piece, harvest.request, plans, self.span_ns)
        for files, findings in self._map("Reading", task):
            for damage in findings.damage:
                self.observer.damaged(self._as_named(damage, files))
            harvest.absorb(findings)

    def map_chunks(
        self, task: Callable[[Sequence[ChunkEntry], Observer], _Result]
    ) -> Iterator[_Result]:
        for files, (result, found) in self._map("Reading", partial(_run_on_piece, task)):
            for damage in found:
                self.observer.damaged(self._as_named(damage, files))
            yield result

    def events(self, *types: str) -> Iterator[Record]:
        for files in self._pieces:
            piece = _Piece([self._folder / file for file in files])
            yield from piece.events(*types)
            for damage in piece.damage:
                self.observer.damaged(self._as_named(damage, files))

    def _map(
        self, step: str, task: Callable[[list[Path]], _Result]
    ) -> Iterator[tuple[list[Path], _Result]]:
        """In order. Few are submitted ahead, so that results do not pile up."""
        unsent = (
            self._executor.submit(_attempt, task, [self._folder / file for file in files])
            for files in self._pieces
        )
        sent: deque[Future[_Result | JfrtoolError | NoWeight]] = deque()
        try:
            for done, files in enumerate(self._pieces, 1):
                sent += islice(unsent, 2 * self._workers + 1 - len(sent))
                result = sent[0].result()
                sent.popleft()
                if isinstance(result, JfrtoolError | NoWeight):
                    raise result
                yield files, result
                self.observer.on_progress(step, done, len(self._pieces))
        except BrokenExecutor as error:
            raise JfrtoolError(
                f"a worker died while reading {self.name}; memory may have run out"
            ) from error
        except OSError as error:
            raise JfrtoolError(f"a worker failed while reading {self.name}: {error}") from error
        finally:
            for future in sent:
                future.cancel()

    def _as_named(self, damage: Damage, files: list[Path]) -> Damage:
        """Workers get absolute paths, as they may run in another folder."""
        for file in files:
            absolute = str(self._folder / file)
            if f"{damage.input}:".startswith(f"{absolute}:"):  # or a member of that archive
                return damage._replace(input=f"{file}{damage.input.removeprefix(absolute)}")
        return damage


def _split(files: Sequence[Path], pieces: int) -> Iterator[list[Path]]:
    sizes = [size_of(file) for file in files]
    enough_bytes = min(sum(sizes) / pieces, MAX_PIECE_BYTES)
    start = held_bytes = 0
    for end, size in enumerate(sizes, 1):
        held_bytes += size
        if held_bytes >= enough_bytes or end in (start + MAX_PIECE_FILES, len(files)):
            yield [*files[start:end]]
            start, held_bytes = end, 0


def _attempt(
    task: Callable[[list[Path]], _Result], files: list[Path]
) -> _Result | JfrtoolError | NoWeight:
    """An error that is expected comes back as a result, or Dask would log it as a crash."""
    try:
        return task(files)
    except (JfrtoolError, NoWeight) as error:
        return error.with_traceback(None)


class _Piece(Recording):
    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__(files, SilentObserver())

    def _files_in(self, paths: Sequence[Path]) -> list[Path]:
        """Folders have been searched, and a file that is not there is damage."""
        return [*paths]

    def _report(self, found: list[Damage]) -> None:
        """That nothing here is readable is no error, since other pieces may be."""
        for damage in found:
            self.observer.damaged(damage)


class _Index(NamedTuple):
    chunks: list[ChunkEntry]
    texts: list[Input]
    traits: dict[int, Traits]
    damage: list[Damage]


def _index_piece(files: list[Path]) -> _Index:
    piece = _Piece(files)
    piece.sources.classify()
    chunks = [entry._replace(checkpoints=b"", intact_runs=b"") for entry in piece.chunks]
    return _Index(chunks, piece.texts, piece.sources.traits, piece.damage)


def _read_piece(
    request: Request, plans: list[Plan], span_ns: tuple[int, int], files: list[Path]
) -> Findings:
    piece = _Piece(files)
    harvest = Harvest(request, [_with_parts(plan, piece, request) for plan in plans], span_ns)
    harvest.read(piece)
    return harvest.findings(piece.damage)


def _run_on_piece(
    task: Callable[[Sequence[ChunkEntry], Observer], _Result], files: list[Path]
) -> tuple[_Result, list[Damage]]:
    piece = _Piece(files)
    return task(piece.chunks, piece.observer), piece.damage


def _with_parts(plan: Plan, piece: _Piece, request: Request) -> Plan:
    is_by_type = request.event and not plan.is_of_perf_event
    if plan.name not in (piece.event_counts if is_by_type else piece.profile_names):
        return plan
    asked = Request(event=plan.name) if is_by_type else Request(plan.name)
    return plan._replace(parts=choose(piece, asked).parts)
