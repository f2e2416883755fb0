"""Which events make each profile, and what they weigh."""

import pytest

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import Field
from support.command import collapsed, error_of, info, jfrtool
from support.recordings import STACK, THREAD, ChunkBuilder, span, write

MS = 10**6


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rec.jfr"


def test_a_jvms_samples_stand_for_its_period(path):
    write(path, ChunkBuilder().sample("work", repeat=3).setting("period", "20 ms"))
    assert collapsed(path) == collapsed(path, "--count") == {"work": 3}
    assert collapsed(path, "--total") == {"work": 60 * MS}


def test_a_total_is_never_guessed(path):
    write(path, ChunkBuilder().sample("work"))
    assert "leave out --total" in error_of("convert", path, "--flat", "--total")


def test_a_hardware_counter_is_not_time(path):
    chunk = ChunkBuilder(from_jvm=False).sample("work")
    write(path, chunk.setting("event", "cache-misses").setting("interval", "1000"))
    assert "taken on cache-misses" in jfrtool("convert", path, "--flat").stderr
    assert "leave out --total" in error_of("convert", path, "--flat", "--total")


def test_a_profilers_samples_are_cpu_or_wall_by_state(path):
    chunk = ChunkBuilder(from_jvm=False).sample("busy", repeat=2)
    chunk.sample("running", state="STATE_RUNNABLE").sample("asleep", state="STATE_SLEEPING")
    chunk.event("profiler.WallClockSample", stackTrace="idle", state="STATE_SLEEPING", samples=40)
    write(path, chunk.setting("interval", "0").setting("wall", str(200 * MS)))
    assert collapsed(path, "--total") == {"busy": 20 * MS}
    assert collapsed(path, "--wall") == {"running": 1, "asleep": 1, "idle": 40}
    assert collapsed(path, "--wall", "--count") == {"running": 1, "asleep": 1, "idle": 1}
    sleeping = collapsed(path, "--wall", "--total", "--state", "sleeping")
    assert sleeping == {"asleep": 200 * MS, "idle": 8000 * MS}


@pytest.mark.parametrize(("event", "interval_ms"), [("cpu", 10), ("wall", 50)])
def test_an_old_profilers_samples_go_by_its_setting(path, event, interval_ms):
    chunk = ChunkBuilder(from_jvm=False).sample("work", state="STATE_RUNNABLE")
    write(path, chunk.setting("event", event).setting("interval", "0"))
    assert list(info(path)["profiles"]) == [event]
    assert collapsed(path, "--total") == {"work": interval_ms * MS}


def test_one_source_for_each_stretch_of_time(path, tmp_path):
    profiler = ChunkBuilder(0.1, from_jvm=False).event(
        "datadog.ExecutionSample", stackTrace="datadog", weight=1
    )
    same_time = ChunkBuilder().sample("hidden")
    later = ChunkBuilder(10.05).sample("later")
    both = ChunkBuilder(30).sample("biased").event("jdk.CPUTimeSample", stackTrace="timed")
    write(path, same_time, profiler, later, both)
    assert collapsed(path) == {"datadog": 1, "later": 1, "timed": 1}
    assert "jdk.ExecutionSample covers the same time" in jfrtool("convert", path, "--flat").stderr
    other_process = write(tmp_path / "other.jfr", same_time)
    assert collapsed(path, other_process)["hidden"] == 1


def test_datadog_allocations_are_scaled(path):
    chunk = ChunkBuilder(from_jvm=False)
    chunk.event("datadog.ObjectSample", stackTrace="make", objectClass="a/B", size=24, weight=2.5)
    assert collapsed(write(path, chunk)) == {"make;a.B": 60}


def test_durations_follow_the_tick_rate(path):
    chunk = ChunkBuilder(ticks_per_second=2_400_000_000)
    chunk.event("jdk.JavaMonitorEnter", duration=2400, stackTrace="wait", monitorClass="a/Lock")
    chunk.event("jdk.FileRead", duration=24, stackTrace="read")
    chunk.declare(jdk.event("jdk.SocketRead", "Read", span(unit="MILLISECONDS"), THREAD, STACK))
    write(path, chunk.event("jdk.SocketRead", duration=2, stackTrace="receive"))
    assert collapsed(path, "--lock") == {"wait;a.Lock": 1000}
    assert collapsed(path, "--io") == {"read": 10, "receive": 2 * MS}
    assert collapsed(path, "--event", "JavaMonitorEnter") == {"wait": 1}


def test_live_objects(path):
    chunk = ChunkBuilder(from_jvm=False)
    chunk.event("profiler.LiveObject", stackTrace="keep", objectClass="[[La/B;", allocationSize=48)
    assert collapsed(write(path, chunk), "--live") == {"keep;a.B[][]": 48}


