"""With an executor, everything is as it is without one."""

import os
import re
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import jfrtool
from jfrtool.formats import fleet
from jfrtool.formats.columns import numbers
from jfrtool.formats.request import Request, make_profiles
from support.recordings import ChunkBuilder, write
from support.requirements import need_shared

pytestmark = pytest.mark.filterwarnings("ignore::jfrtool.DamageWarning")


@pytest.fixture(scope="module", params=["threads", "processes"])
def executor(request):
    is_threads = request.param == "threads"
    with (
        ThreadPoolExecutor(2)
        if is_threads
        else ProcessPoolExecutor(2, get_context("spawn")) as pool
    ):
        yield pool


@pytest.fixture(autouse=True)
def a_piece_for_each_file(monkeypatch):
    monkeypatch.setattr(fleet, "MAX_PIECE_FILES", 1)


def outcome(recording, **options):
    try:
        return content(recording.profile(**options))
    except jfrtool.JfrtoolError as error:
        return str(error)


def content(profile):
    """All but how its nodes are numbered."""
    _, threads, *rest = map(numbers, profile.cells)
    cells = sorted(zip(map(profile.threads.__getitem__, threads), *rest, strict=True))
    return profile.name, profile.unit, profile.stacks(), profile.notes, profile.origin, cells


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"total": True},
        {"start": "15s", "end": "-5s"},
        {"thread": "worker", "simple": True},
        {"name": "alloc"},
        {"name": "wall"},
        {"name": "io"},
        {"name": "leak"},
        {"event": "*CPUTime*"},
        {"name": "lock"},
        {"event": "*Sample"},
        {"thread": "nobody"},
        {"state": "parked"},
        {"include": "nothing"},
        {"start": "1h"},
    ],
    ids=str,
)
def test_the_same_profile_or_the_same_error(options, pods, executor, monkeypatch):
    monkeypatch.chdir(pods.parent)
    alone, shared = jfrtool.open("pods"), jfrtool.open("pods", executor=executor)
    assert outcome(shared, **options) == outcome(alone, **options)
    assert shared.damage == alone.damage


def test_the_same_profiles_for_the_page(pods, executor):
    alone, shared = (
        [*map(content, make_profiles(jfrtool.open(pods, executor=each), Request(), True))]
        for each in (None, executor)
    )
    assert shared == alone
    assert len(shared) == 6


def test_what_depends_on_the_whole(pods, executor):
    recording = jfrtool.open(pods, executor=executor)
    assert recording.profile().name == "cpu"
    assert "the recording lacks the stack of 3 events" in recording.profile().notes
    assert recording.profile(start="15s", end="20s").stacks() == {("a.B.run", "a.B.late"): 2}
    assert recording.profile("io").unit == "events"
    assert recording.profile("leak").stacks() == {("main", "leaked"): 20, ("other", "leaked"): 5}


def test_the_rest_of_a_recording(pods, executor):
    alone, shared = jfrtool.open(pods), jfrtool.open(pods, executor=executor)
    for name in ("start_ns", "duration_ns", "event_counts", "profile_names"):
        assert getattr(shared, name) == getattr(alone, name)
    assert [*map(repr, shared.events("*Sample"))] == [*map(repr, alone.events("*Sample"))]


def test_collapsed_stacks_among_recordings(pods, executor, tmp_path):
    text = tmp_path / "stacks.txt"
    text.write_text("a;b 1.5\nbroken\n")
    alone, shared = jfrtool.open(text, pods), jfrtool.open(text, pods, executor=executor)
    assert outcome(shared) == outcome(alone)
    assert shared.damage == alone.damage


def test_an_unreadable_file_is_a_warning_or_if_strict_an_error(pods, executor):
    files = pods / "1.jfr", pods / "7.jfr"
    with pytest.warns(jfrtool.DamageWarning, match=r"7\.jfr"):
        assert jfrtool.open(*files, executor=executor).profile().total == 5
    with pytest.raises(jfrtool.JfrtoolError, match=r"7\.jfr"):
        jfrtool.open(*files, executor=executor, strict=True)
    with pytest.raises(jfrtool.JfrtoolError, match="is not a JFR recording"):
        jfrtool.open(files[1], files[1], executor=executor)


def test_a_file_that_vanishes_between_the_rounds_is_reported(executor, tmp_path):
    files = [write(tmp_path / name, ChunkBuilder().sample(name)) for name in "ab"]
    recording = jfrtool.open(*files, executor=executor)
    files[1].unlink()
    with pytest.warns(jfrtool.DamageWarning, match=re.escape(str(files[1]))):
        assert recording.profile().stacks() == {("a",): 1}


def test_a_pipe_is_refused(executor, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(jfrtool.JfrtoolError, match="only ordinary files"):
        jfrtool.open(tmp_path / "pipe", executor=executor)


def test_results_do_not_pile_up(pods, monkeypatch):
    waiting, most = set(), []

    class Counted(Future):
        def result(self):
            waiting.remove(self)
            return super().result()

    class Eager(Executor):
        def submit(self, task, *args):
            future = Counted()
            future.set_result(task(*args))
            waiting.add(future)
            most.append(len(waiting))
            return future

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert jfrtool.open(*[pods / "1.jfr"] * 200, executor=Eager()).profile().total == 1000
    assert 2 <= max(most) < 100


def test_the_small_files_of_the_corpus_as_one_fleet(monkeypatch):
    monkeypatch.setattr(fleet, "MAX_PIECE_FILES", 5)
    files = [
        path for path in need_shared("corpus/files").iterdir() if path.stat().st_size < 300_000
    ]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        alone, shared = jfrtool.open(*files), jfrtool.open(*files, executor=pool)
        profiles = [make_profiles(each, Request(), with_others=True) for each in (alone, shared)]
    assert [*map(content, profiles[1])] == [*map(content, profiles[0])]
    assert {*shared.damage} == {*alone.damage}
