import json

import pytest

from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import ANNOTATION, STRING, Class, Field
from jfrtool.formats.jfr.own_types import OWN_TYPES
from support.command import error_of, info, jfrtool
from support.recordings import START_NS, ChunkBuilder, size, span, write


def share(name):
    return Field(name, "float", annotations=(jdk.annotate("Percentage"),))


@pytest.fixture
def recording(tmp_path):
    chunk = ChunkBuilder(ticks_per_second=2 * 10**9)
    chunk.declare(
        *(Class(f"jdk.jfr.{name}", (), ANNOTATION) for name in ("Percentage", "Unsigned")),
        jdk.event("jdk.CPULoad", "Load", *map(share, ("jvmUser", "jvmSystem", "machineTotal"))),
        jdk.event("jdk.InitialEnvironmentVariable", "Variable", Field("value", STRING)),
        jdk.event(
            "test.Units",
            "Units",
            *(span("waited", "MICROSECONDS"), span("none"), span("endless"), size("used")),
            Field("flags", "short", annotations=(jdk.annotate("Unsigned"),)),
            Field("at", "long", annotations=(jdk.annotate("MemoryAddress"),)),
            Field("ratio", "double"),
            Field("text", STRING),
        ),
    )
    chunk.event("jdk.JVMInformation", jvmVersion="Some VM (25) for linux", pid=9)
    chunk.sample("a.A.run;a.A.hot", at_s=1, repeat=3).sample("a.A.run", thread="\x1b[2J")
    chunk.event("jdk.GCPhasePause", duration=4 * 10**6).event("jdk.GCPhasePause", duration=10**7)
    chunk.event("jdk.CPULoad", jvmUser=0.125, jvmSystem=0.125, machineTotal=0.5)
    chunk.event("jdk.CPULoad", jvmUser=0.75, jvmSystem=0, machineTotal=1)
    chunk.event("jdk.InitialEnvironmentVariable", value="secret")
    chunk.event("jdk.FileRead", duration=2)
    values = {"waited": 1500, "none": -(2**63), "endless": 2**63 - 1, "used": 3 * 2**20}
    chunk.event("test.Units", flags=-1, at=255, ratio=float("nan"), text="a\n\x1bb", **values)
    return write(tmp_path / "rec.jfr", chunk)


def test_info_as_json(recording):
    facts = info(recording)
    assert facts.pop("events")["jdk.ExecutionSample"] == 4
    assert facts == {
        "producers": ["Some VM (25)"],
        "formats": ["2.1"],
        "chunks": 1,
        "start_ns": START_NS,
        "duration_ns": 10**10,
        "threads": [
            {"name": "\x1b[2J", "tid": 101, "pid": 9},
            {"name": "main", "tid": 100, "pid": 9},
        ],
        "profiles": {
            "cpu": {"unit": "samples", "total": 4},
            "io": {"unit": "nanoseconds", "total": 1},
        },
        "cpu_load": {"process": {"mean": 0.5, "max": 0.75}, "machine": {"mean": 0.75, "max": 1}},
        "gc_pauses": {"count": 2, "total_ns": 7 * 10**6, "max_ns": 5 * 10**6},
        "hottest_methods": [
            {"name": "a.A.hot", "self": 3, "total": 3},
            {"name": "a.A.run", "self": 1, "total": 4},
        ],
        "lost": {},
        "failed_walks": {},
        "warnings": [],
        "crashes": [],
        "damage": [],
        "sensitive": [
            *("java.lang.Thread.javaName", "java.lang.Thread.osName"),
            *("jdk.InitialEnvironmentVariable.value", "test.Units.text"),
        ],
    }


def test_info_for_people(recording):
    text = jfrtool("info", recording).stdout
    for line in (
        "Start         2023-11-14T22:13:20.000Z",
        "Duration      10 s",
        "Threads       2: \\x1b[2J, main",
        "CPU load      process 50.0% (peak 75.0%), machine 75.0% (peak 100.0%)",
        "GC pauses     2, 7 ms in all, the longest 5 ms",
        "  4 samples  cpu",
        "  75.0%  a.A.hot",
    ):
        assert line in text.splitlines()
    assert "secret" not in text


