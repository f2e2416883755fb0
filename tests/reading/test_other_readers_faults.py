"""Faults that users have reported against other readers, each on its smallest input."""

import subprocess
import sys

import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import STRING, Field, Metadata
from support import command
from support.command import collapsed, info
from support.recordings import START_NS, ChunkBuilder, write
from support.requirements import need_shared

NOTE = jdk.event("test.Note", "Note", Field("text", STRING))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rec.jfr"


def test_ids_do_not_leak_across_chunks(path):
    first, second = ChunkBuilder().sample("a.A.one;a.A.two"), ChunkBuilder(20).sample("b.B.three")
    lacking = ChunkBuilder(40).sample(1)
    assert first.pools[jdk.STACK_TRACE].keys() == second.pools[jdk.STACK_TRACE].keys() == {1}
    stacks = collapsed(write(path, first, second, lacking))
    assert stacks == {"a.A.one;a.A.two": 1, "b.B.three": 1, "[no stack]": 1}


def test_each_chunk_has_its_own_clock(path):
    fast = ChunkBuilder(start_ticks=7 * 10**15, ticks_per_second=2_400_000_000)
    slow = ChunkBuilder(start_ticks=-5)
    for chunk, name in ((fast, "fast"), (slow, "slow")):
        chunk.sample(f"early_{name}", at_s=1).sample(name, at_s=5).sample(f"late_{name}", at_s=9)
    write(path, fast, slow)
    assert collapsed(path, "--from", "4s", "--to", "6s") == {"fast": 1, "slow": 1}
    times = [event.startTime - START_NS for event in jfrtool.open(path).events()]
    assert times == [10**9, 5 * 10**9, 9 * 10**9] * 2


def test_states_are_matched_by_name_in_each_chunk(path):
    first, second = ChunkBuilder(), ChunkBuilder(20)
    first.sample("ran_1", state="STATE_RUNNABLE").sample("slept_1", state="STATE_SLEEPING")
    second.sample("slept_2", state="STATE_SLEEPING").sample("ran_2", state="STATE_RUNNABLE")
    assert collapsed(write(path, first, second), "--state", "runnable") == {"ran_1": 1, "ran_2": 1}


def test_fields_are_found_by_name(path):
    chunk = ChunkBuilder().sample("a.A.outer;a.A.inner", thread="worker")
    content = chunk.content()
    extra = {
        "jdk.ExecutionSample": (Field("contextId", "long"), 2**40),
        jdk.THREAD: (Field("note", STRING), "added"),
        jdk.METHOD: (Field("ratio", "double"), 0.5),
        jdk.STACK_TRACE: (Field("hash", "short"), -3),
    }
    for name, (field, _) in extra.items():
        chunk.declare(
            chunk.classes[name]._replace(fields=(field, *chunk.classes[name].fields[::-1]))
        )
    event, checkpoint = content.records
    event.values = [extra[event.type][1], *event.values[::-1]]
    for name, entries in checkpoint.pools:
        if name in extra:
            entries[:] = [(key, [extra[name][1], *value[::-1]]) for key, value in entries]
    content.metadata = Metadata.declare(chunk.classes.values())
    write(path, schema.Chunk.build(content))
    assert collapsed(path, "-t") == {"[worker tid=100];a.A.outer;a.A.inner": 1}


def test_every_string_encoding(path):
    chunk = ChunkBuilder()
    chunk.declare(NOTE)
    chunk.pools[STRING][0] = "pooled 😀"
    stored = [
        None,
        "",
        schema.PooledString(0),
        "utf-8 😀",
        schema.Utf16("😀 \ud800"),
        schema.Latin1("é"),
    ]
    for text in [*stored, "\x7f"]:
        chunk.event("test.Note", text=text)
    # The schema never builds tag 1, which is two bytes shorter than this.
    write(path, bytes(chunk).replace(b"\x03\x01\x7f", b"\x01\x00\x00"))
    read = [event.text for event in jfrtool.open(path).events()]
    assert read == [None, "", "pooled 😀", "utf-8 😀", "😀 \ufffd", "é", ""]


