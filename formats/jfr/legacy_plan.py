"""From format 0.9's metadata to modern metadata, and to a plan for rewriting the records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import count
from typing import Any, NamedTuple

from jfrtool.formats.jfr import legacy_names as names
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.legacy_names import Modern
from jfrtool.formats.jfr.legacy_schema import DataType
from jfrtool.formats.jfr.metadata import (
    ANNOTATION,
    EVENT,
    PRIMITIVES,
    STRING,
    Annotation,
    Class,
    Field,
    Metadata,
)

NONE = -1
_MAX_NESTING = 32
_THREAD_POOL, _STACK_POOL = 7, 9
_LOST_DATA_ID = 2
_CLASS_LOADER = "jdk.types.ClassLoader"
_BLANK = b"\0"  # zero, false, null or empty

# In the order of `DataType`. Unsigned types are widened.
_NEW_TYPES = (
    *("boolean", "byte", "short", "short", "int", "int", "long", "long", "long"),
    *("float", "double", STRING, STRING),
)
_VARINTS = ("short", "int", "long")
_UNITS = {
    1: jdk.annotate("DataAmount", "BYTES"),
    2: jdk.annotate("Timestamp", "MILLISECONDS_SINCE_EPOCH"),
    3: jdk.annotate("Timespan", "MILLISECONDS"),
    4: jdk.annotate("Timespan", "NANOSECONDS"),
    5: jdk.annotate("Timespan", "TICKS"),
    6: jdk.annotate("MemoryAddress"),
    11: jdk.annotate("Percentage"),
}
_START_TIME = jdk.EXECUTION_SAMPLE.fields[0]
_DURATION = Field("duration", "long", annotations=(_UNITS[5],))
# Readers give these names a fixed meaning, which a recording's own fields do not have.
_RESERVED = {"startTime": "ownStartTime", "duration": "ownDuration"}
_BASE_CLASSES = (
    *map(Class, PRIMITIVES),
    *jdk.ANNOTATION_CLASSES,
    Class("jdk.jfr.Description", (Field("value", STRING),), ANNOTATION),
    Class("jdk.jfr.Percentage", (), ANNOTATION, annotations=(jdk.annotate("ContentType"),)),
    Class("jdk.jfr.Unsigned", (), ANNOTATION),
    jdk.THREAD_CLASS,
    *jdk.STACK_CLASSES,
)


class Source(NamedTuple):
    """How an old field is read."""

    data_type: int  # as in the file up to UTF16; the next is a struct
    is_array: bool = False
    target: int = NONE  # the shape of a struct, or the position of the pool that a key is into


_STRUCT = DataType.UTF16 + 1


class Action(IntEnum):
    COPY = 0  # the source at `argument`
    LITERAL = 1
    DURATION = 2  # from the start time at `argument` to the event's end
    AS_TEXT = 3  # the number or boolean at `argument`, and then the literal
    OLD_KEY = 4
    NEW_KEY = 5
    FROM_ALIAS = 6  # the shape `argument` of the entry that stands for this one; else the literal


class Step(NamedTuple):
    """How a new field is written."""

    action: Action
    argument: int = 0
    literal: bytes = b""


class Plan(NamedTuple):
    shapes: tuple[tuple[tuple[Source, ...], tuple[Step, ...]], ...]
    pools: tuple[tuple[int, int, int, int], ...]  # id, key's data type, shape, alias of
    new_events: tuple[tuple[int, int, int], ...]  # old id, type id, shape
    new_pools: tuple[tuple[int, int, int], ...]  # position in `pools`, type id, shape


class _Member(NamedTuple):
    source: Source
    field: Field


class Planner:
    """Raises ValueError or LookupError if the metadata contradicts itself."""

    def __init__(self, producers: Sequence[Any]) -> None:
        self._classes = {each.name: each for each in _BASE_CLASSES}
        self._uses: Counter[str] = Counter()
        self._shapes: list[tuple[tuple[Source, ...], tuple[Step, ...]]] = []
        self._structs: dict[tuple[int, int], tuple[int, str]] = {}
        self._events: dict[int, tuple[str, list[int]]] = {}
        self._new_pools: list[tuple[int, str, int]] = []
        self._java_thread: tuple[Step, tuple[Field, ...]] = Step(Action.LITERAL, 0, _BLANK), ()

        pools = [(producer, pool) for producer in producers for pool in producer.pools]
        pools.sort(key=lambda each: not _is_alias(*each))  # threads take fields from their aliases
        self._positions = {pool.id: at for at, (_, pool) in enumerate(pools)}
        self._pool_keys = [
            jdk.THREAD if _is_alias(*each) else self._new_key(_modern_pool(*each).name)
            for each in pools
        ]
        self._pools = tuple(self._plan_pool(at, *each) for at, each in enumerate(pools))
        self._plan_lost_data()
        for producer in producers:
            for event in producer.events:
                if _LOST_DATA_ID < event.id < 2**31 and event.id not in self._events:
                    self._plan_event(producer, event)

    def finish(self, region: dict[str, str]) -> tuple[Metadata, Plan]:
        """Events keep their ids, which settings refer to."""
        event_ids = {key: old_id for old_id, (key, _) in self._events.items()}
        unused = count(max(self._events) + 1)
        ids = {key: event_ids.get(key) or next(unused) for key in self._classes}
        plan = Plan(
            tuple(self._shapes),
            self._pools,
            tuple((n, n, shape) for n, (_, shapes) in self._events.items() for shape in shapes),
            tuple((position, ids[key], shape) for position, key, shape in self._new_pools),
        )
        return Metadata(self._classes, ids, region), plan

    def _new_key(self, name: str) -> str:
        self._uses[name] += 1
        is_first = self._uses[name] == 1 and name not in PRIMITIVES
        return name if is_first else f"{name}#{self._uses[name]}"

    def _shape(self, members: Sequence[_Member], steps: Sequence[Step]) -> int:
        self._shapes.append((tuple(each.source for each in members), tuple(steps)))
        return len(self._shapes) - 1

    def _declare(self, key: str, name: str, members: list[_Member]) -> int:
        """A standard type keeps its standard fields, and others follow them. Gives its shape."""
        standard = self._classes.get(key, Class(name))
        unused = dict(enumerate(each.field for each in members))
        steps = []
        for wanted in standard.fields:
            at = next((at for at, field in unused.items() if _fits(field, wanted)), None)
            steps.append(Step(Action.LITERAL, 0, _BLANK) if at is None else Step(Action.COPY, at))
            unused.pop(NONE if at is None else at, None)
        fields = (*standard.fields, *unused.values())
        is_simple = [field[1:4] for field in fields] == [(STRING, False, False)]
        self._classes[key] = standard._replace(fields=fields, simple=is_simple)
        return self._shape(members, [*steps, *(Step(Action.COPY, at) for at in unused)])

    def _plan_pool(self, at: int, producer: Any, pool: Any) -> tuple[int, int, int, int]:
        modern, key = _modern_pool(producer, pool), self._pool_keys[at]
        members = list(self._members(producer, pool.struct, modern, 0))
        if _is_alias(producer, pool):
            shape = self._plan_alias(pool.name, members)
            return pool.id, pool.key_type, shape, self._positions[_THREAD_POOL]
        if key == jdk.THREAD and [each.field.type for each in members] == [STRING]:
            java_step, java_fields = self._java_thread
            name = Step(Action.COPY)
            shape = self._shape(members, [name, Step(Action.OLD_KEY), name, java_step])
            fields = (*jdk.THREAD_CLASS.fields, *java_fields)
            self._classes[key] = jdk.THREAD_CLASS._replace(fields=fields)
        else:
            shape = self._declare(key, modern.name, members)
        self._new_pools.append((at, key, shape))
        if key == jdk.CLASS:  # A loader was known by its class, so any class may be one.
            loader = [Step(Action.NEW_KEY), Step(Action.LITERAL, 0, _BLANK)]
            self._new_pools.append((at, _CLASS_LOADER, self._shape([], loader)))
        return pool.id, pool.key_type, shape, NONE

    def _plan_alias(self, name: str, members: list[_Member]) -> int:
        if name != "JavaThread":
            return self._shape(members, [])
        kept = [at for at, each in enumerate(members) if at and _is_varint(each.field)]
        shape = self._shape(members, [Step(Action.OLD_KEY), *(Step(Action.COPY, n) for n in kept)])
        step = Step(Action.FROM_ALIAS, shape, _BLANK * (1 + len(kept)))
        self._java_thread = step, tuple(members[at].field for at in kept)
        return shape

    def _plan_event(self, producer: Any, event: Any) -> None:
        is_standard = producer.uri.startswith(names.JVM_PRODUCERS)
        modern = (is_standard and names.EVENTS.get(event.path)) or Modern(
            producer.uri + event.path, {}
        )
        head = [_Member(Source(DataType.I64), _START_TIME)]
        steps = [Step(Action.COPY)]
        if event.has_start:
            head.append(_Member(Source(DataType.I64), _DURATION))
            steps = [Step(Action.COPY, 1), Step(Action.DURATION, 1)]
        if event.has_thread:
            head.append(self._number("eventThread", DataType.U32, _THREAD_POOL))
        if event.has_stack:
            head.append(self._number("stackTrace", DataType.U64, _STACK_POOL))
        modern = modern._replace(fields=modern.fields | _RESERVED)
        members = [*head, *self._members(producer, event.struct, modern, 0)]
        if is_standard and event.path == names.SETTINGS_PATH:
            self._add_event(event.id, jdk.ACTIVE_SETTING, list(self._setting_shapes(members)))
            return
        steps += [Step(Action.COPY, at) for at in range(len(steps), len(members))]
        fields = tuple(each.field for each in members)
        declared = Class(modern.name, fields, EVENT, annotations=_labels(event))
        self._add_event(event.id, declared, [self._shape(members, steps)])

    def _add_event(self, old_id: int, declared: Class, shapes: list[int]) -> None:
        key = self._new_key(declared.name)
        key += "#event" * (key in self._classes)
        self._classes[key] = declared
        self._events[old_id] = key, shapes

    def _setting_shapes(self, members: list[_Member]) -> Iterator[int]:
        positions = {
            each.field.name: at
            for at, each in enumerate(members)
            if each.source.data_type <= DataType.U64 and not each.source.is_array
        }
        for old, (name, unit) in names.SETTINGS.items():
            if old in positions:
                steps = [
                    Step(Action.COPY),
                    Step(Action.COPY, positions["id"]),
                    Step(Action.LITERAL, 0, schema.String.build(name)),
                    Step(Action.AS_TEXT, positions[old], unit.encode()),
                ]
                yield self._shape(members, steps)

    def _plan_lost_data(self) -> None:
        members = [
            _Member(Source(DataType.I64), _START_TIME),
            self._number("eventThread", DataType.U32, _THREAD_POOL),
            self._number("amount", DataType.U32, 1),
        ]
        declared = Class("jdk.DataLoss", tuple(each.field for each in members), EVENT)
        steps = [Step(Action.COPY, at) for at in range(len(members))]
        self._add_event(_LOST_DATA_ID, declared, [self._shape(members, steps)])

    def _members(self, producer: Any, index: int, modern: Modern, depth: int) -> Iterator[_Member]:
        if depth > _MAX_NESTING:
            raise ValueError(f"its structs nest past the limit of {_MAX_NESTING} levels")
        for old in producer.structs[index]:
            name = modern.fields.get(old.name, old.name)
            is_array = old.data_type in (DataType.ARRAY, DataType.STRUCT_ARRAY)
            if old.data_type not in (DataType.STRUCT, DataType.STRUCT_ARRAY):
                data_type = old.index if is_array else old.data_type
                source, field = self._number(name, data_type, old.content_type)
            elif name == "object" and "objectClass" in modern.fields.values() and not depth:
                yield from self._members(producer, old.index, modern, 1)  # JRockit wraps these
                continue
            else:
                is_frame = (modern.name, name) == (jdk.STACK_TRACE, "frames")
                shape, key = self._struct(producer, old.index, is_frame, depth + 1)
                source, field = Source(_STRUCT, target=shape), Field(name, key)
            if (modern.name, name) == (jdk.CLASS, "classLoader") and field.type == jdk.CLASS:
                field = field._replace(type=_CLASS_LOADER)
            field = field._replace(array=is_array, annotations=field.annotations + _labels(old))
            yield _Member(source._replace(is_array=is_array), field)

    def _number(self, name: str, data_type: int, content_type: int) -> _Member:
        """Or any other value that is not a struct."""
        if content_type in self._positions and DataType.I8 <= data_type <= DataType.U64:
            at = self._positions[content_type]
            return _Member(Source(data_type, target=at), jdk.reference(name, self._pool_keys[at]))
        annotations = [_UNITS[content_type]] if content_type in _UNITS else []
        annotations += [jdk.annotate("Unsigned")] * (data_type == DataType.U64)
        return _Member(
            Source(data_type), Field(name, _NEW_TYPES[data_type], False, False, (*annotations,))
        )

    def _struct(self, producer: Any, index: int, is_frame: bool, depth: int) -> tuple[int, str]:
        if (id(producer), index) not in self._structs:
            modern = names.STACK_FRAME if is_frame else Modern(f"{producer.uri}Struct{index}", {})
            members = list(self._members(producer, index, modern, depth))
            if not members:
                raise ValueError("a field's struct is empty")
            key = self._new_key(modern.name)
            self._structs[id(producer), index] = self._declare(key, modern.name, members), key
        return self._structs[id(producer), index]


def _modern_pool(producer: Any, pool: Any) -> Modern:
    if producer.uri.startswith(names.JVM_PRODUCERS):
        return names.POOLS.get(pool.name, Modern(f"jdk.types.{pool.name}", {}))
    return Modern(producer.uri + pool.name, {})


def _is_alias(producer: Any, pool: Any) -> bool:
    """Whether the pool is just another way to refer to a thread."""
    first_types = [field.content_type for field in producer.structs[pool.struct][:1]]
    return pool.name in names.THREAD_ALIASES and first_types == [_THREAD_POOL]


def _is_varint(field: Field) -> bool:
    return not field.array and (field.pooled or field.type in _VARINTS)


def _fits(field: Field, wanted: Field) -> bool:
    if (field.name, field.pooled, field.array) != (wanted.name, wanted.pooled, wanted.array):
        return False
    return field.type == wanted.type or (wanted.type, field.type) == ("int", "short")


def _labels(described: Any) -> tuple[Annotation, ...]:
    texts = {"Label": described.label, "Description": described.description}
    return tuple(jdk.annotate(name, text) for name, text in texts.items() if text)
