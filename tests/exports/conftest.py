import pytest

from support.recordings import ChunkBuilder, write


@pytest.fixture(scope="package")
def recording(tmp_path_factory):
    """Two processes, with a profile in each unit."""
    first = ChunkBuilder()
    first.event("jdk.JVMInformation", jvmVersion="17", pid=41)
    first.setting("period", "10 ms")
    first.sample("app.Main.run;app.Main.parse", at_s=1, repeat=5)
    first.sample("app.Main.run;app.Main.parse", at_s=2, thread="worker", repeat=2)
    first.sample("app.Main.run;app.Main.walk;app.Main.walk;memcpy", at_s=3, repeat=3)
    first.sample("app.Main.run", at_s=8)
    first.event(
        "jdk.ObjectAllocationSample", stackTrace="app.Main.run", objectClass="[B", weight=2**40
    )
    first.event(
        "jdk.JavaMonitorEnter", stackTrace="app.Main.run", monitorClass="a/Lock", duration=700
    )
    second = ChunkBuilder(start_s=10)
    second.event("jdk.JVMInformation", jvmVersion="17", pid=42)
    second.setting("period", "20 ms")
    second.sample("app.Main.run;app.Main.parse", at_s=1, repeat=4)
    second.sample("app.Other.idle", at_s=2, thread="worker")
    second.sample(0, at_s=3)
    return write(tmp_path_factory.mktemp("exports") / "rec.jfr", first, second)
