"""JFR to JFR: filters and merges recordings, and keeps event types that it has never seen.

Each chunk stays a chunk with its own metadata, and gets pools of only what its events refer to.
Type ids, pool ids and the clock are made one for the whole file, as the JDK's reader assumes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from jfrtool.formats import _decoder
from jfrtool.formats.columns import numbers
from jfrtool.formats.errors import JfrtoolError, NothingSelected
from jfrtool.formats.files import replacing
from jfrtool.formats.filters import Filters
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.catalog import (
    CALL_RESULT,
    FREE,
    MEASURE_OF_EVENT,
    VARIABLE,
    Measure,
)
from jfrtool.formats.jfr.chunk import (
    NOWHERE,
    Batch,
    Chunk,
    ChunkEntry,
    Query,
    number_position,
    reference_position,
    time_position,
)
from jfrtool.formats.jfr.context import DESCRIPTIVE_EVENTS, Context
from jfrtool.formats.jfr.declarations import Declarations
from jfrtool.formats.jfr.editor import Editor
from jfrtool.formats.jfr.metadata import Class, Field
from jfrtool.formats.jfr.records import pooled_text
from jfrtool.formats.jfr.selector import Selector, gated
from jfrtool.formats.observer import Observer
from jfrtool.formats.profile import Numbering, ProfileBuilder
from jfrtool.formats.recording import Recording
from jfrtool.formats.request import Request, choose, settle


def merge(inputs: Sequence[Path], output: Path, observer: Observer | None = None) -> None:
    """The output may be one of the inputs."""
    recording = Recording(inputs, observer or Observer())
    with replacing(output) as out:
        write(recording, Request(), out)


def write(
    recording: Recording, request: Request, out: BinaryIO, editor: Editor | None = None
) -> None:
    """With a profile or an event type in the request, other events are left out."""
    if recording.texts:
        raise JfrtoolError(f"{recording.texts[0].name}: collapsed stacks cannot be written as JFR")
    editor = editor or Editor()
    request = settle(recording, request)
    wanted = None
    if request.name or request.event:
        wanted = {*choose(recording, request).event_types, *DESCRIPTIVE_EVENTS}
        wanted |= {FREE} if request.name in ("leak", "nativemem") else set()
        wanted |= {CALL_RESULT, VARIABLE} if request.name == "trace" else set()
    selector = Selector(request.filters, request.naming, ProfileBuilder(), recording.span_ns)
    writer = _FileWriter(out, editor, recording.start_ns, selector.kept_span_ns)
    is_filtered = request.filters != Filters()
    has_matches = not is_filtered
    for done, entry in enumerate(recording.chunks, 1):
        if entry.counts or (done == len(recording.chunks) and not writer.chunk_starts):
            with entry.open(recording.observer) as chunk:
                names = wanted or entry.counts.keys()
                batches = list(
                    selector.select(chunk, _queries(selector, editor, Context(chunk), *names))
                )
                matches = any(any(numbers(batch.weights)) for batch in batches)
                has_matches |= matches
                if matches or writer.overlaps(entry):
                    writer.add(chunk, batches)
        recording.observer.on_progress("Writing", done, len(recording.chunks))
    if not has_matches:
        raise NothingSelected(f"{recording.name}: nothing matches; {selector.what_would_match()}")


def _queries(selector: Selector, editor: Editor, context: Context, *names: str) -> Iterator[Query]:
    """A filter lets through events that lack its field. Those weigh 0: they are no match."""
    filters = selector.filters
    for type_id, declared in context.chunk.event_types(*names):
        if not editor.keeps_events(declared):
            continue
        if declared.name == FREE:  # without it, a block that is kept would look leaked
            yield Query(type_id, time_position(declared), scale=0)
            continue
        if editor.is_descriptive(declared):
            yield _descriptive(type_id, declared, editor, context.chunk)
            continue
        measure = MEASURE_OF_EVENT.get(declared.name, Measure(declared.name))
        query = selector.query(context, type_id, declared, measure)
        has_thread, has_state = query.thread != NOWHERE, query.gate != NOWHERE
        has_stack = reference_position(declared, "stackTrace") != NOWHERE
        is_exempt = (
            ((filters.threads or filters.slow_times) and not has_thread)
            or (filters.states and not has_state)
            or (filters.has_frames and not has_stack)
        )
        yield query._replace(
            number_thread=query.number_thread if filters.threads and has_thread else None,
            check_gate=query.check_gate if has_state else None,
            number_window=query.number_window if has_thread else None,
            resolves_stack=filters.has_frames and has_stack,
            scale=0 if is_exempt else 1,
        )


def _descriptive(type_id: int, declared: Class, editor: Editor, chunk: Chunk) -> Query:
    """No filter applies, but a JVM's settings go with their type. A profiler's are global."""
    if declared.name != jdk.ACTIVE_SETTING.name or not chunk.entry.is_from_jvm:
        return Query(type_id, scale=0)

    def is_kept(owner_id: int) -> bool:
        key = chunk.metadata.keys.get(owner_id)
        return key is None or editor.declares(chunk.metadata.classes[key])

    return gated(Query(type_id, scale=0), number_position(declared, "id"), is_kept)


class _FileWriter:
    def __init__(
        self, out: BinaryIO, editor: Editor, origin_ns: int, span_ns: tuple[int, int]
    ) -> None:
        self.chunk_starts: set[int] = set()
        self._out = out
        self._origin_ns = origin_ns
        self._span_ns = span_ns
        self._identities = _decoder.Identities()
        # jfrconv goes by the ids of frame types. None stands for a missing constant.
        self._enumerations: dict[str, Numbering[str | None]] = {
            jdk.FRAME_TYPE: Numbering({name: n for n, name in enumerate((*jdk.FRAME_TYPES, None))}),
            jdk.THREAD_STATE: Numbering({None: 0}),
        }
        self._declare = lru_cache(maxsize=16)(Declarations(editor).declare)

    def overlaps(self, entry: ChunkEntry) -> bool:
        return entry.start_ns <= self._span_ns[1] and entry.end_ns >= self._span_ns[0]

    def add(self, chunk: Chunk, batches: Sequence[Batch]) -> None:
        declaration = self._declare(chunk.metadata)
        copier = _decoder.Copier(chunk.native, self._identities, declaration.plans, self._origin_ns)
        # Whole, since what a table holds says how to read the chunk's samples and frames.
        for name, new_ids in self._enumerations.items():
            field = Field("", name, pooled=True)
            for key in chunk.pool_keys(name) if name in declaration.keys else ():
                copier.pin(chunk.metadata.ids[name], key, new_ids[pooled_text(chunk, field, key)])

        start_ns, end_ns = self._claim_times(chunk.entry)
        schema.write_chunk(
            self._out,
            [declaration.record, *(copier.events(batch.offsets) for batch in batches)],
            copier.checkpoint(start_ns - self._origin_ns),
            start_ns=start_ns,
            duration_ns=max(end_ns - start_ns, 0),
            start_ticks=start_ns - self._origin_ns,
        )

    def _claim_times(self, entry: ChunkEntry) -> tuple[int, int]:
        """JMC takes a chunk with the start time of an earlier one for a copy, and skips it."""
        start_ns = max(entry.start_ns, self._span_ns[0])
        while start_ns in self.chunk_starts:
            start_ns += len(self.chunk_starts)
        self.chunk_starts.add(start_ns)
        return start_ns, min(entry.end_ns, self._span_ns[1])
