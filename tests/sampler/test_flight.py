"""`--max-age` and `--max-size`."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.control import connect
from jfrtool.recorder.run import Order
from support import peers
from support.command import collapsed, error_of, info, jfrtool
from support.requirements import need
from support.sampler_build import build_with_sampler
from support.sampling import Recorded, assert_sampled, run
from support.serving import await_condition, under_preload, under_record

LIMIT = 150_000


def size_on_disk(folder):
    size = 0
    for file in folder.rglob("*.jfr"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def assert_all_readers_agree(path):
    stacks = collapsed("--strict", "--raw-names", path)
    assert not info(path)["damage"]
    for version in peers.JDK_VERSIONS:
        assert peers.jfr_stacks(version, path) == stacks
    assert peers.jmc_stacks(path) == stacks
    assert peers.jfrconv_stacks(path, "--cpu") == stacks


@pytest.mark.parametrize("changes_user", [False, True])
def test_one_file_never_passes_the_size_and_holds_the_newest_after_a_kill(changes_user, tmp_path):
    path, sizes = tmp_path / "rec.jfr", []
    with under_preload(path, f"max-size={LIMIT},") as server:
        server.do("first", 100)
        if changes_user:
            server.do("become", need(os.geteuid() == 0, "root, to change user") and 65534)
        for _ in range(70):
            server.do("wander", 50)
            sizes.append(path.stat().st_size)
        server.do("third", 100)
        jfrtool("control", "pause", server.pid)
        server.process.kill()
    assert LIMIT / 2 < max(sizes) <= LIMIT
    assert not Recorded(path).under("first")
    assert_sampled(Recorded(path), "third", 100)
    if not changes_user:
        assert_all_readers_agree(path)


def test_old_samples_go_even_from_an_idle_or_ended_process(tmp_path):
    path = tmp_path / "rec.jfr"
    with under_record(path, "--max-age", "2s") as server:
        server.do("first", 50)
        server.do("first", 50, by="child")
        server.do("first", 50, by="worker")

        def has_aged():
            jfrtool("control", "dump", server.pid, "-o", tmp_path / "dump.jfr")
            return not Recorded(tmp_path / "dump.jfr").samples

        time.sleep(2)
        await_condition(has_aged)
        await_condition(lambda: len(list(tmp_path.glob("*.parts/*.jfr"))) == 1)
        server.do("third", 40)
        assert "accounts for" not in server.end()
    recorded = Recorded(path)
    assert recorded.under("third")
    assert not recorded.under("first")
    assert not info(path)["damage"]


def test_what_is_younger_than_the_age_stays(tmp_path):
    path = tmp_path / "rec.jfr"
    with under_preload(path, "max-age=1h,max-size=10MB,") as server:
        server.do("first", 300)
        server.end()
    assert_sampled(Recorded(path), "first", 300)


def test_a_pause_keeps_what_there_is(tmp_path):
    path = tmp_path / "rec.jfr"
    with under_preload(path, "max-age=1s,") as server:
        server.do("first", 100)
        jfrtool("control", "pause", server.pid)
        kept = path.read_bytes()
        time.sleep(1.6)
        assert path.read_bytes() == kept


@pytest.mark.parametrize("by", ["child", "exec"])
def test_a_server_that_forks_or_execs_stays_within_the_size(by, tmp_path):
    path = tmp_path / "rec.jfr"
    with under_record(path, "--max-size", LIMIT) as server:
        server.do("first", 100)
        for _ in range(3):
            for _ in range(25):  # each leaves 8 KiB
                server.do("second", 12, by=by)
            await_condition(lambda: size_on_disk(tmp_path) <= LIMIT)
        assert size_on_disk(tmp_path) > LIMIT / 3
        server.do("third", 100, by=by)
        server.end()
    assert path.stat().st_size <= LIMIT
    assert not Recorded(path).under("first")
    assert_sampled(Recorded(path), "third", 100)


def test_every_state_that_a_kill_can_leave_while_chunks_move_is_valid(tmp_path):
    """Each flush is a chunk, and no sum of their sample counts is another's."""
    flushes = [1, 1024, 2, 4, 2048, 8, 16]
    program = build_with_sampler("torn_writes.c", "-Wl,--wrap=pwrite,--wrap=pwrite64")
    run(program, "drops", *flushes, cwd=tmp_path)
    states = sorted(tmp_path.glob("state-*"))
    counts = [Recorded(state).samples for state in states]
    assert counts == sorted(counts, reverse=True)
    assert set(counts) == {sum(flushes[first:]) for first in range(1, len(flushes) + 1)}
    assert (tmp_path / "whole").stat().st_size == 4096
    Path(tmp_path / "all.jfr").write_bytes(b"".join(each.read_bytes() for each in states))
    assert peers.jfr_summary(25, tmp_path / "all.jfr")["jdk.ExecutionSample"] == sum(counts)


def test_dumps_are_whole_while_chunks_are_written_and_moved(tmp_path):
    path, dump = tmp_path / "rec.jfr", tmp_path / "dump.jfr"
    with under_preload(path, f"max-size={LIMIT},") as server:
        server.do("wander", 100)
        server.process.stdin.write("self wander 60000\n")
        server.process.stdin.flush()
        try:
            for _ in range(4):
                jfrtool("control", "dump", server.pid, "-o", dump)
                assert Recorded(dump).under("wander")
                assert dump.stat().st_size <= LIMIT
        finally:
            server.process.send_signal(signal.SIGKILL)
    assert not info(path)["damage"]


def test_an_open_recording_stays_as_it_was_while_its_file_is_trimmed(tmp_path):
    path = tmp_path / "rec.jfr"
    with under_preload(path, "max-age=2s,") as server, connect(server.pid) as control:
        server.do("first", 100)
        control.give(Order.PAUSE)
        stacks, recording = collapsed(path), Recorded(path).recording
        control.give(Order.RECORD)
        await_condition(lambda: not Recorded(path).samples)
        assert len(list(recording.events("jdk.ExecutionSample"))) == stacks.total() > 0


def test_the_file_of_an_ended_process_that_is_trimmed_meanwhile_is_refused(tmp_path):
    path = tmp_path / "rec.jfr"
    with under_preload(path, "max-age=3s,") as server, connect(server.pid) as control:
        server.do("first", 100)
        server.do("nothing", by="exec")
        control.give(Order.PAUSE)
        recording, before = Recorded(path).recording, path.read_bytes()
        control.give(Order.RECORD)
        await_condition(lambda: path.read_bytes() != before)
        with pytest.raises(JfrtoolError, match="control dump"):
            list(recording.events("jdk.ExecutionSample"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-age", "10"], "with a unit"),
        (["--max-size", "100"], "from 64kB"),
        (["--max-size", "lots"], "such as 100MB"),
    ],
)
def test_bad_limits(flags, cause, tmp_path):
    assert cause in error_of("record", *flags, "--", "true", status=2, cwd=tmp_path)
