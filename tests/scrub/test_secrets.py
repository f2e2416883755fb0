"""Secrets planted in a real JDK recording."""

import gzip
import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import jfrtool
from support import command, peers
from support.command import collapsed, error_of, info

PLACES = (
    *("argument", "child", "destination", "environment", "error", "exception", "file", "flag"),
    *(
        "folder",
        "group",
        "host",
        "label",
        "loader",
        "name",
        "neighbour",
        "property",
        "sql",
        "thread",
    ),
)
SETTINGS = (
    "name=SECRET0name,filename=SECRET0destination.jfr,settings=profile",
    "jdk.FileWrite#threshold=0ms,jdk.SocketWrite#threshold=0ms,jdk.JavaExceptionThrow#enabled=true",
    "jdk.ClassLoad#enabled=true,jdk.NativeLibrary#period=endChunk",
)


@pytest.fixture(scope="module", params=peers.JDK_VERSIONS)
def recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaky")
    source = Path(__file__).with_name("Leaky.java")
    subprocess.run([peers.jdk_tool(request.param, "javac"), "-d", folder, source], check=True)
    java = [
        peers.jdk_tool(request.param, "java"),
        f"-XX:StartFlightRecording={','.join(SETTINGS)}",
        *("-Dpassword=SECRET0property", "-XX:ErrorFile=SECRET0flag"),
        *("-cp", folder, "com.acme.Leaky", folder, "SECRET0argument"),
    ]
    environment = os.environ | {"TOKEN": "SECRET0environment", "TEAM": "Secretplainword"}
    waiting = [sys.executable, "-c", "input()", "SECRET0neighbour"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL):
        subprocess.run(java, cwd=folder, env=environment, check=True, capture_output=True)
    return (folder / "SECRET0destination.jfr").rename(folder / "rec.jfr")


def planted(path):
    """JFR's other string encodings have the same bytes for ASCII."""
    return {
        each.decode()
        for each in re.findall(f"SECRET0({'|'.join(PLACES)})".encode(), path.read_bytes())
    }


def scrub(recording, *flags):
    output = recording.with_name("share.jfr")
    return output, command.jfrtool("scrub", recording, "-o", output, *flags).stderr


def test_no_secret_is_left(recording):
    assert planted(recording) == set(PLACES)
    output, _ = scrub(recording)
    content = output.read_bytes()
    for text in ("SECRET", "Secretplainword", "127.0.0.1", str(recording.parent), "/usr/lib"):
        assert text.encode() in recording.read_bytes()
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            assert text.encode(encoding) not in content


def test_what_a_maintainer_needs_is_left(recording):
    output, _ = scrub(recording)
    before, after = info(recording), info(output, "--strict")
    for fact in ("producers", "profiles", "gc_pauses", "cpu_load", "hottest_methods", "start_ns"):
        assert after[fact] == before[fact]
    assert collapsed(output, "--total") == collapsed(recording, "--total")
    assert len(after["threads"]) == len(before["threads"])
    assert {"main", "worker-7", "JFR Periodic Tasks"} <= {each["name"] for each in after["threads"]}
    shared = jfrtool.open(output)
    (query,) = shared.events("com.acme.Leaky$Query")
    assert (query.statement, query.initial, query.rows) == (None, "\0", 12)
    assert "libcopied.so" in {each.name for each in shared.events("jdk.NativeLibrary")}
    assert "UseG1GC" in {each.name for each in shared.events("jdk.BooleanFlag")}
    assert {each.host for each in shared.events("jdk.SocketWrite")} == {"hidden_host_1"}
    assert peers.jfr_summary(25, output) == after["events"]
    assert "hidden_thread_" in peers.jfr(25, "print", "--events", "jdk.ExecutionSample", output)


def test_it_says_what_went_and_what_remains(recording):
    output, report = scrub(recording)
    variables = info(recording)["events"]["jdk.InitialEnvironmentVariable"]
    assert f"{variables}  jdk.InitialEnvironmentVariable, whole events\n" in report
    assert " 1  com.acme.Leaky$Query.statement\n" in report
    assert "  library names, without folders\n" in report
    assert f"({output.stat().st_size:,} bytes)" in report


