"""The recording that `symbolize` writes, and what `convert` makes of it."""

import re
import shutil
from functools import cache

import pytest

import jfrtool as api
from support import peers
from support.command import collapsed, error_of, info, jfrtool
from support.debug_files import PROGRAMS, assert_agrees, frames_by_sample, ship, symbolize
from support.recordings import ChunkBuilder, write
from support.sampling import record


@pytest.fixture
def foreign(tmp_path):
    chunk = ChunkBuilder()
    chunk.sample("java.lang.Thread.run;app+0x1180", repeat=3)
    return write(tmp_path / "foreign.jfr", chunk)


@cache
def named():
    return symbolize(ship().recording, ship().debug.parent)[0]


def test_convert_groups_unnamed_frames_by_function_and_says_what_to_run():
    addresses = {stack[0][-1] for stack in frames_by_sample(ship().recording) if stack}
    done = jfrtool("convert", "--collapsed", ship().recording)
    leaves = set(re.findall(r"(app\+0x\w+) \d+\n", done.stdout))
    assert 2 <= len(leaves) < len(addresses)
    assert re.search(r"symbols are missing for app\b.*`jfrtool symbolize ", done.stderr)


def test_convert_shows_lines_and_inlined_frames():
    stacks = collapsed(named(), "--lines", "-a")
    assert any(re.search(r";main:23;outer:18;middle:11_\[i];mix:\d_\[i]$", s) for s in stacks)
    kinds = {frame.kind for frame in api.open(named()).profile().frames if frame.name == "mix"}
    assert kinds == {"native inlined"}
    assert "Native inlined" in jfrtool("convert", "--svg", "-o", "-", named()).stdout


def test_only_frames_change():
    def samples(path):
        events = api.open(path, strict=True).events("jdk.ExecutionSample")
        return [(each.startTime, each.sampledThread.osThreadId) for each in events]

    before, after = info(ship().recording), info(named())
    for facts in (before, after):
        del facts["hottest_methods"], facts["events"]["jfrtool.Function"]
    before["sensitive"].insert(0, "jfrtool.Function.sourceFile")
    assert after == before
    assert samples(named()) == samples(ship().recording)


def test_source_files_are_only_in_function_events():
    files = [each.sourceFile or "" for each in api.open(named()).events("jfrtool.Function")]
    assert named().read_bytes().count(b"mix.h") == sum("mix.h" in each for each in files) > 0


@pytest.mark.parametrize("version", peers.JDK_VERSIONS)
def test_the_jdk_shows_the_lines(version):
    def lines(sample):
        frames = sample["stackTrace"]["frames"]
        own = (each for each in frames if each["method"]["type"]["name"] == "app")
        return [(each["method"]["name"], each["lineNumber"], each["type"]) for each in own]

    ours = [
        [(name, line, "Inlined" if is_inlined else "Native") for name, _, line, is_inlined, _ in s]
        for s in frames_by_sample(named())
    ]
    theirs = map(lines, peers.jfr_events(version, named(), "jdk.ExecutionSample"))
    assert sorted(theirs) == sorted(ours)


def test_jmc_opens_it():
    assert sum(peers.jmc_stacks(named()).values()) == sum(collapsed(ship().recording).values())


def test_a_second_run_has_nothing_to_add():
    output, said = symbolize(named(), ship().debug.parent, status=1)
    assert "nothing could be added" in said and not output.exists()


def test_each_chunk_gets_its_own_builds_frames_and_others_pass_through(foreign, tmp_path):
    other, joined = ship("gcc", "-gdwarf-4", "-no-pie"), tmp_path / "joined.jfr"
    folders = ship().debug.parent, other.debug.parent
    joined.write_bytes(
        b"".join(p.read_bytes() for p in (ship().recording, foreign, other.recording))
    )
    apart = named(), foreign, symbolize(other.recording, *folders)[0]
    together = symbolize(joined, *folders)[0]
    flags = "--event", "jdk.ExecutionSample", "--lines"
    assert collapsed(together, *flags) == collapsed(*apart, *flags)
    assert info(together)["events"] == info(*apart)["events"]


def test_a_merged_recording_can_be_symbolized(tmp_path):
    jfrtool("convert", ship().recording, "-o", tmp_path / "merged.jfr")
    assert_agrees(ship(), symbolize(tmp_path / "merged.jfr", ship().debug.parent)[0])


def test_namesakes_get_their_own_lines(tmp_path):
    """The program has two functions called `outer`, and here they are named when recorded."""
    shipped = ship()._replace(recording=tmp_path / "merged.jfr")
    jfrtool("convert", record(shipped.unstripped).path, "-o", shipped.recording)
    assert_agrees(shipped, symbolize(shipped.recording)[0])


def test_it_says_which_build_is_missing():
    said = symbolize(ship().recording, status=None)[1]
    assert f"app: no file with the build id {ship().build_id} was found" in said


def test_refusals(foreign, tmp_path):
    recording = shutil.copy(ship().recording, tmp_path / "rec.jfr")
    assert "it is an input" in error_of("symbolize", recording, "-o", recording)
    assert "has no addresses" in error_of("symbolize", foreign, "-o", tmp_path / "out.jfr")
    flags = "-o", tmp_path / "out.jfr", "--debug-dir", tmp_path / "absent"
    assert "does not exist" in error_of("symbolize", recording, *flags, status=2)
    assert set(tmp_path.iterdir()) == {recording, foreign}
    assert recording.read_bytes() == ship().recording.read_bytes()


def test_scrubbing_can_come_before_or_after(tmp_path):
    before, after = tmp_path / "before.jfr", tmp_path / "after.jfr"
    jfrtool("scrub", ship().recording, "-o", before)
    assert_agrees(ship(), symbolize(before, ship().debug.parent)[0])

    jfrtool("scrub", named(), "-o", after)
    assert collapsed(after, "--lines", "-a") == collapsed(named(), "--lines", "-a")
    assert bytes(PROGRAMS) in named().read_bytes()
    assert bytes(PROGRAMS) not in after.read_bytes()