def test_print_for_people(recording):
    assert jfrtool("print", recording, "--events", "Units").stdout.splitlines() == [
        "test.Units {",
        "  startTime = 2023-11-14T22:13:20.000Z",
        "  waited = 1.5 ms",
        "  none = N/A",
        "  endless = forever",
        "  used = 3 MiB",
        "  flags = 65535",
        "  at = 0xff",
        "  ratio = nan",
        '  text = "a',
        '    \\x1bb"',
        "}",
        "",
    ]
    text = jfrtool("print", recording, "--events", "jdk.Exec*,CPULoad").stdout
    assert "  sampledThread = main (tid 100)\n" in text
    assert "      a.A.hot()\n      a.A.run()\n" in text
    assert "  jvmUser = 12.50%\n" in text


def test_print_as_json(recording):
    lines = jfrtool("print", recording, "--json").stdout.splitlines()
    assert len(lines) == sum(info(recording)["events"].values())
    events = {each["type"]: each["values"] for each in map(json.loads, reversed(lines))}
    assert events["test.Units"] == {
        "startTime": START_NS,
        **{"waited": 1_500_000, "none": None, "endless": 2**63 - 1, "used": 3 * 2**20},
        **{"flags": 65535, "at": 255, "ratio": "nan", "text": "a\n\x1bb"},
    }
    sample = events["jdk.ExecutionSample"]
    assert (sample["startTime"] - START_NS, sample["state"]) == (10**9, "STATE_RUNNABLE")
    assert [each["method"]["name"] for each in sample["stackTrace"]["frames"]] == ["hot", "run"]


def test_print_says_that_collapsed_stacks_have_no_events():
    assert "has no events; collapsed stacks have none" in error_of("print", "-", input="a;b 1\n")


def test_print_says_when_a_type_matches_nothing(recording):
    assert "it has jdk.CPULoad" in error_of("print", recording, "--events", "jdk.CpuLoad")
    assert "no events match Nope" in jfrtool("print", recording, "--events", "Nope,Units").stderr


def linked(tmp_path, links):
    chunk = ChunkBuilder()
    sides = [jdk.reference(name, "test.Node") for name in ("left", "right")]
    chunk.declare(Class("test.Node", tuple(sides)), jdk.event("test.Event", "Event", sides[0]))
    chunk.pools["test.Node"] = links
    return write(tmp_path / "rec.jfr", chunk.event("test.Event", left=1))


def test_circles_and_long_chains_of_constants_are_cut(tmp_path):
    circle = jfrtool("print", linked(tmp_path, {1: [1, 0]}), "--json").stdout
    assert json.loads(circle)["values"]["left"] == {"left": "...", "right": None}
    chain = jfrtool("print", linked(tmp_path, {n: [n + 1, 0] for n in range(1, 5000)}), "--json")
    assert chain.stdout.count('"right"') == 100


def test_constants_that_would_print_for_ever_are_refused(tmp_path):
    path = linked(tmp_path, {n: [n + 1, n + 1] for n in range(1, 60)})
    assert "limit of 128 MB" in error_of("print", path, "--json")


def test_what_the_recorder_lost_is_always_said(tmp_path):
    chunk = ChunkBuilder(from_jvm=False).sample("work")
    chunk.declare(*(each for each in OWN_TYPES.classes.values() if each.is_event))
    chunk.event("jfrtool.LostSamples", cause="ring full", count=2, repeat=2)
    chunk.event("jfrtool.FailedWalks", cause="no rule", count=1)
    path = write(tmp_path / "rec.jfr", chunk.event("jfrtool.Warning", message="a child is static"))
    assert jfrtool("convert", path, "--flat").stderr.splitlines()[1:] == [
        "note: the recorder warned: a child is static",
        "note: lost: 4 (ring full)",
        "note: failed stack walks: 1 (no rule)",
    ]
    facts = info(path)
    assert (facts["lost"], facts["failed_walks"]) == ({"ring full": 4}, {"no rule": 1})
    assert facts["warnings"] == ["a child is static"]
