"""`convert` on every core, and on a Dask cluster."""

import gzip
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import JFRTOOL, error_of, jfrtool, parse_collapsed
from support.recordings import ChunkBuilder, write
from support.requirements import need


@pytest.fixture(autouse=True)
def several_cores():
    need(sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1, "Linux with two cores")


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def with_few_descriptors():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))


@pytest.fixture(scope="module")
def thousand(pods, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thousand")
    sources = [path.read_bytes() for path in sorted(pods.iterdir()) if path.name != "7.jfr"]
    for number in range(999):
        write(folder / f"{number:03}.jfr", sources[number % 7])
    write(folder / "500-bad.jfr", b"\0not a recording")
    return folder


@pytest.mark.parametrize(
    "flags", ["--collapsed --processes", "--otlp --from 15s", "--pprof --leak"]
)
def test_a_thousand_files_give_what_one_core_gives(flags, thousand):
    command = "convert", *sorted(thousand.iterdir()), *flags.split(), "-o", "-"
    alone = jfrtool(*command, encoding=None, preexec_fn=on_one_core)
    shared = jfrtool(*command, encoding=None, preexec_fn=with_few_descriptors)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert b"500-bad.jfr" in shared.stderr


def test_strict_makes_an_unreadable_file_an_error(thousand):
    assert "500-bad.jfr" in error_of("convert", thousand, "--collapsed", "--strict")


def test_diff_takes_a_fleet_and_a_pipe(thousand):
    done = jfrtool("diff", thousand, "-", "--collapsed", "--no-normalize", input="a.B.run 1\n")
    assert "a.B.run 143 1\n" in done.stdout


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """Inputs that take far longer than a test, and need temporary files."""
    chunk = bytes(ChunkBuilder().sample("a;b", repeat=2000))
    return [write(tmp_path_factory.mktemp("endless") / "p", gzip.compress(chunk * 25))] * 5000


@pytest.fixture
def running(endless, tmp_path):
    """A conversion whose bar is up, its workers, and a function that waits for all to end."""
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        [JFRTOOL, "convert", *["p"] * len(endless), "-o", tmp_path / "out.collapsed"],
        stderr=terminal,
        cwd=endless[0].parent,
        env=os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm"},
        start_new_session=True,
        preexec_fn=with_few_descriptors,
    )
    os.close(terminal)
    shown = b""

    def finish():
        """The terminal closes when the last of the processes has ended."""
        rest = b""
        with suppress(OSError):
            while block := os.read(controller, 4096):
                rest += block
        return process.wait(), rest.decode(errors="replace")

    try:
        while b"Indexing" not in shown:
            shown += os.read(controller, 4096)
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(workers) == 2
        yield process, [*map(int, workers)], finish
    finally:
        process.kill()
        process.wait()
        os.close(controller)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_ends_it_quietly(send, number, running, tmp_path):
    process, _, finish = running
    send(process.pid, number)
    status, said = finish()
    assert status == 128 + number
    assert "Traceback" not in said
    assert not [*tmp_path.iterdir()]


def test_a_dead_worker_is_an_error(running, tmp_path):
    _, workers, finish = running
    os.kill(workers[0], signal.SIGKILL)
    status, said = finish()
    assert status == 1
    assert "jfrtool: a worker died" in said
    assert "Traceback" not in said
    assert not [*tmp_path.iterdir()]


def test_workers_do_not_outlive_the_command(running):
    process, _, finish = running
    process.kill()
    assert finish()[0] == -signal.SIGKILL


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(
    "flags", ["--collapsed -t --from 15s", "--speedscope --leak", "--flat --io"]
)
def test_dask_gives_what_one_core_gives(flags, pods, scheduler):
    command = "convert", "pods", *flags.split(), "-o", "-"
    alone = jfrtool(*command, cwd=pods.parent)
    shared = jfrtool(*command, "--scheduler", scheduler, cwd=pods.parent)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)


def test_dask_does_the_reading(thousand, scheduler):
    import distributed

    with distributed.Client(scheduler) as client, distributed.get_task_stream(client) as stream:
        done = jfrtool("convert", thousand, "--collapsed", "--scheduler", scheduler)
    assert parse_collapsed(done.stdout)["a.B.run;a.B.early"] == 3 * 143
    assert stream.data


def test_what_dask_cannot_do(pods, scheduler):
    flags = "--scheduler", scheduler
    assert "7.jfr" in error_of("convert", pods, "--flat", "--strict", *flags)
    assert "one process" in error_of("convert", pods, "--jfr", *flags, status=2)
    assert "ordinary files" in error_of("convert", "-", "--flat", *flags, status=2, input="a 1")
    assert "cannot reach" in error_of("convert", pods, "--flat", "--scheduler", "odd://127.0.0.1:1")


def test_a_cluster_with_another_version_is_refused(pods, scheduler, tmp_path):
    (tmp_path / "jfrtool-99.dist-info").mkdir()
    (tmp_path / "jfrtool-99.dist-info/METADATA").write_text("Name: jfrtool\nVersion: 99\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    message = error_of("convert", pods, "--flat", "--scheduler", scheduler, env=environment)
    assert "the scheduler needs jfrtool 99, and has " in message
