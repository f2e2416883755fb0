"""Known types and fields, in shapes that no code expects. Byte fuzzing seldom gets here."""

import random

import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr.metadata import PRIMITIVES, STRING, Metadata
from jfrtool.formats.jfr.own_types import OWN_TYPES
from support.exercise import exercise
from support.fuzzing import seeds

ROUNDS = 150
_SAMPLES = {
    "boolean": [False, True],
    "byte": [0, -1],
    "char": ["a", "\ud800"],
    "float": [0.5, float("nan"), float("inf")],
    "double": [0.5, -1e300],
    "short": [0, 1, -1],
    "int": [0, 1, 2, -(2**31)],
    "long": [0, 1, 2, 2**63 - 1, -(2**63)],
    STRING: [None, "", "a/A", "[", "wall", "interval", "/x/y", "()L;", schema.PooledString(1)],
}


def bent(classes, chance):
    """Inline fields keep to primitives and their own type, so values stay finite."""
    classes = dict(classes)
    for name in chance.sample([name for name, each in classes.items() if each.fields], 6):
        fields = [*classes[name].fields]
        at = chance.randrange(len(fields))
        fields[at] = chance.choice(
            [
                fields[at]._replace(type=chance.choice(PRIMITIVES), pooled=False),
                fields[at]._replace(type=chance.choice([*classes]), pooled=True),
                fields[at]._replace(array=not fields[at].array),
                fields[at]._replace(
                    name=chance.choice(chance.choice([*classes.values()]).fields or fields).name
                ),
            ]
        )
        simple = len(fields) == 1 and chance.random() < 0.8
        classes[name] = classes[name]._replace(fields=(*fields,), simple=simple)
    return classes


def value(classes, name, chance):
    def one(field):
        return chance.randrange(4) if field.pooled else value(classes, field.type, chance)

    if name in _SAMPLES:
        return chance.choice(_SAMPLES[name])
    return [[one(f), one(f)] if f.array else one(f) for f in classes[name].fields]


def strange_recording(base, chance):
    classes = bent(base, chance)
    events = [name for name, each in classes.items() if each.is_event and chance.random() < 0.6]
    pools = [
        (name, [(key, value(classes, name, chance)) for key in (1, 2, 3)])
        for name, each in classes.items()
        if not each.super_type and (each.fields or name in PRIMITIVES)
    ]
    records = [schema.Event(name, value(classes, name, chance)) for name in events * 2]
    metadata = Metadata.declare(classes.values())
    return schema.Chunk.build(schema.ChunkContent(metadata, [*records, schema.Checkpoint(pools)]))


@pytest.mark.parametrize("producer", [0, 1])
def test_no_shape_gives_a_traceback(tmp_path, producer):
    base = {**OWN_TYPES.classes, **schema.Chunk.parse(seeds()[producer]).metadata.classes}
    for seed in range(ROUNDS):
        content = strange_recording(base, random.Random(seed))
        exercise(content, tmp_path)
        # Every event is well formed, however strange.
        before, after = (jfrtool.open(tmp_path / each, strict=True) for each in ("input", "output"))
        scrubbed = {"jfrtool.TracePattern", "jfrtool.Variable"} if len(content) % 2 else ()
        kept = {name: n for name, n in before.event_counts.items() if name not in scrubbed}
        assert after.event_counts == kept != {}
