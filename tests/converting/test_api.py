import pickle

import pytest

import jfrtool
from support.command import parse_collapsed
from support.recordings import START_NS, ChunkBuilder, write


@pytest.fixture
def path(tmp_path):
    chunk = (
        ChunkBuilder().sample("a.A.run;work", at_s=2, repeat=2).sample("a.A.run", thread="other")
    )
    chunk.event("jdk.GCPhasePause", duration=700, name="Young")
    return write(tmp_path / "rec.jfr", chunk.event("jdk.ObjectAllocationSample", weight=8))


def test_the_public_names():
    assert all(getattr(jfrtool, name).__name__ == name for name in jfrtool.__all__)
    with pytest.raises(AttributeError):
        _ = jfrtool.missing


def test_a_recording(path):
    recording = jfrtool.open(str(path))
    assert (recording.start_ns, recording.duration_ns) == (START_NS, 10**10)
    assert recording.profile_names == ["cpu", "alloc"]
    assert recording.event_counts["jdk.ExecutionSample"] == 3
    assert recording.profile(thread=101).total == 1
    assert recording.damage == []


def test_fields_by_name(path):
    (pause,) = jfrtool.open(path).events("jdk.GCPhasePause")
    assert (pause.type_name, pause.duration, pause["name"]) == ("jdk.GCPhasePause", 700, "Young")
    assert pause.field_names == ["startTime", "duration", "eventThread", "name"]
    assert ("name" in pause, "cause" in pause) == (True, False)
    assert "duration=700" in repr(pause)
    with pytest.raises(AttributeError, match="has no field 'cause', only startTime"):
        _ = pause.cause


def test_events_outlive_their_recording(path):
    sample = next(jfrtool.open(path).events("Execution*"))
    path.unlink()
    method = sample.stackTrace.frames[1].method
    assert (method.type.name, method.name, sample.sampledThread.javaName) == ("a/A", "run", "main")


def test_profiles_add_up_and_pickle(path, tmp_path):
    profile = jfrtool.open(path).profile("cpu")
    other = jfrtool.open(write(tmp_path / "other.jfr", ChunkBuilder(99).sample("new"))).profile()
    total = pickle.loads(pickle.dumps(sum([profile, other, profile])))
    assert (total.name, total.unit, total.total) == ("cpu", "samples", 7)
    assert total.stacks() == {("a.A.run", "work"): 4, ("a.A.run",): 2, ("new",): 1}
    with pytest.raises(jfrtool.JfrtoolError, match="in bytes cannot be added to one in samples"):
        profile + jfrtool.open(path).profile("alloc")


def test_saving(path, tmp_path):
    profile = jfrtool.open(path).profile()
    profile.save(tmp_path / "cpu.collapsed", threads=True, top=1)
    saved = parse_collapsed((tmp_path / "cpu.collapsed").read_text())
    assert saved == {"[main tid=100];a.A.run;work": 2}
    profile.save(tmp_path / "cpu.txt", "flat")
    assert "66.67%  work" in (tmp_path / "cpu.txt").read_text()
    profile.save(str(tmp_path / "cpu.html"))
    assert "a.A.run" in (tmp_path / "cpu.html").read_text()
    assert profile._repr_html_().startswith("<iframe")


def test_damage_warns_or_raises(path):
    write(path, path.read_bytes(), b"junk")
    with pytest.warns(jfrtool.DamageWarning, match="4 bytes lost"):
        (damage,) = jfrtool.open(path).damage
    assert (damage.offset, damage.lost_bytes) == (path.stat().st_size - 4, 4)
    with pytest.raises(jfrtool.JfrtoolError, match="4 bytes lost"):
        jfrtool.open(path, strict=True)


@pytest.mark.parametrize("name", ["lock", "nonsense"])
def test_a_profile_that_is_not_there(path, name):
    with pytest.raises(jfrtool.JfrtoolError, match=name):
        jfrtool.open(path).profile(name)
