"""Executors that stop quietly, and leave nothing behind, when the command is interrupted."""

from __future__ import annotations

import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from jfrtool.cli.terminal import note
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.extras import require

CONNECT_TIMEOUT_S = 10

_Result = TypeVar("_Result")


@contextmanager
def process_pool(cores: int) -> Iterator[tuple[Executor, int]]:
    # A fork spares each worker the imports. All are made at the first task, before any thread.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with (
        tempfile.TemporaryDirectory(prefix="jfrtool-", ignore_cleanup_errors=True) as folder,
        _Pool(cores, context, _Worker.start, (folder,)) as pool,
    ):
        try:
            yield pool, cores
        except BaseException as error:
            is_broken = isinstance(error.__cause__, BrokenExecutor)
            for worker in multiprocessing.active_children():
                (worker.kill if is_broken else worker.terminate)()
            raise


class _Pool(ProcessPoolExecutor):
    def submit(self, task: Callable[..., _Result], /, *args: Any, **_: Any) -> Future[_Result]:
        return super().submit(_Worker.run, task, *args)


class _Worker:
    """The state of a worker process.

    A signal fails its present and later tasks, but never ends it: a worker that died while it sent
    a result would leave the pool waiting for the rest.
    """

    is_busy = False
    is_stopped = False

    @classmethod
    def start(cls, temporary_folder: str) -> None:
        signal.signal(signal.SIGINT, cls._stop)
        signal.signal(signal.SIGTERM, cls._stop)
        tempfile.tempdir = temporary_folder
        threading.Thread(target=cls._end_with_parent, args=[temporary_folder], daemon=True).start()

    @classmethod
    def run(cls, task: Callable[..., _Result], *args: Any) -> _Result:
        try:
            cls.is_busy = True
            if cls.is_stopped:
                raise KeyboardInterrupt
            return task(*args)
        finally:
            cls.is_busy = False

    @classmethod
    def _stop(cls, *_: object) -> None:
        was_stopped, cls.is_stopped = cls.is_stopped, True
        sys.unraisablehook = lambda _: None  # in a finalizer, the exception would only be printed
        if cls.is_busy and not was_stopped:
            raise KeyboardInterrupt

    @staticmethod
    def _end_with_parent(temporary_folder: str) -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            shutil.rmtree(temporary_folder, ignore_errors=True)
            os._exit(1)


@contextmanager
def dask_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    require("distributed", "--scheduler")
    import distributed

    logging.disable()  # Dask logs a traceback for each connection that Ctrl-C or a failure cuts
    try:
        distributed.comm.resolve_address(address)  # a client would hang on a malformed one
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JfrtoolError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            note(f"waiting for a worker to join {address}")
            client.wait_for_workers(1)
        _check_versions(client)
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            cause = str(error) or "it shut down, or cancelled the work"
            raise JfrtoolError(f"the Dask cluster at {address} gave up: {cause}") from error


def _check_versions(client: Any) -> None:
    """Tasks and results are internal objects, which only the same release understands."""

    def installed() -> str:  # nested, so that it is sent whole to a machine without jfrtool
        from importlib.metadata import distributions

        return next((each.version for each in distributions(name="jfrtool")), "none")

    found = {"the scheduler": client.run_on_scheduler(installed)} | client.run(installed)
    for place, version in found.items():
        if version != installed():
            raise JfrtoolError(f"{place} needs jfrtool {installed()}, and has {version}")