def test_leaks_pair_by_address_and_time_across_chunks(path):
    first, second = ChunkBuilder(from_jvm=False), ChunkBuilder(10, from_jvm=False)
    first.event("profiler.Free", at_s=2, address=1, eventThread="other")
    for address, name in enumerate(["freed", "freed_later", "kept", "reused"], 1):
        first.event("profiler.Malloc", at_s=1, address=address, size=address, stackTrace=name)
    second.event("profiler.Free", address=2).event("profiler.Free", address=4)
    second.event("profiler.Malloc", address=4, size=50, stackTrace="grown")
    write(path, second, first)
    assert collapsed(path, "--nativemem").total() == 60
    assert collapsed(path, "--leak") == {"kept": 3, "grown": 50}
    assert collapsed(path, "--leak", "--thread", "main", "--to", "5s") == {"kept": 3}


def test_no_leak_is_told_from_no_match(path):
    chunk = ChunkBuilder(from_jvm=False)
    chunk.event("profiler.Malloc", at_s=2, address=1, size=8, stackTrace="make")
    write(path, chunk.event("profiler.Free", at_s=3, address=1))
    leaks = "convert", path, "--flat", "--leak"
    assert "all was freed" in error_of(*leaks)
    assert "all that matches was freed" in error_of(*leaks, "--from", "1s")
    assert "has nothing that matches" in error_of(*leaks, "--from", "4s")
    assert "has nothing that matches" in error_of(*leaks, "-I", "other")


def test_a_free_in_another_container_is_no_match(path):
    pods = [ChunkBuilder(from_jvm=False), ChunkBuilder(1, from_jvm=False)]
    for started, chunk in enumerate(pods):
        fields = Field("pid", "long"), Field("jvmStartTime", "long")
        chunk.declare(jdk.event("jdk.JVMInformation", "JVM", *fields))
        chunk.event("jdk.JVMInformation", pid=1, jvmStartTime=started)
    pods[0].event("profiler.Malloc", address=1, size=8, stackTrace="make")
    pods[1].event("profiler.Free", address=1)
    assert collapsed(write(path, *pods), "--leak") == {"make": 8}


def test_leaks_without_frees_are_flagged(path):
    write(path, ChunkBuilder().event("profiler.Malloc", address=1, size=8, stackTrace="make"))
    assert "no frees were recorded" in jfrtool("convert", path, "--flat", "--leak").stderr


def test_weightless_events_are_not_an_empty_result(path):
    write(path, ChunkBuilder().event("jdk.FileRead", stackTrace="read"))
    assert "--count" in error_of("convert", path, "--flat")


def test_a_missing_profile_lists_what_there_is(path):
    write(path, ChunkBuilder().sample("work").event("jdk.FileRead", duration=1))
    assert "no alloc profile; try --cpu, --io" in error_of("convert", path, "--flat", "--alloc")
    assert "it has jdk.FileRead" in error_of("convert", path, "--flat", "--event", "jdk.FileReed")
    write(path, ChunkBuilder().event("jdk.GCPhasePause"))
    assert "--event takes jdk.GCPhasePause" in error_of("convert", path, "--flat")


def test_merged_processes_do_not_hide_each_other(path, tmp_path):
    profiler = ChunkBuilder(from_jvm=False).sample("one").event("jdk.JVMInformation", pid=11)
    jvm = ChunkBuilder().sample("two").event("jdk.JVMInformation", pid=22)
    jfrtool(
        "convert", write(tmp_path / "a.jfr", profiler), write(tmp_path / "b.jfr", jvm), "-o", path
    )
    assert collapsed(path) == {"one": 1, "two": 1}


def test_a_filtered_recording_keeps_its_frees(path, tmp_path):
    chunk = ChunkBuilder(from_jvm=False)
    for address in (1, 2):
        chunk.event("profiler.Malloc", address=address, size=8, stackTrace="make")
    write(path, chunk.event("profiler.Free", at_s=1, address=1, eventThread="other"))
    jfrtool("convert", path, "-I", "make", "--thread", "main", "-o", tmp_path / "out.jfr")
    assert collapsed(tmp_path / "out.jfr", "--leak") == {"make": 8}


def test_a_recording_that_is_read_twice_is_flagged(path, tmp_path):
    jfrtool("convert", write(path, ChunkBuilder().sample("work")), "--jfr", cwd=tmp_path)
    assert "rec.out.jfr seems to repeat rec.jfr" in jfrtool("convert", tmp_path, "--flat").stderr
