"""Public recordings from many producers, against what the JDK and JMC read in them."""

import gzip
import json
import os
import subprocess
import sys
from collections import Counter

import pytest

import jfrtool
from jfrtool.formats.jfr.writer import merge
from support import command, peers
from support.command import JFRTOOL, collapsed
from support.requirements import need_shared


def test_every_recording_is_read_exactly():
    path = f"{JFRTOOL.parent}{os.pathsep}{os.environ['PATH']}"
    check = [sys.executable, need_shared("corpus/check.py")]
    done = subprocess.run(check, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.stdout == "49 of 49 recordings read exactly\n"


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rewritten")
    pairs = {each: folder / each.name for each in sorted(need_shared("corpus/files").iterdir())}
    for original, copy in pairs.items():
        merge([original], copy)
    return pairs


def test_the_jdk_reads_each_rewritten_recording_exactly(rewritten, tmp_path):
    oracle = need_shared("corpus/Expected.java")
    subprocess.run([peers.jdk_tool(25, "javac"), "-d", tmp_path, oracle], check=True)
    expectations = json.loads(need_shared("corpus/expected.json").read_text())
    for original, copy in rewritten.items():
        read = json.loads(peers.java("-cp", tmp_path, "Expected", copy, version=25))
        expected = expectations[original.name]
        assert sum(read["events"].values()) == sum(jfrtool.open(original).event_counts.values())
        for kind in ("events", "stacks"):
            assert {name: read[kind].get(name) for name in expected[kind]} == expected[kind], copy


def test_rewriting_changes_no_profile(rewritten):
    for original, copy in rewritten.items():
        before, after = (jfrtool.open(each, strict=True) for each in (original, copy))
        assert after.profile_names == before.profile_names, original
        for name in before.profile_names:
            assert after.profile(name).stacks() == before.profile(name).stacks(), (original, name)


# Each format, and ids that collide between producers.
MIXED = (
    *("jmc-8u40.jfr", "async-profiler-1.6.jfr", "jmc-9u0.jfr", "jfrs-profiler-multichunk.jfr"),
    *("jfrs-recording.jfr", "jfrs-recording.jfr", "jmc-jdk15.jfr", "jmc-openjdk8u292.jfr"),
)


def test_every_peer_reads_a_merge_of_many_producers(tmp_path):
    inputs, merged = [need_shared("corpus/files") / name for name in MIXED], tmp_path / "all.jfr"
    command.jfrtool("convert", *inputs, "--event", "jdk.ExecutionSample", "-o", merged)
    ours = Counter()
    for stack, count in collapsed(*inputs, "--event", "ExecutionSample", "--raw-names").items():
        ours[stack.removeprefix("[truncated];")] += count
    assert peers.jmc_stacks(merged) == ours
    for version in peers.JDK_VERSIONS:
        assert peers.jfr_summary(version, merged)["jdk.ExecutionSample"] == ours.total()
        assert peers.jfr_stacks(version, merged) == ours


@pytest.mark.parametrize("name", ["async-profiler-1.6.jfr", "jmc-parallel-gc_cpu.jfr"])
def test_jfrconv_reads_format_0_9_once_it_is_rewritten(name, tmp_path):
    merge([need_shared("corpus/files") / name], tmp_path / name)
    assert peers.jfrconv_stacks(tmp_path / name) == collapsed(tmp_path / name, "--raw-names")


def test_jfrconv_still_tells_cpu_samples_from_wall_samples(tmp_path):
    packed = need_shared("corpus/files/grafana-async-profiler.jfr.gz")
    original, copy = tmp_path / "original.jfr", tmp_path / "copy.jfr"
    original.write_bytes(gzip.decompress(packed.read_bytes()))
    merge([original], copy)
    stacks = peers.jfrconv_stacks(copy, "--cpu")
    assert stacks == peers.jfrconv_stacks(original, "--cpu")
    assert stacks.total() == collapsed(copy).total()
