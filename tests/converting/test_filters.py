"""Filters select the same events for a profile and for `--jfr`."""

import os

import pytest

import jfrtool
from support import command
from support.command import collapsed, error_of, info
from support.recordings import START_NS, ChunkBuilder, write


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    first, second = ChunkBuilder(0, 60), ChunkBuilder(60, 60)
    first.sample("app.Main.run;a", at_s=10).sample("app.Main.run;b", at_s=30, thread="pool-1")
    first.event("jdk.JVMInformation", pid=7).event("jdk.GCPhasePause", at_s=50)
    second.sample("app.Job.run;c", at_s=10, thread="pool-2", state="STATE_SLEEPING")
    second.sample("app.Job.run;java.util.Map.get;d", at_s=50, thread="[odd]")
    return write(tmp_path_factory.mktemp("filters") / "rec.jfr", first, second)


# The recording starts at 22:13:20 UTC on 14 November 2023.
SELECTIONS = {
    "--from 30s": "bcd",
    "--to 30s": "a",
    "--from 0.5m --to 71s": "bc",
    "--from -1m": "cd",
    "--to -20s": "abc",
    "--from 2023-11-14T22:14:20Z": "cd",
    "--to 2023-11-15T00:14:00+02:00": "ab",
    "--from 2023-11-15T07:14:20": "cd",
    "--from 07:15": "d",
    "--thread pool-*": "bc",
    "--thread main --thread [odd]": "ad",
    "--thread 101": "bd",
    "--state sleeping": "c",
    "--state STATE_RUNNABLE,new": "abd",
    "-I Job": "cd",
    "-I ^a$ -I Map": "ad",
    "-X java\\.util": "abc",
    "-I Job -X Map": "c",
    "-I app.Job -s": "cd",
    "--thread pool-* --from 1m -I run": "c",
}


def leaves(stacks):
    return "".join(sorted(stack[-1] for stack in stacks.elements()))


@pytest.mark.parametrize("flags", SELECTIONS)
def test_selection(recording, flags, tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "TZ", "JST-9")
    assert leaves(collapsed(recording, *flags.split())) == SELECTIONS[flags]
    command.jfrtool("convert", recording, *flags.split(), "-o", tmp_path / "out.jfr")
    assert leaves(collapsed(tmp_path / "out.jfr", "--strict")) == SELECTIONS[flags]


@pytest.mark.parametrize("output", ["--flat", "--jfr"])
@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--thread nobody", "its threads are [odd], main, pool-1, pool-2"),
        ("--state blocked", "its states are runnable, sleeping"),
        ("--from 1h", "runs 2 min 0 s from 2023-11-14T22:13:20.000Z"),
        ("-I nothing", "app.Main.run"),
    ],
)
def test_matching_nothing_says_what_would_match(recording, tmp_path, output, flags, hint):
    assert hint in error_of("convert", recording, output, *flags.split(), cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags", ["--from 30", "--to yesterday", "-I (", "--top 0"])
def test_a_malformed_option_is_wrong_usage(recording, flags):
    assert flags.split()[1] in error_of("convert", recording, "--flat", *flags.split(), status=2)


def test_a_filtered_recording_keeps_what_describes_it(recording, tmp_path):
    output = tmp_path / "out.jfr"
    command.jfrtool("convert", recording, "--from", "20s", "--to", "40s", "-o", output)
    facts = info(output)
    assert facts["events"] == {"jdk.ExecutionSample": 1, "jdk.JVMInformation": 1}
    assert (facts["start_ns"], facts["duration_ns"]) == (START_NS + 20 * 10**9, 20 * 10**9 - 1)
    assert b"pool-1" in output.read_bytes()
    assert b"pool-2" not in output.read_bytes()
    assert b"app/Job" not in output.read_bytes()


def test_events_without_a_stack_pass_a_frame_filter(recording, tmp_path):
    command.jfrtool("convert", recording, "-I", "Job", "-o", tmp_path / "out.jfr")
    assert info(tmp_path / "out.jfr")["events"]["jdk.GCPhasePause"] == 1
    command.jfrtool("convert", recording, "--cpu", "-o", tmp_path / "out.jfr")
    assert "jdk.GCPhasePause" not in info(tmp_path / "out.jfr")["events"]


def test_the_api_takes_the_same_filters(recording):
    profile = jfrtool.open(recording).profile(start="30s", thread="pool-*", exclude=["Job"])
    assert profile.stacks() == {("app.Main.run", "b"): 1}


def test_a_mistyped_state_among_others_is_pointed_out(recording):
    done = command.jfrtool("convert", recording, "--flat", "--state", "runnable,slepping")
    assert "no sample is in the state slepping" in done.stderr
