"""Format 0.9."""

import gzip
import struct

import pytest

import jfrtool
from jfrtool.formats.jfr import legacy_schema
from support.command import collapsed, error_of, info
from support.legacy_recordings import OldChunk
from support.recordings import START_NS, write
from support.requirements import need_shared


def test_a_key_means_what_the_next_checkpoint_says(tmp_path):
    chunk = OldChunk()
    chunk.sample(ticks=10).checkpoint(ticks=20, method="early")
    chunk.sample(ticks=21).sample(ticks=30).checkpoint(ticks=30, method="late").sample(ticks=31)
    assert collapsed(write(tmp_path / "old.jfr", chunk), "--strict") == {
        "a.A.early": 1,
        "a.A.late": 3,
    }


def test_events_get_modern_fields(tmp_path):
    chunk = OldChunk().monitor(start_ticks=2000, end_ticks=5000).checkpoint(ticks=9000)
    (event,) = jfrtool.open(write(tmp_path / "old.jfr", chunk)).events()
    assert event.type_name == "jdk.JavaMonitorEnter"
    assert (event.startTime - START_NS, event.duration) == (2 * 10**9, 3 * 10**9)
    assert (event.monitorClass.name, event.offsets, event.note) == ("a/A", [-1, 2], "😀")
    for thread in (event.eventThread, event.previousOwner):
        assert (thread.javaName, thread.osThreadId, thread.javaThreadId) == ("main", 4321, 77)
    assert event.stackTrace.frames[0].lineNumber == -1


def test_lost_data_is_reported(tmp_path):
    chunk = OldChunk().record(2, struct.pack(">qII", 5, 4321, 640)).checkpoint(ticks=9)
    assert info(write(tmp_path / "old.jfr", chunk))["lost"] == {
        "bytes of events that the JVM dropped": 640
    }


def test_reading_goes_on_at_the_checkpoint_after_a_bad_record(tmp_path):
    chunk = OldChunk().sample(ticks=1)
    offset = len(chunk.body) + legacy_schema.HEADER_SIZE
    chunk.body += bytes(12)
    path = write(tmp_path / "old.jfr", chunk.checkpoint(ticks=2).sample(ticks=3))
    assert collapsed(path) == {"a.A.run": 2}
    assert [(each["offset"], each["lost_bytes"]) for each in info(path)["damage"]] == [(offset, 12)]


def test_a_cut_chunk_says_why_it_is_lost(tmp_path):
    whole = bytes(OldChunk().sample(ticks=1).checkpoint(ticks=2))
    assert "metadata, which comes last" in error_of("info", write(tmp_path / "old.jfr", whole[:90]))
    assert collapsed(write(tmp_path / "old.jfr", whole, whole[:-30], whole)) == {"a.A.run": 2}


def test_jrockit():
    path = need_shared("corpus/files/jmc-transitions_R28.2.jfr")
    facts = info(path, "--strict")
    assert facts["profiles"]["cpu"]["total"] == facts["events"]["jdk.ExecutionSample"] == 1262
    assert facts["events"]["http://www.oracle.com/jrockit/jvm/vm/sync/event_wait"] == 612
    assert facts["hottest_methods"][0]["name"].endswith("LockThread.doWork")


@pytest.mark.parametrize("name", ["jmc-8u40.jfr", "async-profiler-1.6.jfr"])
def test_the_schema_builds_the_metadata_that_it_parses(name):
    content = need_shared(f"corpus/files/{name}").read_bytes()
    content = content if content.startswith(b"FLR") else gzip.decompress(content)
    body = content[legacy_schema.Header.parse(content).metadata_offset + 8 :]
    parsed = legacy_schema.MetadataBody.parse(body)
    assert legacy_schema.MetadataBody.parse(legacy_schema.MetadataBody.build(parsed)) == parsed


def test_settings_give_the_sampling_period():
    path = need_shared("corpus/files/jmc-parallel-gc_cpu.jfr")
    settings = jfrtool.open(path).events("jdk.ActiveSetting")
    assert "10 ms" in {each.value for each in settings if each.name == "period"}
    assert collapsed(path, "--total").total() == 272 * 10 * 10**6
