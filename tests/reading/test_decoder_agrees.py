"""The C decoder reads what the construct schemas read, whatever the types are."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jfrtool
from jfrtool.formats.jfr import reader, schema
from jfrtool.formats.jfr.metadata import (
    EVENT,
    INTEGER_BITS,
    PRIMITIVES,
    STRING,
    Class,
    Field,
    Metadata,
)
from jfrtool.formats.jfr.records import raw_events
from jfrtool.formats.jfr.writer import merge
from support.requirements import need_shared

KEYS = st.one_of(st.integers(0, 5), st.sampled_from([2**32 + 1, 2**56, 2**63, 2**64 - 1]))
TEXTS = st.one_of(
    st.none(),
    st.text(max_size=200),
    st.text(st.characters(), max_size=40).map(schema.Utf16),
    st.text(st.characters(max_codepoint=255), max_size=20).map(schema.Latin1),
)
LEAVES = {
    **{
        name: st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for name, bits in INTEGER_BITS.items()
    },
    "boolean": st.booleans(),
    "char": st.characters(max_codepoint=0xFFFF),
    "float": st.floats(width=32),
    "double": st.floats(),
    STRING: st.one_of(TEXTS, KEYS.map(schema.PooledString)),
}


@st.composite
def metadata(draw):
    """Inline fields hold earlier types only, so values are finite. References go anywhere."""
    names = [f"test.Type{n}" for n in range(draw(st.integers(1, 5)))]
    classes = [Class(name) for name in PRIMITIVES]
    for at, name in enumerate(names):
        inline = st.tuples(st.sampled_from([*PRIMITIVES, *names[:at]]), st.just(False))
        pooled = st.tuples(st.sampled_from([STRING, *names]), st.just(True))
        kinds = draw(st.lists(st.one_of(inline, inline, pooled), min_size=1, max_size=5))
        arrays = st.sampled_from([False, False, True])
        fields = [Field(f"f{n}", *kind, draw(arrays)) for n, kind in enumerate(kinds)]
        classes.append(Class(name, tuple(fields), EVENT))
    classes = draw(st.permutations(classes))
    ids = st.lists(st.integers(2, 2**40), min_size=len(classes), max_size=len(classes), unique=True)
    by_name = {each.name: each for each in classes}
    return Metadata(by_name, dict(zip(by_name, draw(ids), strict=True)), {})


def values(declared, name):
    if name in LEAVES:
        return LEAVES[name]
    return st.tuples(*(field_values(declared, each) for each in declared.classes[name].fields))


def field_values(declared, field):
    one = KEYS if field.pooled else values(declared, field.type)
    is_varint = field.pooled or field.type in ("int", "long")
    return st.lists(one, max_size=90 if is_varint else 3) if field.array else one


@st.composite
def chunks(draw):
    declared = draw(metadata())
    names = [name for name in declared.classes if name not in PRIMITIVES]

    def entries(name):
        value = TEXTS if name == STRING else values(declared, name)
        return st.tuples(st.just(name), st.lists(st.tuples(KEYS, value), max_size=3))

    event = st.sampled_from(names).flatmap(
        lambda name: st.builds(schema.Event, st.just(name), values(declared, name))
    )
    pools = st.lists(st.sampled_from([STRING, *names]).flatmap(entries), max_size=3)
    records = draw(st.lists(st.one_of(event, st.builds(schema.Checkpoint, pools)), max_size=6))
    return schema.ChunkContent(declared, records, {"minor": draw(st.sampled_from([0, 1]))})


def comparable(value, strings):
    """Structs and arrays as lists, pooled strings as their text, and NaN as equal to itself."""
    if isinstance(value, list | tuple):
        return [comparable(each, strings) for each in value]
    if isinstance(value, schema.PooledString):
        return comparable(strings.get(value), strings)
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def assert_both_read_the_same(path):
    recording = jfrtool.open(path, strict=True)
    parsed = schema.File.parse(path.read_bytes())
    assert len(recording.chunks) == len(parsed)
    for entry, content in zip(recording.chunks, parsed, strict=True):
        pools = {}
        for record in content.records:
            for name, entries in getattr(record, "pools", ()):
                for key, value in entries:
                    pools.setdefault(name, {}).setdefault(key, value)
        strings = pools.get(STRING, {})
        events = [each for each in content.records if isinstance(each, schema.Event)]
        with entry.open(recording.observer) as chunk:
            assert chunk.metadata.to_tree() == content.metadata.to_tree()
            decoded = [(kind.name, each) for kind, each in raw_events(chunk, *entry.counts)]
            expected = [(each.type, each.values) for each in events]
            assert comparable(decoded, {}) == comparable(expected, strings)
            for name in chunk.metadata.classes:
                pool = pools.get(name, {})
                assert set(chunk.pool_keys(name)) == set(pool)
                constants = [chunk.constant(name, key) for key in pool]
                assert comparable(constants, {}) == comparable([*pool.values()], strings)


@settings(max_examples=150)
@given(st.lists(chunks(), min_size=1, max_size=2))
def test_any_recording(tmp_path, contents):
    path = tmp_path / "rec.jfr"
    path.write_bytes(schema.File.build(contents))
    assert_both_read_the_same(path)


def unfolded(value, depth):
    if isinstance(value, jfrtool.Record):
        return depth and [unfolded(value[name], depth - 1) for name in value.field_names]
    if isinstance(value, list):
        return [unfolded(each, depth) for each in value[:4]]
    return comparable(value, {})


@settings(max_examples=60)
@given(st.lists(chunks(), min_size=1, max_size=3))
def test_rewriting_keeps_any_event_and_what_it_refers_to(tmp_path, contents):
    before, after = tmp_path / "before.jfr", tmp_path / "after.jfr"
    before.write_bytes(schema.File.build(contents))
    merge([before], after)
    old, new = (
        [(each.type_name, unfolded(each, 4)) for each in jfrtool.open(path, strict=True).events()]
        for path in (before, after)
    )
    assert new == old
    assert_both_read_the_same(after)


@pytest.mark.parametrize("name", ["jfrs-profiler-alloc.jfr", "jfrs-recording.jfr"])
def test_real_recordings(name):
    assert_both_read_the_same(need_shared("corpus/files") / name)


@given(st.integers(0, 2**64 - 1))
def test_varints_take_at_most_nine_bytes(number):
    encoded = schema.Varint.build(number)
    assert len(encoded) == min(max(-(-number.bit_length() // 7), 1), 9)
    assert schema.Varint.parse(encoded) == number


def test_the_reader_takes_a_header_as_the_schema_builds_it():
    fields = {name: at for at, name in enumerate(reader.Header._fields) if name != "magic"}
    assert reader.Header.parse(schema.Header.build(fields))._asdict() == fields | {
        "magic": b"FLR\0"
    }
