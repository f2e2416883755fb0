"""Starts a process, and looks at it from outside with more or fewer rights."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support.command import JFRTOOL
from support.requirements import need, need_program
from support.sampling import INTERVAL_MS, Recorded, build, new_path, run

PERF_EVENT_OPEN, PTRACE, OPENAT2 = 298, 101, 437
WAYS = "root", "root without perf", "user", "user without perf"


def observed(*flags):
    return build("observed.c", *flags)


def static(flag="-static"):
    return observed(flag, "-DIS_STATIC")


def denying(*calls):
    return observed(), "denies", ",".join(map(str, calls))


def as_user(way):
    """The one capability lets it read the checkout, and gives no right to trace or to use perf."""
    need(os.geteuid() == 0, "root")
    if not way.startswith("user"):
        return ()
    reading = "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"
    return need_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", *reading


def jfrtool_as(way):
    calls = {"perf": PERF_EVENT_OPEN, "ptrace": PTRACE, "openat2": OPENAT2}
    denied = [number for name, number in calls.items() if f"without {name}" in way]
    return *as_user(way), *(denying(*denied) if denied else ()), JFRTOOL


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def status_of(tid):
    rows = (line.partition(":") for line in Path(f"/proc/{tid}/status").read_text().split("\n"))
    return {name: value.strip() for name, _, value in rows}


def statuses(pid):
    return [status_of(each.name) for each in Path(f"/proc/{pid}/task").iterdir()]


@contextmanager
def running(*command, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def ready(*command, way="root", **options):
    with running(*as_user(way), *command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


class Attachment:
    def __init__(self, process, path):
        self.process = process
        self.path = path

    def result(self):
        _, errors = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, errors
        assert not Path(f"{self.path}.parts").exists()
        return Recorded(self.path, subprocess.CompletedProcess((), 0, "", errors))


@contextmanager
def attached(pid, *flags, way="root"):
    """Once the recording has begun."""
    path = new_path("rec.jfr")
    path.parent.chmod(0o777)
    arguments = "record", "--pid", pid, "-o", path, "-i", f"{INTERVAL_MS}ms", *flags
    with running(*jfrtool_as(way), *arguments, stderr=subprocess.PIPE) as process:
        wait_for(lambda: process.poll() is not None or (path.exists() and path.stat().st_size))
        yield Attachment(process, path)


def run_to_end(target, pid=None, flags=(), way="root"):
    with attached(pid or target.pid, *flags, way=way) as attachment:
        target.communicate("\n", timeout=120)
        assert target.returncode == 0
        return attachment.result()


def record_by_pid(*command, flags=(), way="root", **options):
    with ready(*command, way=way, **options) as target:
        return run_to_end(target, flags=flags, way=way)


def stacks_now(pid, *flags, way="root"):
    """By thread name."""
    threads = json.loads(run(*jfrtool_as(way), "stacks", pid, "--json", *flags).stdout)
    return {each["name"]: each for each in threads}
