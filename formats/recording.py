"""One or more inputs, read as one recording."""

from __future__ import annotations

import fnmatch
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from jfrtool.formats.errors import Unreadable, UsageError
from jfrtool.formats.filters import Filters
from jfrtool.formats.inputs import Input, Spool, Unpacker, files_in
from jfrtool.formats.jfr import records
from jfrtool.formats.jfr.chunk import ChunkEntry
from jfrtool.formats.jfr.reader import MAGIC, ChunkFinder, find_chunk
from jfrtool.formats.jfr.sources import Sources
from jfrtool.formats.names import Naming
from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.profile import Profile
from jfrtool.formats.request import Harvest, Request, make_profile

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Result = TypeVar("_Result")


def open(
    *paths: str | os.PathLike[str], strict: bool = False, executor: Executor | None = None
) -> Recording:
    """Read files, archives or folders as one recording.

    What is damaged is left out with a `DamageWarning`, or is an error if `strict`. With an
    executor, its workers index the files and make the profiles; the results are the same.
    """
    if executor:
        from jfrtool.formats.fleet import Fleet

        return Fleet([Path(path) for path in paths], Observer(strict), executor)
    return Recording([Path(path) for path in paths], Observer(strict))


class Recording:
    """Holds an index of its inputs. Their content is read when it is asked for."""

    def __init__(self, paths: Sequence[Path], observer: Observer) -> None:
        if not paths:
            raise UsageError("there is nothing to read: name a recording")
        self.observer = observer
        self.files = self._files_in(paths)
        self.chunks: list[ChunkEntry] = []
        self.texts: list[Input] = []  # of collapsed stacks
        self._spool = Spool()
        self.sources = Sources(self.chunks, observer)
        self._report(self._index())

    def _files_in(self, paths: Sequence[Path]) -> list[Path]:
        return [file for path in paths for file in files_in(path)]

    def _index(self) -> list[Damage]:
        return [damage for file in self.files for damage in self._add(file)]

    def _report(self, found: list[Damage]) -> None:
        if not self.chunks and not self.texts:
            raise Unreadable(found[0].input, found[0].cause)
        for damage in found:
            self.observer.damaged(damage)

    def _add(self, path: Path) -> list[Damage]:
        unpacker = Unpacker(self._spool, self.observer)
        chunks_before, texts_before = len(self.chunks), len(self.texts)
        found: list[Damage] = []
        try:
            for file in unpacker.unpack(path):
                found += self._add_plain(file)
        except Unreadable as failure:
            unpacker.failures.append(failure)
        except OSError as error:
            unpacker.failures.append(Unreadable(str(path), f"cannot be read: {error.strerror}"))
        found += [Damage(each.name, 0, None, each.cause) for each in unpacker.failures]
        if len(self.chunks) > chunks_before:
            # A note beside a recording may happen to end in a number.
            cause = "this text is left out, as its archive holds recordings"
            found += [Damage(each.name, 0, each.size, cause) for each in self.texts[texts_before:]]
            del self.texts[texts_before:]
        elif not found and len(self.texts) == texts_before:
            found.append(Damage(str(path), 0, None, "this archive holds no files"))
        return found

    def _add_plain(self, file: Input) -> list[Damage]:
        if not file.size:
            return [Damage(file.name, 0, None, "the file is empty")]
        if file.read(0, len(MAGIC)) != MAGIC:
            from jfrtool.formats import collapsed

            try:
                collapsed.check(file)
            except Unreadable as error:
                if find_chunk(file, 0) == file.size:
                    return [Damage(file.name, 0, file.size, error.cause)]
            else:
                self.texts.append(file)
                return []
        finder = ChunkFinder(file, self._spool, self.observer)
        self.chunks += finder.chunks()
        return finder.damage

    @property
    def name(self) -> str:
        return str(self.files[0]) if len(self.files) == 1 else f"the {len(self.files)} inputs"

    @property
    def inputs(self) -> list[Input]:
        return [*dict.fromkeys(entry.origin for entry in self.chunks), *self.texts]

    @property
    def damage(self) -> list[Damage]:
        """What could not be read. Some of it shows only once events have been asked for."""
        return list(self.observer.damage)

    @cached_property
    def span_ns(self) -> tuple[int, int]:
        starts, ends = [c.start_ns for c in self.chunks], [c.end_ns for c in self.chunks]
        return min(starts, default=0), max(ends, default=0)

    @property
    def start_ns(self) -> int:
        return self.span_ns[0]

    @property
    def duration_ns(self) -> int:
        return self.span_ns[1] - self.span_ns[0]

    @cached_property
    def event_counts(self) -> dict[str, int]:
        """By type name, most frequent first."""
        counts: Counter[str] = Counter()
        for entry in self.chunks:
            counts.update(entry.counts)
        return dict(counts.most_common())

    @cached_property
    def profile_names(self) -> list[str]:
        """The profiles that have data."""
        return self.sources.available()

    def matching_types(self, globs: Iterable[str]) -> list[str]:
        """Types with events whose name matches one of these, with or without its package."""
        return [
            name
            for name in self.event_counts
            if any(
                fnmatch.fnmatchcase(name, glob) or fnmatch.fnmatchcase(name.split(".")[-1], glob)
                for glob in globs
            )
        ]

    def read_into(self, harvest: Harvest) -> None:
        harvest.read(self)

    def map_chunks(
        self, task: Callable[[Sequence[ChunkEntry], Observer], _Result]
    ) -> Iterator[_Result]:
        """Runs the task on all chunks, some at a time. It and its results must pickle."""
        yield task(self.chunks, self.observer)

    def events(self, *types: str) -> Iterator[records.Record]:
        """The events of these types, or of all, in the order of the file. Types may be globs."""
        names = self.matching_types(types or ("*",))
        for entry in self.chunks:
            if not entry.counts.keys().isdisjoint(names):
                with entry.open(self.observer) as chunk:
                    yield from records.events(chunk, *names)

    def profile(
        self,
        name: str | None = None,
        *,
        event: str | None = None,
        total: bool = False,
        count: bool = False,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        thread: str | int | Iterable[str | int] | None = None,
        state: str | Iterable[str] | None = None,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        slower_than: str | None = None,
        raw_names: bool = False,
        simple: bool = False,
        signatures: bool = False,
        lines: bool = False,
        annotate: bool = False,
        interpreter_frames: bool = False,
        managed_only: bool = False,
    ) -> Profile:
        """The options are those of `convert`; `start` and `end` are its `--from` and `--to`."""
        filters = Filters.parse(start, end, thread, state, include, exclude, slower_than)
        naming = Naming(
            raw_names, simple, signatures, lines, annotate, interpreter_frames, managed_only
        )
        return make_profile(self, Request.parse(name, event, total, count, filters, naming))
