"""What the sampler writes: other readers agree on it, and it is valid however the process ends."""

import os
import random
import subprocess
from collections import Counter
from itertools import accumulate

import pytest

from jfrtool.formats.jfr import schema
from support import peers
from support.command import JFRTOOL, collapsed
from support.kills import kill_at
from support.requirements import ROOT, need, need_program
from support.sampler_build import build_with_sampler
from support.sampling import Recorded, build, new_path, preloaded, record, run


@pytest.fixture(scope="module")
def rotated():
    """One process, in several chunks."""
    path = new_path("rec.jfr")
    run(build("stacks.c"), "ever_changing", 1500, env=preloaded(path, more="chunk=8192,"))
    return Recorded(path)


@pytest.fixture(scope="module")
def merged():
    """Several processes, with threads and C++."""
    server, in_cpp = build(ROOT / "examples/server.c"), build("loader.cpp")
    return record("sh", "-c", f"{server} 1; {in_cpp} mangled")


@pytest.fixture(params=["rotated", "merged"])
def written(request):
    path = request.getfixturevalue(request.param).path
    stacks = Counter()
    for stack, count in collapsed("--raw-names", path).items():
        stacks[stack.removeprefix("[truncated];")] += count
    return path, stacks


@pytest.mark.parametrize("version", peers.JDK_VERSIONS)
def test_the_jdk_reads_the_same(written, version):
    path, stacks = written
    assert peers.jfr_stacks(version, path) == stacks
    assert peers.jfr_summary(version, path) == Recorded(path).recording.event_counts
    assert "jfrtool.Module {" in peers.jfr(version, "print", path)


def test_jmc_reads_the_same(written):
    path, stacks = written
    assert peers.jmc_stacks(path) == stacks


def test_jfrconv_reads_the_same(written):
    path, stacks = written
    assert peers.jfrconv_stacks(path, "--cpu") == stacks


def test_each_chunk_stands_alone_and_ids_keep_their_meaning(rotated, tmp_path):
    data, start, together, constants = rotated.path.read_bytes(), 0, Counter(), {}
    while start < len(data):
        size = schema.Header.parse(data[start:]).size
        alone = Recorded(tmp_path / f"{start}.jfr")
        alone.path.write_bytes(data[start : start + size])
        together += alone.stacks if alone.samples else Counter()
        settings = {each.name: each.value for each in alone.recording.events("jdk.ActiveSetting")}
        assert settings == {
            "format": "1",
            "event": "cpu",
            "engine": "timer",
            "interval": "4000000",
            "depth": "2048",
        }
        assert [each.name for each in alone.recording.events("jfrtool.Process")] == ["stacks"]
        for each in schema.Chunk.parse(alone.path.read_bytes()).records:
            for pool, entries in getattr(each, "pools", ()):
                for key, value in entries:
                    assert constants.setdefault((pool, key), value) == value
        start += size
    assert len(list(tmp_path.iterdir())) >= 3
    assert together == rotated.stacks
    names = [value[0] for (pool, _), value in constants.items() if pool == "jdk.types.Symbol"]
    assert names.count("recurse") == 1


def test_no_argument_or_variable_is_recorded():
    environment = os.environ | {"TOKEN": "secret-variable"}
    recorded = record(build("stacks.c"), "deep", 1, "secret-argument", env=environment)
    assert b"recurse" in recorded.path.read_bytes()
    assert b"secret" not in recorded.path.read_bytes()


def test_every_state_that_a_kill_can_leave_is_valid(tmp_path):
    flushes = [3, 900, 1, 5]
    run(
        build_with_sampler("torn_writes.c", "-Wl,--wrap=pwrite,--wrap=pwrite64"),
        "flushes",
        *flushes,
        cwd=tmp_path,
    )
    states = sorted(tmp_path.glob("state-*"))
    counts = [Recorded(state).samples for state in states]
    assert counts == sorted(counts)
    assert set(counts) == {0, *accumulate(flushes)}
    for state, count in zip(states, counts, strict=True):
        assert peers.jfr_summary(25, state)["jdk.ExecutionSample"] == count, state


def test_a_killed_process_leaves_all_but_its_last_second(tmp_path):
    instants = random.Random(2)
    for number in range(6):
        kill = kill_at(instants.uniform(1, 2.5), tmp_path / f"{number}.jfr")
        assert kill.missing_ms < 1000
        assert kill.share_of_samples == pytest.approx(1, abs=0.1)
        assert kill.jdk_samples == dict.fromkeys(peers.JDK_VERSIONS, kill.samples)


def assert_ended_early(recorded, cause):
    assert recorded.samples
    assert cause in recorded.warnings[0]
    assert recorded.lost["write failed"]
    assert peers.jfr_summary(25, recorded.path)["jdk.ExecutionSample"] == recorded.samples


def test_a_file_size_limit_ends_the_recording_and_not_the_program():
    recorded = record(build("confined.c"), "limits_file_size", 14000, flags=["-i", "1ms"])
    assert_ended_early(recorded, "File too large")
    assert "File too large" in recorded.done.stderr


def test_a_full_disk_ends_the_recording_and_not_the_program(tmp_path):
    (tmp_path / "disk").mkdir()
    alone = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=32k none disk"
    probe = subprocess.run([*alone, mount], cwd=tmp_path, capture_output=True)
    need(probe.returncode == 0, "user namespaces")
    program = build("stacks.c")
    command = f"{JFRTOOL} record -o disk/rec.jfr -i 500us -j 8 -- {program} ever_changing 2000"
    done = run(*alone, f"{mount}; {command}; cp disk/* .", cwd=tmp_path)
    assert_ended_early(Recorded(tmp_path / "rec.jfr"), "No space left")
    assert "No space left" in done.stderr


def test_a_recording_of_the_first_format_opens_whole():
    recorded = Recorded(ROOT / "tests/recordings/format-1.jfr")
    assert len(list(recorded.recording.events())) == sum(recorded.recording.event_counts.values())
    assert not recorded.recording.damage
    assert recorded.stacks.total() == recorded.samples == 201  # both counts are the JDK's
    assert recorded.under("worker_loop;serve_request") == 178
    assert recorded.failed_walks == {"too deep": recorded.under("[truncated]")}
