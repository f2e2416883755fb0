"""Turns filters and naming options into the decoder's queries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from jfrtool.formats import _decoder
from jfrtool.formats.filters import Filters, plain_state
from jfrtool.formats.jfr.catalog import Measure
from jfrtool.formats.jfr.chunk import (
    DROP,
    NOWHERE,
    Batch,
    Chunk,
    Leaf,
    Query,
    reference_position,
    thread_position,
    time_position,
)
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.metadata import Class
from jfrtool.formats.jfr.records import pooled_text
from jfrtool.formats.jfr.source_files import SourceFiles
from jfrtool.formats.jfr.standard_types import INTERPRETER_DESCRIPTOR, PYTHON_DESCRIPTOR
from jfrtool.formats.names import NO_STACK, ONLY_NATIVE, TRUNCATED, Frame, Naming, is_native
from jfrtool.formats.profile import ProfileBuilder
from jfrtool.formats.units import format_duration, format_time, listed

# What a frame stands for, in the order that the C decoder has.
_METHOD, _CLASS, _TRUNCATED, _NO_STACK, _ALL_OMITTED = range(5)
_MARKERS = {_TRUNCATED: TRUNCATED, _NO_STACK: NO_STACK, _ALL_OMITTED: ONLY_NATIVE}
_OMITTED = 2**32 - 2  # in place of a frame's number


class Selector:
    def __init__(
        self, filters: Filters, naming: Naming, builder: ProfileBuilder, span_ns: tuple[int, int]
    ) -> None:
        """`span_ns` is the whole recording's, which relative times are measured from."""
        self.filters = filters
        self.builder = builder
        self.kept_span_ns = filters.span_ns(*span_ns)
        self._span_ns = span_ns
        self._files = SourceFiles()
        self._frames = _decoder.FrameTable(
            builder.tree, _labeller(filters, naming, builder, self._files), naming.lines
        )
        self.seen_threads: dict[str, None] = {}
        self.seen_states: dict[str, None] = {}

    def query(self, context: Context, type_id: int, declared: Class, measure: Measure) -> Query:
        """Applies every filter. A field that the type lacks counts as empty."""
        thread = thread_position(declared)
        thread_field = None if thread == NOWHERE else declared.fields[thread]

        def number_thread(key: int) -> int:
            found = context.thread(thread_field, key)
            if self.filters.keeps_thread(found.name, found.tid):
                return self.builder.threads[found]
            self.seen_threads[found.name] = None
            return DROP

        # The JDK's stack and ours start at the traced method's caller, which may be itself.
        is_on_top = measure.leaf_kind is Leaf.METHOD and not (
            context.chunk.entry.is_from_jvm or context.is_from_jfrtool
        )
        query = Query(
            type_id,
            time_position(declared),
            thread,
            number_thread,
            resolves_stack=True,
            stack=reference_position(declared, "stackTrace"),
            leaf=reference_position(declared, measure.leaf),
            leaf_kind=Leaf.METHOD_UNLESS_TOP if is_on_top else measure.leaf_kind,
        )
        if slow := self.filters.slow_times:
            query = query._replace(
                windows=slow.windows,
                number_window=lambda key: slow.threads.get(
                    context.thread_identity(thread_field, key), DROP
                ),
            )
        if not self.filters.states:
            return query
        state = reference_position(declared, "state")

        def keeps_state(key: int) -> bool:
            if state == NOWHERE:
                return False
            name = pooled_text(context.chunk, declared.fields[state], key)
            self.seen_states[plain_state(name)] = None
            return self.filters.keeps_state(name)

        return gated(query, state, keeps_state)

    def select(self, chunk: Chunk, queries: Iterable[Query]) -> Iterator[Batch]:
        self._files.turn_to(chunk)
        try:
            yield from chunk.select(
                queries, self._frames, self.kept_span_ns, bool(self.filters.include)
            )
        finally:
            self._files.turn_to(None)  # or the chunk would keep itself alive

    def what_would_match(self) -> str:
        """For when nothing did. Filters apply in this order, each to what the last let through."""
        if self.builder.frames:
            names = dict.fromkeys(frame.name for frame in self.builder.frames)
            return f"its stacks have frames such as {listed(names)}"
        if self.seen_threads:
            return f"its threads are {listed(sorted(self.seen_threads))}"
        if self.seen_states:
            return f"its states are {listed(sorted(self.seen_states))}"
        if self.filters.slow_times:
            return "try a lower --slower-than, or record with a shorter interval"
        start, end = self._span_ns
        span = (
            f"runs {format_duration(end - start)} from {format_time(start)} to {format_time(end)}"
        )
        return (
            f"no event in that time has a thread state; it {span}"
            if self.filters.states
            else f"it {span}"
        )


def gated(query: Query, position: int, keeps: Callable[[int], bool]) -> Query:
    """Add a condition on the pool key in a field. A query has conditions on one field only."""
    if query.check_gate and query.gate != position:
        return query
    earlier = query.check_gate or (lambda _: 0)
    return query._replace(
        gate=position, check_gate=lambda key: earlier(key) if keeps(key) else DROP
    )


def _labeller(
    filters: Filters, naming: Naming, builder: ProfileBuilder, files: SourceFiles
) -> Callable[[int, str | None, str | None, str | None, str | None, int], tuple[int, int]]:
    """Not a method, since the decoder's objects take no part in garbage collection."""
    frames, has_filters, plain = builder.frames, filters.has_frames, naming.plain
    folds, hides_native = not naming.interpreter_frames, naming.managed_only

    def label(
        role: int,
        owner: str | None,
        name: str | None,
        descriptor: str | None,
        frame_type: str | None,
        line: int,
    ) -> tuple[int, int]:
        texts = owner or "", name or "", descriptor or "", frame_type or ""
        if folds and descriptor == INTERPRETER_DESCRIPTOR:
            return _OMITTED, 0  # which filters do not see either
        frame = _named(naming, role, texts, line)
        if descriptor == PYTHON_DESCRIPTOR:
            frame = frame._replace(source_file=files.find(*texts[:2]))
        marks = has_filters and filters.marks(frame.name, _named(plain, role, texts, line).name)
        return _OMITTED if hides_native and is_native(*texts[:3]) else frames[frame], marks

    return label


def _named(naming: Naming, role: int, texts: tuple[str, str, str, str], line: int) -> Frame:
    if role == _METHOD:
        return naming.method(*texts, line)
    if role == _CLASS:
        return naming.class_leaf(texts[0])
    return _MARKERS[role]