def test_pool_keys_are_64_bits_wide(path):
    chunk = ChunkBuilder()
    keys = {1: "one", 2**32 + 1: "wide", 2**64 - 1: "negative"}
    for key, name in keys.items():
        chunk.pools[jdk.STACK_TRACE][key] = [False, [chunk.frame("", name)]]
        chunk.sample(key)
    assert collapsed(write(path, chunk)) == dict.fromkeys(keys.values(), 1)


@pytest.mark.parametrize("method_key", [1, 2**20, 2**48, 2**49, 2**56, 2**64 - 1])
@pytest.mark.parametrize("line", [0, 200, -1])
def test_frames_of_any_width(path, method_key, line):
    chunk = ChunkBuilder()
    method = chunk.pools[jdk.METHOD].pop(chunk.method("a/A", "wide"))
    other = chunk.frame("a/A", "other")
    chunk.pools[jdk.METHOD] = {7: chunk.pools[jdk.METHOD][other[0]], method_key: method}
    wide, other = [method_key, line, line, 1], [7, *other[1:]]
    chunk.sample([other, wide] * 10).sample([other, wide] * 9 + [wide])
    pair = "a.A.other;a.A.wide;"
    assert collapsed(write(path, chunk)) == {(pair * 10)[:-1]: 1, pair * 9 + "a.A.wide": 1}


def test_pools_add_up_over_checkpoints_and_missing_stacks_are_counted(path):
    content = ChunkBuilder().sample("first").sample("second").sample(99, repeat=3).content()
    pools = dict(content.records[-1].pools)
    later = pools[jdk.STACK_TRACE].pop()
    content.records.append(schema.Checkpoint([(jdk.STACK_TRACE, [later])]))
    done = command.jfrtool("convert", write(path, schema.Chunk.build(content)), "--collapsed")
    assert command.parse_collapsed(done.stdout) == {"first": 1, "second": 1, "[no stack]": 3}
    assert "lacks the stack of 3 events" in done.stderr


def test_new_metadata_keeps_the_pools(path):
    chunk = ChunkBuilder()
    chunk.declare(NOTE)
    chunk.pools[STRING][5] = "pooled before"
    early = bytes(chunk.event("test.Note", text=schema.PooledString(5)))
    chunk.declare(NOTE._replace(name="test.Later"))
    declared = Metadata.declare(chunk.classes.values())
    body = schema.Values(declared).of["test.Later"].build([0, schema.PooledString(5)])
    more = schema.metadata_record(declared, 2) + schema.Record.build(
        (declared.ids["test.Later"], body)
    )
    header = schema.Header.parse(early) | {"size": len(early + more), "metadata_offset": len(early)}
    write(path, schema.Header.build(header), early[schema.HEADER_SIZE :], more)
    events = [(each.type_name, each.text) for each in jfrtool.open(path, strict=True).events()]
    assert events == [("test.Note", "pooled before"), ("test.Later", "pooled before")]


def test_an_empty_pool_is_read_and_never_written(path, tmp_path):
    content = ChunkBuilder().sample("work").content()
    content.records[-1].pools.insert(0, ("jdk.types.Package", []))
    assert collapsed(write(path, schema.Chunk.build(content)), "--strict") == {"work": 1}
    command.jfrtool("convert", path, "-o", tmp_path / "out.jfr")
    (written,) = schema.File.parse((tmp_path / "out.jfr").read_bytes())
    assert all(entries for _, entries in written.records[-1].pools)


def test_a_file_past_4_gib(path):
    """Each chunk is mostly one pad, and the pads are holes, so the file takes no disk."""
    size = 2**30
    with path.open("wb") as out:
        for number in range(5):
            chunk = bytes(ChunkBuilder(20 * number).sample(f"chunk_{number}"))
            out.write(schema.Header.build(schema.Header.parse(chunk) | {"size": size}))
            out.write(chunk[schema.HEADER_SIZE :] + schema.Varint.build(size - len(chunk)) + b"\1")
            out.truncate(out.seek(size * (number + 1)))
    assert collapsed(path, "--strict") == {f"chunk_{number}": 1 for number in range(5)}


