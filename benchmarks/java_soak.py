"""Whether sampling can crash a JVM. It ends with an error if one does.

Run: PYTHONPATH=tests python benchmarks/java_soak.py [SECONDS [CYCLES]]
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import jvms
from support.command import collapsed, jfrtool
from support.sampling import Recorded, new_path, record

FLAGS = "-i", "1ms", "-e", "cpu,wall=20ms,alloc,lock,live"


def soak(version, collector, seconds):
    command = jvms.java(version, f"-XX:+Use{collector}", "-Xmx128m", "Churn", seconds)
    recorded = record(*command, flags=FLAGS, timeout=seconds + 300)
    pattern = r"^\[unloading (\d+) .*Plugin(\d+)\.step(\d+)"
    stacks = collapsed(recorded.path, "--cpu", "--threads")
    named = [(m.groups(), n) for stack, n in stacks.items() if (m := re.search(pattern, stack))]
    return (
        f"JDK {version}, {collector}, {seconds} s: {recorded.samples:,} cpu samples, "
        f"{jvms.figures(recorded.done.stdout)['unloaded']:,} classes unloaded; of "
        f"{sum(n for _, n in named):,} samples in those, "
        f"{sum(n for digits, n in named if len(set(digits)) > 1)} misnamed; "
        f"failed walks {dict(recorded.failed_walks)}, lost {dict(recorded.lost)}"
    )


def footprint(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    resident_mib = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024
    return f"{resident_mib} MiB and {len([*Path(f'/proc/{pid}/fd').iterdir()])} descriptors"


def attach_and_stop(version, collector, cycles):
    path, samples = new_path("cycle.jfr"), 0
    command = jvms.java(version, f"-XX:+Use{collector}", "-Xmx64m", "Churn")
    with jvms.started(*command, stderr=subprocess.DEVNULL) as churn:
        for cycle in range(cycles):
            jfrtool("record", "--pid", churn.pid, "-o", path, "--detach", *FLAGS)
            jfrtool("control", "stop", churn.pid)
            samples += Recorded(path).samples
            if cycle == cycles // 5:
                early = footprint(churn.pid)
        late = footprint(churn.pid)
    return (
        f"JDK {version}, {collector}, {cycles} cycles: {samples:,} cpu samples; "
        f"{early} after a fifth of them, {late} after all"
    )


if __name__ == "__main__":
    seconds, cycles = map(int, [*sys.argv[1:], *("600", "100")[len(sys.argv) - 1 :]])
    jvms.classes()
    with ThreadPoolExecutor() as pool:
        for line in pool.map(soak, (21, 25), ("G1GC", "ZGC"), (seconds, seconds)):
            print(line)
    print(attach_and_stop(25, "G1GC", cycles))
