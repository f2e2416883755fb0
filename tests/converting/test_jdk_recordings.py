"""Recordings that JDK 25 makes during the test."""

import subprocess
import time
from pathlib import Path

import pytest

import jfrtool
from support import command, peers
from support.command import collapsed, info
from support.recordings import ChunkBuilder, write

SETTINGS = ",".join(
    [
        "settings=profile",
        "jdk.CPUTimeSample#enabled=true",
        "jdk.CPUTimeSample#throttle=10ms",
        "jdk.JavaExceptionThrow#enabled=true",
        "method-trace=Workload::traced",
    ]
)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    source = Path(__file__).with_name("Workload.java")
    subprocess.run([peers.jdk_tool(25, "javac"), "-d", folder, source], check=True)
    return folder


@pytest.fixture(scope="module")
def recording(classes):
    path = classes / "rec.jfr"
    option = f"-XX:StartFlightRecording=filename={path},{SETTINGS}"
    peers.java(option, "-cp", classes, "Workload", version=25)
    return path


def test_every_event_is_counted_as_the_jdk_counts_it(recording):
    assert info(recording, "--strict")["events"] == peers.jfr_summary(25, recording)


def test_cpu_time_samples_come_before_execution_samples(recording):
    samples = list(jfrtool.open(recording).events("jdk.CPUTimeSample"))
    assert collapsed(recording).total() == len(samples) > 0
    assert collapsed(recording, "--total").total() == sum(each.samplingPeriod for each in samples)
    assert collapsed(recording, "--event", "jdk.ExecutionSample").total() > 0


def test_a_traced_method_is_the_leaf_even_when_it_calls_itself(recording):
    outer, inner = "Workload.main;Workload.traced", "Workload.main;Workload.traced;Workload.traced"
    times = collapsed(recording, "--trace")
    assert times.keys() == {outer, inner}
    assert times[outer] - 20 * 10**6 >= times[inner] >= 20 * 10**6


def test_the_jdks_traced_calls_make_a_table_and_select_samples(recording):
    opened = jfrtool.open(recording)
    calls = list(opened.events("jdk.MethodTrace"))
    table = command.jfrtool("convert", recording, "--trace", "--flat").stdout.splitlines()
    assert table[1].split()[:: len(table[1].split()) - 1] == [str(len(calls)), "Workload.traced"]
    outer = max(calls, key=lambda call: call.duration)
    inside = [
        each
        for each in opened.events("jdk.MethodTrace", "jdk.ExecutionSample")
        if 0 <= each.startTime - outer.startTime <= outer.duration
        and getattr(each, "sampledThread", outer.eventThread).javaName == "main"
    ]
    for kind in {each.type_name for each in inside}:
        kept = collapsed(recording, "--event", kind, "--slower-than", f"{outer.duration}ns")
        assert kept.total() == sum(each.type_name == kind for each in inside)


def test_an_error_counts_once(recording):
    assert collapsed(recording, "--exceptions", "-I", "Planted").total() == 3
    assert collapsed(recording, "--exceptions", "-I", "ArithmeticException").total() == 2


def test_virtual_threads(recording):
    threads = {each["name"]: each["tid"] for each in info(recording)["threads"]}
    for name in ("fibre", "virtual thread"):
        stacks = collapsed(recording, "--event", "jdk.ExecutionSample", "--thread", name, "-t")
        assert {stack.split(";")[0] for stack in stacks} == {f"[{name} tid={threads[name]}]"}
        assert any("Workload.burn" in stack for stack in stacks)


def test_a_stack_past_the_default_depth_is_marked(recording):
    done = command.jfrtool("convert", recording, "--collapsed", "-I", "recurse")
    stacks = command.parse_collapsed(done.stdout)
    deepest, _ = stacks.most_common(1)[0]
    assert deepest.startswith("[truncated];Workload.recurse;")
    assert deepest.count(";") == 64
    truncated = sum(count for stack, count in stacks.items() if stack.startswith("[truncated]"))
    assert (
        f"{truncated / stacks.total():.1%} of it is in stacks that lost their root" in done.stderr
    )
    assert "stackdepth" in done.stderr


def test_a_rewritten_recording_prints_the_same_in_the_jdk(recording, tmp_path):
    command.jfrtool("convert", recording, "-o", tmp_path / "out.jfr")
    assert peers.jfr_summary(25, tmp_path / "out.jfr") == peers.jfr_summary(25, recording)
    for event in ("jdk.CPUTimeSample", "jdk.MethodTrace", "jdk.JavaErrorThrow"):
        stacks = peers.jfr_stacks(25, recording, event)
        assert peers.jfr_stacks(25, tmp_path / "out.jfr", event) == stacks


def test_the_repository_of_a_jvm_that_runs_and_then_is_killed(classes, tmp_path):
    repository = tmp_path / "repository"
    options = [f"-XX:FlightRecorderOptions=repository={repository}", "-XX:StartFlightRecording"]
    java = [peers.jdk_tool(25, "java"), *options, "-cp", classes, "Workload", "stay"]
    with subprocess.Popen(java, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            assert "ready\n" in jvm.stdout
            time.sleep(2.5)  # it flushes once a second
            live = command.jfrtool("convert", repository, "--collapsed")
        finally:
            jvm.kill()
    assert "unfinished chunk" in live.stderr
    samples = collapsed(repository).total()
    assert samples >= command.parse_collapsed(live.stdout).total() > 0
    command.jfrtool("convert", repository, "-o", tmp_path / "repaired.jfr")
    assert peers.jfr_summary(25, tmp_path / "repaired.jfr")["jdk.ExecutionSample"] == samples


def test_the_jdk_does_not_take_a_first_empty_symbol_for_null(tmp_path):
    chunk = ChunkBuilder(from_jvm=False)
    write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", "bare", "()L;", type="Native")]))
    command.jfrtool("convert", tmp_path / "rec.jfr", "-o", tmp_path / "out.jfr")
    for version in peers.JDK_VERSIONS:
        assert ".bare()" in peers.jfr(version, "print", tmp_path / "out.jfr")
    assert peers.jfrconv_stacks(tmp_path / "out.jfr", "--cpu") == {"bare": 1}