def test_info_warns_before_and_not_after(recording):
    assert "jfrtool scrub" in command.jfrtool("info", recording).stderr
    flagged = {"jdk.JVMInformation.javaArguments", "com.acme.Leaky$Query.statement"}
    assert flagged < set(info(recording)["sensitive"])
    output, _ = scrub(recording)
    assert info(output)["sensitive"] == []
    assert command.jfrtool("info", output).stderr == ""


def test_strings_lists_every_secret_and_markdown_none(recording):
    strings = command.jfrtool("info", recording, "--strings").stdout
    assert all(f"SECRET0{place}" in strings for place in PLACES)
    assert "com.acme.Leaky$Query.statement\tselect SECRET0sql 日本\n" in strings
    summary = command.jfrtool("info", recording, "--markdown").stdout
    assert "| `cpu` |" in summary
    assert "SECRET" not in summary


def test_a_later_part_still_describes_the_machine(recording):
    output, _ = scrub(recording, "--from", "-0.2s")
    assert {"jdk.BooleanFlag", "jdk.CPUInformation", "jdk.GCConfiguration"} < info(output)[
        "events"
    ].keys()


def test_keep_and_drop(recording):
    flags = "--keep", "jdk.JVMInformation.javaArguments,InitialEnvironmentVariable"
    output, report = scrub(recording, *flags, "--drop", "*Query.rows", "--drop", "jdk.BooleanFlag")
    assert planted(output) == {"argument", "environment"}
    assert "jdk.JVMInformation.javaArguments, as asked" in report
    assert b"UseG1GC" not in output.read_bytes()
    assert next(jfrtool.open(output).events("*Query")).rows == -(2**31)
    output, _ = scrub(recording, "--drop", "com.acme.Leaky$Query")
    assert "metadata\tcom.acme" not in command.jfrtool("info", output, "--strings").stdout


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--drop jdk.FileWritte", "did you mean jdk.FileWrite"),
        ("--keep jdk.JVMInformation.args", "matches no type or field"),
        ("--drop jdk.ExecutionSample.startTime", "matches no type or field"),
        ("--hide org.nobody.*", "matches no class"),
    ],
)
def test_a_choice_that_matches_nothing_is_an_error(recording, tmp_path, flags, hint):
    assert hint in error_of("scrub", recording, "-o", tmp_path / "out.jfr", *flags.split())
    assert not list(tmp_path.iterdir())


def test_hiding_and_reading_back_with_the_map(recording, tmp_path):
    private = tmp_path / "map.json"
    output, _ = scrub(recording, "--hide", "com.acme.*", "--map", private)
    assert not re.search(rb"acme|Leaky|settleInvoice|\x09statement", output.read_bytes())
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    originals = json.loads(private.read_text())
    restored = [
        re.sub(r"hidden_class_\d+\.(hidden_method_\d+)", lambda found: originals[found[1]], stack)
        for stack in collapsed(output).elements()
    ]
    assert sorted(restored) == sorted(collapsed(recording).elements())
    assert "hidden_class_" in peers.jfr(25, "print", output)
    scrub(recording, "--hide", "com.acme.*", "--map", private, "--thread", "worker-7")
    assert json.loads(private.read_text()) == originals
    assert collapsed(output, "-t").total() == collapsed(recording, "--thread", "worker-7").total()


@pytest.mark.parametrize("flag", ["--flame", "--svg", "--speedscope", "--otlp", "--pprof"])
def test_exports_hold_frame_and_thread_names_only(recording, tmp_path, flag):
    command.jfrtool("convert", recording, flag, "-t", "-o", tmp_path / "export")
    if flag == "--pprof":
        (tmp_path / "export").write_bytes(gzip.decompress((tmp_path / "export").read_bytes()))
    assert planted(tmp_path / "export") == {"thread"}
