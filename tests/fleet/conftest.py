import gzip

import pytest

from jfrtool.formats.jfr import standard_types as jdk
from support.recordings import STACK, THREAD, ChunkBuilder, size, write


@pytest.fixture(scope="package")
def pods(tmp_path_factory):
    """Files that differ in all that must be settled for the whole, and some that are damaged."""
    chunks = [ChunkBuilder(start_s=10 * n, from_jvm=n < 4) for n in range(7)]
    allocating, sampled, timed, unweighed, mallocs, frees, sleeping = chunks
    allocating.event("jdk.ObjectAllocationOutsideTLAB", stackTrace="a.B.c", allocationSize=64)
    allocating.event("jdk.ObjectAllocationSample", stackTrace="a.B.c", weight=1)
    allocating.event("jdk.FileRead", stackTrace="a.B.read", duration=500)
    sampled.setting("period", "10 ms").sample("a.B.run;a.B.early", at_s=1, repeat=3)
    sampled.sample("a.B.run;a.B.late", at_s=9, thread="worker").sample(999)
    sampled.event("jdk.GCPhasePause", duration=100)
    timed.event("jdk.CPUTimeSample", stackTrace="a.B.run", samplingPeriod=7).sample("a.B.twice")
    timed.event("jdk.CPUTimeSample", stackTrace=999, samplingPeriod=7)
    unweighed.declare(jdk.event("jdk.FileRead", "", THREAD, STACK))
    unweighed.declare(jdk.event("jdk.DataLoss", "", size("amount")))
    unweighed.event("jdk.FileRead", stackTrace="a.B.read").event("jdk.DataLoss", amount=5)
    for chunk in (mallocs, frees):
        chunk.event("jdk.JVMInformation", pid=7)
    mallocs.event("profiler.Malloc", stackTrace="main;freed", address=1, size=10)
    mallocs.event("profiler.Malloc", stackTrace="main;leaked", address=2, size=20)
    frees.event("profiler.Free", address=1)
    frees.event("profiler.Malloc", stackTrace="other;leaked", address=3, size=5, eventThread="t")
    sleeping.setting("interval", "1000").sample("main;nap", state="STATE_SLEEPING").sample("main")

    folder = tmp_path_factory.mktemp("fleet") / "pods"
    folder.mkdir()
    for number, chunk in enumerate(chunks):
        write(folder / f"{number}.jfr", chunk)
    write(folder / "7.jfr", b"\0not a recording")
    write(folder / "8.jfr.gz", gzip.compress(bytes(sampled) + bytes(timed)[:100]))
    write(folder / "9.jfr", unweighed)
    return folder