def test_one_large_event(path):
    chunk = ChunkBuilder()
    chunk.declare(NOTE)
    dump = "thread dump\n" * 500_000
    (event,) = jfrtool.open(write(path, chunk.event("test.Note", text=dump))).events()
    assert event.text == dump


def test_memory_follows_distinct_stacks_and_not_file_size(path):
    chunk = ChunkBuilder()
    for number in range(50):
        chunk.sample(f"main;work_{number}", repeat=200)
    content = bytes(chunk)
    script = (
        "import jfrtool, sys; print(jfrtool.open(sys.argv[1]).profile().total);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peaks_kib = {}
    for repeats in (10, 1000):
        write(path, content * repeats)
        total, peak = subprocess.check_output([sys.executable, "-c", script, path]).split()
        assert int(total) == 10_000 * repeats
        peaks_kib[repeats] = int(peak)
    # Keeping as little as one byte for each event would break this.
    assert peaks_kib[1000] - peaks_kib[10] < 10_000 * 990 / 1024


def test_datadog_events_are_a_profile(path):
    chunk = ChunkBuilder(from_jvm=False)
    chunk.event("datadog.ExecutionSample", stackTrace="work", state="RUNNABLE", weight=3)
    assert collapsed(write(path, chunk)) == {"work": 3}


def test_wall_samples_count_their_batch():
    path = need_shared("corpus/files/grafana-wall.jfr.gz")
    batches = [event.samples for event in jfrtool.open(path).events("profiler.WallClockSample")]
    assert sum(batches) > len(batches)
    assert collapsed(path).total() == sum(batches)


def test_says_what_it_chose_and_what_else_there_is():
    path = need_shared("corpus/files/grafana-cortex-dev-01__kafka-0__cpu_lock0_alloc0__0.jfr.gz")
    assert command.jfrtool("convert", path, "--flat").stderr.splitlines() == [
        "cpu profile: 582 samples, from jdk.ExecutionSample",
        "also in the recording: --alloc --lock",
    ]


def test_allocations_weigh_their_tlab(path):
    chunk = ChunkBuilder()
    for stack, own, tlab in (("small", 16, 500_000), ("large", 4000, 4096), ("sampled", 64, 0)):
        values = {"objectClass": "[B", "allocationSize": own, "tlabSize": tlab}
        chunk.event("jdk.ObjectAllocationInNewTLAB", stackTrace=stack, **values)
    chunk.event("jdk.ObjectAllocationOutsideTLAB", stackTrace="huge", allocationSize=2**33)
    done = command.jfrtool("convert", write(path, chunk), "--collapsed")
    assert command.parse_collapsed(done.stdout) == {
        "small;byte[]": 500_000,
        "large;byte[]": 4096,
        "sampled;byte[]": 64,
        "huge": 2**33,
    }
    assert "in bytes" in done.stderr


def test_two_allocation_families_are_not_added():
    path = need_shared("corpus/files/jmc-jdk21.jfr")
    recording = jfrtool.open(path)
    inside = sum(each.tlabSize for each in recording.events("jdk.ObjectAllocationInNewTLAB"))
    outside = sum(e.allocationSize for e in recording.events("jdk.ObjectAllocationOutsideTLAB"))
    assert info(path)["profiles"]["alloc"] == {"unit": "bytes", "total": inside + outside}
    said = command.jfrtool("convert", path, "--alloc", "--flat").stderr
    assert "jdk.ObjectAllocationSample covers the same time, and is left out" in said


def test_empty_and_null_stacks_are_visible(path):
    chunk = ChunkBuilder().sample([]).sample(0).sample([[77, 0, 0, 0]])
    chunk.sample(chunk.stack([], truncated=True))
    assert collapsed(write(path, chunk)) == {"[no stack]": 2, "[unknown]": 1, "[truncated]": 1}
