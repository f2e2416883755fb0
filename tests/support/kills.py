"""Kills a recorded program, and compares its file with what it is known to have done."""

import signal
import subprocess
import time
from typing import NamedTuple

from support import peers
from support.sampling import INTERVAL_MS, Recorded, build, preloaded


class Kill(NamedTuple):
    samples: int
    missing_ms: float  # from the last sample to the kill
    share_of_samples: float  # of those due by the time of the last one
    jdk_samples: dict[int, int]  # by version


def kill_at(seconds, path):
    """Without `record`, so that nothing can repair the file."""
    command, environment = [build("threads.c"), "until_killed"], preloaded(path)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as program:
        time.sleep(seconds)
        program.kill()
        killed_ms = time.time() * 1000
        progress = [tuple(map(float, line.split())) for line in program.stdout]
    assert program.returncode == -signal.SIGKILL

    recorded = Recorded(path)
    last_ms = max(each.startTime for each in recorded.recording.events("jdk.ExecutionSample")) / 1e6
    _, cpu_ms = min(progress, key=lambda report: abs(report[0] - last_ms))
    return Kill(
        recorded.samples,
        killed_ms - last_ms,
        recorded.samples * INTERVAL_MS / cpu_ms,
        {version: peers.jfr_stacks(version, path).total() for version in peers.JDK_VERSIONS},
    )
