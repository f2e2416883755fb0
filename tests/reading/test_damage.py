"""A damaged file gives all that is intact, and says where and how much was lost."""

import gzip
import random

import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import Class, Field, Metadata
from support import command, peers
from support.command import collapsed, error_of, info
from support.recordings import ChunkBuilder, write
from support.requirements import need_shared

FIRST, MIDDLE, LAST = (
    bytes(ChunkBuilder(20 * at).sample(f"main;{name}", repeat=5))
    for at, name in enumerate(["first", "middle", "last"])
)
GOOD = {"main;first": 5, "main;last": 5}
ALL = GOOD | {"main;middle": 5}
EVENTS_START = schema.HEADER_SIZE + len(
    schema.metadata_record(ChunkBuilder().content().metadata, 1)
)
EVENT_SIZE = MIDDLE[EVENTS_START]
CHECKPOINT = schema.Header.parse(MIDDLE).checkpoint_offset


def with_header(**changes):
    return schema.Header.build(schema.Header.parse(MIDDLE) | changes) + MIDDLE[schema.HEADER_SIZE :]


def with_bytes(offset, replacement):
    return MIDDLE[:offset] + replacement + MIDDLE[offset + len(replacement) :]


# What becomes of the middle chunk; the stacks that it still gives; the first damage's offset in
# the chunk, and the bytes lost there.
DAMAGE = {
    "garbage in its place": (b"not a chunk" * 9, {}, 0, 99),
    "garbage after it": (MIDDLE + bytes(50), {"main;middle": 5}, len(MIDDLE), 50),
    "magic lost": (with_bytes(0, b"\xff"), {}, 0, len(MIDDLE)),
    "cut in its header": (MIDDLE[:30], {}, 0, 30),
    "cut in its metadata": (MIDDLE[:200], {}, 0, 200),
    "cut before its pools": (
        MIDDLE[:CHECKPOINT],
        {"[no stack]": 5},
        CHECKPOINT,
        len(MIDDLE) - CHECKPOINT,
    ),
    "unknown format": (with_header(major=7), {}, 0, len(MIDDLE)),
    "no tick rate": (with_header(ticks_per_second=0), {}, 0, len(MIDDLE)),
    "size of zero": (with_header(size=0), {"main;middle": 5}, 0, None),
    "unfinished": (with_header(state=3), {"main;middle": 5}, len(MIDDLE), None),
    "never closed": (
        with_header(size=2**30, metadata_offset=0, checkpoint_offset=0)[:CHECKPOINT],
        {"[no stack]": 5},
        0,
        None,
    ),
    "chain broken": (with_header(checkpoint_offset=EVENTS_START), {"main;middle": 5}, 0, None),
    "metadata corrupt": (with_bytes(80, b"\xff" * 20), {}, 0, len(MIDDLE)),
    "an event of size zero": (
        with_bytes(EVENTS_START + 2 * EVENT_SIZE, b"\0"),
        {"main;middle": 2},
        EVENTS_START + 2 * EVENT_SIZE,
        3 * EVENT_SIZE,
    ),
    "an event that overruns": (
        with_bytes(EVENTS_START + EVENT_SIZE - 1, b"\x80"),
        {"main;middle": 4},
        EVENTS_START,
        EVENT_SIZE,
    ),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("place", ["between", "at the end"])
def test_what_is_intact_is_read(tmp_path, kind, place):
    middle, stacks, offset, lost = DAMAGE[kind]
    before, after = (FIRST, LAST) if place == "between" else (FIRST + LAST, b"")
    path = write(tmp_path / "broken.jfr", before, middle, after)
    done = command.jfrtool("convert", path, "--collapsed")
    assert command.parse_collapsed(done.stdout) == GOOD | stacks
    (damage,) = info(path)["damage"]
    assert (damage["offset"], damage["lost_bytes"]) == (len(before) + offset, lost)
    assert f"warning: {path}: at offset {len(before) + offset}," in done.stderr
    assert lost is None or f"({lost} bytes lost)" in done.stderr
    assert f"at offset {len(before) + offset}" in error_of("convert", path, "--flat", "--strict")


def test_a_repaired_file_opens_in_the_jdk(tmp_path):
    parts = [part for middle, *_ in DAMAGE.values() for part in (FIRST, middle)]
    broken, repaired = write(tmp_path / "broken.jfr", *parts), tmp_path / "repaired.jfr"
    command.jfrtool("convert", broken, "-o", repaired)
    stacks = collapsed(repaired, "--strict")
    assert stacks == collapsed(broken)
    for version in peers.JDK_VERSIONS:
        assert peers.jfr_summary(version, repaired) == {"jdk.ExecutionSample": stacks.total()}
        assert peers.jfr_stacks(version, repaired) == {
            stack: count for stack, count in stacks.items() if stack != "[no stack]"
        }


def test_a_real_recording_cut_anywhere_keeps_more_as_it_grows(tmp_path):
    whole = need_shared("corpus/files/jmc-flush_metadata.jfr").read_bytes()
    path, counts = tmp_path / "cut.jfr", []
    for tenths in range(2, 11):
        write(path, whole[: len(whole) * tenths // 10 - 1])
        with pytest.warns(jfrtool.DamageWarning):
            counts.append(sum(jfrtool.open(path).event_counts.values()))
    complete = sum(jfrtool.open(write(path, whole), strict=True).event_counts.values())
    assert counts == sorted(counts)
    assert counts[0] > 0
    assert counts[-1] == complete
    command.jfrtool("convert", write(path, whole[: len(whole) // 2]), "-o", tmp_path / "out.jfr")
    assert peers.jfr_summary(25, tmp_path / "out.jfr") == info(path)["events"]
    assert "jdk.ActiveSetting {" in peers.jfr(25, "print", tmp_path / "out.jfr")


def test_a_bad_first_chunk(tmp_path):
    assert collapsed(write(tmp_path / "rec.jfr", b"\0\0\0\0", MIDDLE[4:], FIRST, LAST)) == GOOD


def test_a_cut_archive_gives_what_it_holds(tmp_path):
    noise = random.Random(0).randbytes(200_000)
    path = write(tmp_path / "rec.jfr.gz", gzip.compress(FIRST + LAST + noise)[:-100_000])
    done = command.jfrtool("convert", path, "--collapsed")
    assert command.parse_collapsed(done.stdout) == GOOD
    assert "the compressed data is cut short" in done.stderr


def test_a_wrong_checksum_is_not_silent(tmp_path):
    packed = gzip.compress(FIRST)
    path = write(tmp_path / "rec.jfr.gz", packed[:-8], b"\0\0\0\0", packed[-4:])
    assert "CRC" in error_of("convert", path, "--flat", "--strict")


def test_a_malformed_pool_loses_only_what_follows_in_it(tmp_path):
    chunk = ChunkBuilder().sample("kept").sample("unnamed")
    chunk.pools[jdk.SYMBOL] = chunk.pools.pop(jdk.SYMBOL)
    path = write(tmp_path / "rec.jfr", bytes(chunk).replace(b"\3\7unnamed", b"\x09\7unnamed"))
    done = command.jfrtool("convert", path, "--collapsed")
    assert command.parse_collapsed(done.stdout) == {"kept": 1, "[unknown]": 1}
    assert "1 constant pool could not be decoded (10 bytes lost)" in done.stderr


def test_a_chain_of_checkpoints_that_loops(tmp_path):
    body = schema.Values(ChunkBuilder().content().metadata).checkpoint
    size = len(schema.Record.build((1, body.build({"delta": 5, "pools": []}))))
    ring = [schema.Record.build((1, body.build({"delta": n, "pools": []}))) for n in (size, -size)]
    length = len(MIDDLE) + sum(map(len, ring))
    path = write(
        tmp_path / "rec.jfr", with_header(size=length, checkpoint_offset=len(MIDDLE)), *ring
    )
    assert collapsed(path) == {"main;middle": 5}
    assert "chain of constant pools is broken" in info(path)["damage"][0]["cause"]


def test_a_flood_of_damage_is_summed_up(tmp_path):
    path = write(tmp_path / "rec.jfr", FIRST, MIDDLE[:70] * 500)
    assert command.jfrtool("convert", path, "--flat").stderr.count("warning") == 21
    assert len(info(path)["damage"]) == 500


def test_nothing_readable_is_one_line(tmp_path):
    assert "ends within its header" in error_of("info", write(tmp_path / "rec.jfr", MIDDLE[:30]))


def test_a_stack_past_the_limit_is_refused(tmp_path):
    chunk = ChunkBuilder()
    path = write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", "deep")] * 65_537))
    assert "limit of 65536 frames" in error_of("convert", path, "--flat")


def test_a_type_that_holds_itself_is_refused(tmp_path):
    chunk = ChunkBuilder().sample("work")
    chunk.declare(Class("test.Loop", (Field("inner", "long"),)))
    chunk.declare(jdk.event("test.Event", "Event", Field("loop", "test.Loop")))
    built = bytes(chunk.event("test.Event", loop=[1]))
    finite = schema.metadata_record(chunk.content().metadata, 1)
    chunk.declare(Class("test.Loop", (Field("inner", "test.Loop"),)))
    endless = schema.metadata_record(chunk.content().metadata, 1)
    assert len(endless) == len(finite)
    path = write(tmp_path / "rec.jfr", built.replace(finite, endless))
    assert info(path)["damage"][0]["cause"] == "1 event could not be decoded"


def test_metadata_nested_past_the_limit_is_refused(tmp_path):
    tree = ("leaf", {}, [])
    for _ in range(20):
        tree = ("branch", {}, [tree])
    record = schema.Record.build((0, schema.MetadataBody.build({"id": 1, "tree": tree})))
    header = with_header(size=schema.HEADER_SIZE + len(record), checkpoint_offset=0)
    path = write(tmp_path / "rec.jfr", header[: schema.HEADER_SIZE], record)
    assert "limit of 16 levels" in error_of("info", path)


def test_weights_past_64_bits_are_refused(tmp_path):
    chunk = ChunkBuilder().event("jdk.ObjectAllocationSample", weight=2**53, repeat=1025)
    assert "limit of 2^63" in error_of("convert", write(tmp_path / "rec.jfr", chunk), "--flat")


@pytest.mark.parametrize("type_id", [999, ChunkBuilder().type_id("long")])
def test_a_record_of_no_event_type_is_skipped_and_counted(tmp_path, type_id):
    record = schema.Record.build((type_id, b""))
    path = write(tmp_path / "rec.jfr", with_header(size=len(MIDDLE + record)), record)
    assert info(path, "--strict")["lost"] == {"records of undeclared types": 1}
    assert command.jfrtool("print", path, "--json").stdout.count("\n") == 5


def test_of_two_classes_with_one_id_the_later_counts(tmp_path):
    content = ChunkBuilder().sample("work").content()
    classes, ids = content.metadata.classes, content.metadata.ids
    shadowed = Class("test.Shadowed", (Field("a", "long"), Field("text", "java.lang.String")))
    content.metadata = Metadata(
        {shadowed.name: shadowed, **classes}, {shadowed.name: ids[jdk.SYMBOL], **ids}, {}
    )
    path = write(tmp_path / "rec.jfr", schema.Chunk.build(content))
    assert info(path)["hottest_methods"] == [{"name": "work", "self": 1, "total": 1}]
