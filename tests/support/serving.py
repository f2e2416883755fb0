"""A recorded program that does what a test tells it, when it is told."""

import json
import subprocess
import time
from contextlib import contextmanager

from support.command import JFRTOOL, jfrtool
from support.sampling import INTERVAL_MS, build, preloaded


class Server:
    def __init__(self, process):
        self.process = process
        self.pid = self.do("nothing")

    def do(self, command, amount=0, by="self"):
        """Returns the pid of the process that answered. See `obedient.c`."""
        self.process.stdin.write(f"{by} {command} {amount}\n")
        self.process.stdin.flush()
        return int(self.process.stdout.readline())

    def end(self, status=0):
        """Returns its stderr."""
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == status, errors
        return errors


@contextmanager
def serving(*launcher, program=None, **options):
    command = [*map(str, launcher), program or build("obedient.c"), "serves"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, text=True, **options) as process:
        yield Server(process)


def under_record(path, *flags):
    return serving(JFRTOOL, "record", "-o", path, "-i", f"{INTERVAL_MS}ms", *flags, "--")


def under_preload(path, more=""):
    return serving(env=preloaded(path, more=more))


def status_of(pid):
    return json.loads(jfrtool("control", "status", "--json", pid).stdout)


def await_condition(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
