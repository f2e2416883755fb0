"""Keeps a worker on each program that a process and its descendants run."""

import errno
import time
from collections.abc import Callable
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.options import Options
from jfrtool.recorder.outside import target
from jfrtool.recorder.outside.family import Family
from jfrtool.recorder.outside.target import Process
from jfrtool.recorder.outside.worker import Result, Worker, await_all

EVENTS = "cpu", "wall"

_MOST_WORKERS = 64
_SHARE_OF_A_CORE = 0.02  # that the search for new processes may take


def check_events(options: Options, subject: str) -> None:
    if inside := [each.name for each in options.events if each.name not in EVENTS]:
        raise JfrtoolError(
            f"cannot record {inside[0]} of {subject}: that needs the sampler inside the process, "
            "and only cpu and wall work from outside; use `record -- COMMAND` on a dynamically "
            "linked program"
        )


class Observers:
    """Call `look` now and then, and when SIGCHLD comes: a worker ends when its program does."""

    def __init__(
        self,
        library: Path,
        sampler_options: str,
        root: Process,
        follows_children: bool,
        is_wanted: Callable[[int], bool],
    ) -> None:
        self.started = 0
        self.warnings: list[str] = []
        self.shortest_pause_s = 0.0
        self._library = library
        self._sampler_options = sampler_options
        self._root = root
        self._family = Family(root) if follows_children else None
        self._is_wanted = is_wanted
        self._workers: dict[Process, tuple[str, Worker]] = {}
        self._given_up: set[Process] = set()

    @property
    def is_idle(self) -> bool:
        return not self._workers

    def look(self, unseen_from_ns: int | None) -> None:
        """What a new program has used since then is counted as lost."""
        for process, (name, worker) in list(self._workers.items()):
            if result := worker.poll():
                del self._workers[process]
                self._take(process, name, result)
        before = time.process_time()
        members = self._family.members() if self._family else [self._root]
        self.shortest_pause_s = (time.process_time() - before) / _SHARE_OF_A_CORE
        self._given_up.intersection_update(members)
        for process in sorted(set(members) - self._given_up, key=lambda each: each != self._root):
            if process not in self._workers:
                if self._is_wanted(process.pid) and process.is_alive:
                    self.start(process, unseen_from_ns)
            elif not self._is_wanted(process.pid):  # its exec came before the worker was ready
                self._workers[process][1].ask_to_end()

    def start(self, process: Process, unseen_from_ns: int | None) -> None:
        name = target.status_of(process.pid).get("Name", "")
        is_full = len(self._workers) >= _MOST_WORKERS and process != self._root
        reason = f"{_MOST_WORKERS} other processes are" if is_full else target.obstacle(process.pid)
        try:
            if not reason:
                options = self._sampler_options
                worker = Worker.observe(self._library, process, name, options, unseen_from_ns)
                self._workers[process] = name, worker
        except OSError as error:
            reason = f"jfrtool cannot fork: {error.strerror}"
        self.started += 1
        if reason:
            self._take(process, name, Result(-1, reason))

    def finish(self) -> list[str]:
        """Returns the names of the programs that still run."""
        workers = [worker for _, worker in self._workers.values()]
        for worker in workers:
            worker.ask_to_end()
        for (process, (name, _)), result in zip(
            self._workers.items(), await_all(workers), strict=True
        ):
            self._take(process, name, result)
        running = [name for process, (name, _) in self._workers.items() if process.is_alive]
        self._workers.clear()
        return running

    def _take(self, process: Process, name: str, result: Result) -> None:
        if result.code == errno.ESRCH:
            return
        if result.code or self._is_wanted(process.pid):
            self._given_up.add(process)
        extent = "not recorded to the end" if result.code == errno.ETIMEDOUT else "not recorded"
        warning = f"{name} is {extent}: {result.message}"
        if result.code and warning not in self.warnings:
            self.warnings.append(warning)
