"""Reads each export with the tool that it is meant for, as `{"root;leaf": weight}`."""

import json
import re
import subprocess
from collections import Counter

import pytest

from support.peers import TOOLS
from support.requirements import need, need_program


def _joined(names):
    return ";".join(name.replace(";", ":") for name in names)


def pprof(*args):
    command = [need_program("go"), "tool", "pprof", *map(str, args)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def pprof_stacks(path, *flags):
    samples, _, locations = pprof("-raw", *flags, path).partition("\nLocations\n")
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*) :0(?::0)? s=0\(\)$", locations, re.MULTILINE))
    stacks = Counter()
    for weight, ids in re.findall(r"^ *(\d+): ([\d ]+)$", samples, re.MULTILINE):
        stacks[_joined(names[each] for each in reversed(ids.split()))] += int(weight)
    return stacks


def speedscope_file(path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = TOOLS / "node_modules/speedscope/dist/release/file-format-schema.json"
    need(schema.exists(), "the npm package speedscope")
    file = json.loads(path.read_bytes())
    # The validator takes 30 microseconds a number, so of many stacks it sees only some.
    shortened = [each | {"samples": each["samples"][:50]} for each in file["profiles"]]
    jsonschema.validate(file | {"profiles": shortened}, json.loads(schema.read_bytes()))
    return file


def speedscope_stacks(path):
    file = speedscope_file(path)
    names = dict(enumerate(frame["name"] for frame in file["shared"]["frames"]))
    (profile,) = file["profiles"]
    assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
    stacks = Counter()
    for indexes, weight in zip(profile["samples"], profile["weights"], strict=True):
        stacks[_joined(names[index] for index in indexes)] += weight
    return stacks


def otlp_message(path):
    messages = pytest.importorskip("opentelemetry.proto.profiles.v1development.profiles_pb2")
    message = messages.ProfilesData.FromString(path.read_bytes())
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size
    return message


def otlp_stacks(path):
    message = otlp_message(path)
    tables = message.dictionary
    functions = [tables.string_table[each.name_strindex] for each in tables.function_table]
    names = [
        each.lines and functions[each.lines[0].function_index] for each in tables.location_table
    ]
    stacks = Counter()
    for resource in message.resource_profiles:
        for sample in resource.scope_profiles[0].profiles[0].samples:
            locations = [*tables.stack_table[sample.stack_index].location_indices]
            stacks[_joined(names[each] for each in reversed(locations))] += sum(sample.values)
    return stacks


def sql(path, query):
    """The rows of a query, in which the file is the table `t`."""
    with pytest.importorskip("duckdb").connect() as database:
        database.read_parquet(str(path)).create_view("t")
        return database.sql(query).fetchall()


def parquet_stacks(path, weight="sum(weight)"):
    stacks = Counter()
    for names, total in sql(path, f"SELECT stack, {weight} FROM t GROUP BY stack"):
        stacks[_joined(names)] += total
    return +stacks


READERS = {
    "pprof": pprof_stacks,
    "speedscope": speedscope_stacks,
    "otlp": otlp_stacks,
    "parquet": parquet_stacks,
}
