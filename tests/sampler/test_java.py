"""A JVM that is started under the sampler."""

import re
from collections import Counter
from functools import cache

import pytest

from jfrtool.recorder.library import find_library
from support import jvms, peers
from support.command import collapsed, error_of
from support.jvms import VERSIONS, figures, java
from support.sampling import INTERVAL_MS, Recorded, new_path, record, run

every_jdk = pytest.mark.parametrize("version", VERSIONS)
from_jdk_11 = pytest.mark.parametrize("version", VERSIONS[1:])


@cache
def known(version):
    """One run serves many tests. With `alloc=32k`, a tenth is six standard errors."""
    callbacks = jvms.native("callbacks.c", "-shared", "-fPIC")
    flags = "-Xcheck:jni", "-Xmx400m", *["--enable-native-access=ALL-UNNAMED"] * (version > 21)
    events = "cpu,wall=20ms,lock" + ",alloc=32k,live" * (version > 8)
    command = java(version, *flags, "Known", callbacks)
    recorded = record(*command, flags=("-e", events))
    return recorded, figures(recorded.done.stdout)


@cache
def profile(version, *flags):
    return collapsed(known(version)[0].path, *flags)


def weight(stacks, pattern):
    return sum(n for stack, n in stacks.items() if re.search(pattern, stack))


@every_jdk
def test_the_jvm_prints_nothing_of_its_own(version):
    recorded, _ = known(version)
    # JDK 8's launcher makes that call, and fails the check without any agent.
    expected = r"\w+=\d+" + "|WARNING .* from CallStaticObjectMethod" * (version == 8)
    assert all(re.fullmatch(expected, line) for line in recorded.done.stdout.splitlines())
    assert all(
        each.startswith(("wrote ", "warning: ")) for each in recorded.done.stderr.splitlines()
    )
    assert "jvm" in {each.runtime for each in recorded.recording.events("jfrtool.Process")}


@every_jdk
def test_cpu_shares_are_within_three_points(version):
    _, truth = known(version)
    names = "most", "some", "least"
    samples = {
        name: weight(profile(version, "--cpu"), f"^Known.main;Known.{name};Work.spin")
        for name in names
    }
    total_ns = sum(truth[name] for name in names)
    for name in names:
        share = samples[name] / sum(samples.values())
        assert share == pytest.approx(truth[name] / total_ns, abs=0.03)
    assert sum(samples.values()) * INTERVAL_MS * 1e6 == pytest.approx(total_ns, rel=0.1)


@every_jdk
def test_a_hot_loop_has_its_line_and_its_inlined_method(version):
    lines = (jvms.SOURCES / "Work.java").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "the hot line" in text)
    stacks = jvms.stacks_of(known(version)[0].recording, "main")
    places = Counter()
    for (_, (leaf, *callers)), samples in stacks.items():
        places[leaf.name, leaf.type, [*callers, leaf][0].line] += samples
    # No safepoint is in that method, so a sampler that waits for one never sees it.
    assert places["mix", "Inlined", line] > 20
    assert {stack[-1].type for _, stack in stacks if stack[-1].owner == "Known"} == {"Interpreted"}


@every_jdk
def test_java_and_c_frames_are_in_one_stack(version):
    stacks = profile(version, "--cpu")
    into_c = "^Known.main;Known.throughC;Java_Known_throughC;"
    assert weight(stacks, f"{into_c}spin_in_c") * INTERVAL_MS > 50
    back = f"{into_c}.*JavaCalls::call_helper;Known[$]+Lambda.*run;Known.calledBack;Work.spin"
    assert weight(stacks, back) * INTERVAL_MS > 50


@every_jdk
def test_the_jvms_own_threads_are_sampled(version):
    assert weight(profile(version, "--cpu"), "CompileBroker::compiler_thread_loop")
    assert weight(profile(version, "--wall"), "VMThread::")


@every_jdk
def test_samples_keep_the_threads_name_of_their_time(version):
    stacks = profile(version, "--cpu", "--threads")

    def names(method):
        return {stack[1:].partition(" tid=")[0] for stack in stacks if f"Known.{method};" in stack}

    assert names("most") == {"main"}
    assert names("beforeRenaming") == {"first name"}
    assert names("afterRenaming") == {"a second name, which is long \N{GRINNING FACE}"}
    assert "named by another thread" in names("awaitName")


@every_jdk
def test_wall_has_the_java_frames_of_blocked_threads(version):
    _, truth = known(version)
    stacks = profile(version, "--wall")
    asleep = weight(
        stacks, r"^java.lang.Thread.run;.*Known.sleep;java.lang.Thread.sleep.*JVM_Sleep"
    )
    assert asleep * 20e6 > 0.9 * (truth["most"] + truth["monitor"] + truth["park"])
    assert weight(stacks, "Known.enter;") * 20e6 == pytest.approx(truth["monitor"], rel=0.25)
    assert weight(stacks, "Known.acquire;") * 20e6 == pytest.approx(truth["park"], rel=0.25)


@every_jdk
def test_lock_time_is_within_a_tenth(version):
    _, truth = known(version)
    stacks = profile(version, "--lock")
    assert weight(stacks, r"Known.enter;Known\$Gate$") == pytest.approx(truth["monitor"], rel=0.1)
    parked = weight(stacks, r"Known.acquire;.*Unsafe.park;.*ReentrantLock\$NonfairSync$")
    assert parked == pytest.approx(truth["park"], rel=0.1)
    assert "profiler.NativeLock" not in known(version)[0].recording.event_counts


@from_jdk_11
def test_allocated_bytes_are_within_a_tenth(version):
    _, truth = known(version)
    stacks = profile(version, "--alloc")
    nodes = weight(stacks, r"Garbage.nodes;Known\$Garbage$")
    assert nodes == pytest.approx(truth["nodes"], rel=0.1)
    assert weight(stacks, r"Garbage.arrays;byte\[]$") == pytest.approx(truth["arrays"], rel=0.1)


@from_jdk_11
def test_live_has_what_is_retained_and_no_garbage(version):
    _, truth = known(version)
    stacks = profile(version, "--live")
    assert weight(stacks, r"Known.retain;long\[]$") == pytest.approx(truth["retained"], rel=0.1)
    assert weight(stacks, "Garbage.nodes|Garbage.arrays") == 0


@pytest.mark.parametrize("name", ["cpu", "wall", "alloc", "lock", "live"])
def test_jfrconv_has_the_same_totals(name):
    flags = f"--{name}", *["--total"] * (name not in ("cpu", "wall"))
    theirs = peers.jfrconv_stacks(known(21)[0].path, *flags)
    assert theirs.total() == profile(21, f"--{name}").total()


@pytest.mark.parametrize(
    "event",
    [
        "jdk.ExecutionSample",
        "profiler.WallClockSample",
        "jdk.ObjectAllocationSample",
        "jdk.JavaMonitorEnter",
        "jdk.ThreadPark",
    ],
)
def test_jmc_has_the_same_stacks(event):
    path = known(21)[0].path
    theirs = peers.jmc_stacks(path, event)
    assert theirs.total() == collapsed(path, "--event", event).total()
    assert weight(theirs, "Known.")


def test_the_jdks_reader_takes_every_type():
    path = known(25)[0].path
    assert peers.jfr_summary(25, path) == known(25)[0].recording.event_counts
    parks = peers.jfr_events(17, path, "jdk.ThreadPark")
    assert "java/util/concurrent/locks/ReentrantLock$NonfairSync" in {
        each["parkedClass"]["name"] for each in parks
    }


@every_jdk
def test_javacs_stacks_are_whole_and_possible(version):
    recorded = record(*jvms.compiling(version, 8))
    stacks = jvms.stacks_of(recorded.recording, "main")
    audit = jvms.audit(version, stacks)
    failed = sum(n for (is_truncated, _), n in stacks.items() if is_truncated)
    assert audit.calls > 10 * audit.samples > 500
    assert failed + audit.impossible.total() <= 0.05 * audit.samples, audit.impossible
    assert not audit.wrong_lines
    assert {frame.type for _, stack in stacks for frame in stack} >= {"Interpreted", "Inlined"}


def test_the_audit_notices_a_missing_frame():
    main = jvms.Frame("Known", "most", "()J", 3, 1, "Interpreted")
    spin = jvms.Frame("Work", "spin", "(I)J", 0, 0, "Interpreted")
    stacks = Counter({(False, (spin, main)): 5, (False, (spin._replace(name="round"), main)): 2})
    audit = jvms.audit(17, stacks)
    assert (audit.calls, audit.impossible.total()) == (7, 2)
    assert main in audit.wrong_lines


@pytest.mark.parametrize(
    ("version", "collector"), [(8, "G1GC"), (11, "G1GC"), (17, "ZGC"), (21, "G1GC"), (25, "ZGC")]
)
def test_churn_crashes_nothing_and_unloaded_methods_keep_their_names(version, collector):
    events = "cpu,wall=50ms,lock" + ",alloc,live" * (version > 8)
    command = java(version, f"-XX:+Use{collector}", "-Xmx64m", "Churn", 3)
    recorded = record(*command, flags=("-e", events, "-i", "1ms"))
    assert figures(recorded.done.stdout)["unloaded"] > 10
    stacks = collapsed(recorded.path, "--cpu", "--threads")
    # The thread has the same digits as the class that it runs, whose place an earlier one had.
    pattern = r"^\[unloading (\d+) .*Plugin(\d+)\.step(\d+)"
    found = {match.groups() for stack in stacks if (match := re.search(pattern, stack))}
    assert len(found) > 10
    assert [each for each in found if len(set(each)) > 1] == []
    if version >= 21:
        whole = weight(stacks, "ForkJoinWorkerThread.run;.*Churn.inVirtualThread")
        assert whole > 0.5 * weight(stacks, "Churn.inVirtualThread")


def test_native_memory_has_its_java_callers():
    recorded = record(*jvms.compiling(17, 1), flags=("-e", "nativemem=64k"))
    assert weight(collapsed(recorded.path, "--nativemem"), "^Compile.main;.*os::malloc")


def test_a_script_changes_nothing_that_the_program_can_see():
    command = "sh", "-c", '"$@"; echo done', "sh", *java(17, "Service")
    plain = run(*command, input="\n")
    recorded = record(*command, input="\n", flags=("-e", "cpu,alloc,lock"))
    assert recorded.done.stdout == plain.stdout
    assert recorded.ms_under("Service.main;Service.work;Work.spin") > 200


@pytest.mark.parametrize("version", [8, 25])
def test_an_embedder_has_its_own_frames_below_javas(version):
    path = f"-Djava.class.path={jvms.classes()}"
    recorded = record(jvms.native("embedder.c"), jvms.libjvm(version), path)
    pattern = "main;call_java;.*JavaCalls::call_helper;Service.work;Work.spin"
    assert weight(recorded.stacks, pattern) * INTERVAL_MS > 200


@every_jdk
def test_agentpath_alone_records_from_the_start_of_main(version):
    path = new_path("alone.jfr")
    agent = f"-agentpath:{find_library()}=event=cpu,interval={INTERVAL_MS}ms,file={path}"
    done = run(*java(version, agent, "Early"))
    assert (done.stdout, done.stderr) == ("true\n", "")
    assert Recorded(path).ms_under("Early.main;Service.work;Work.spin") > 200


@pytest.mark.parametrize(
    ("options", "message"),
    [("event=alloc", "alloc and live need JDK 11 or later"), ("interval=soon", "interval")],
)
def test_agentpath_refuses_what_it_cannot_do(options, message):
    path = new_path("refused.jfr")
    agent = f"-agentpath:{find_library()}={options},file={path}"
    assert message in run(*java(8, agent, "Service"), input="", status=1).stderr
    assert not path.exists()


@pytest.mark.parametrize("event", ["alloc", "live"])
def test_allocations_on_jdk_8_are_refused_before_it_runs(event):
    path = new_path("refused.jfr")
    error = error_of("record", "-o", path, "-e", event, "--", *java(8, "Service"), input="")
    assert "alloc and live need JDK 11 or later, and this is JDK 8" in error
    assert not path.exists()


def test_alloc_on_jdk_8_behind_a_script_fails_and_the_rest_is_recorded():
    command = "sh", "-c", '"$@"', "sh", *java(8, "Service")
    recorded = record(*command, input="\n", flags=("-e", "cpu,alloc"), status=1)
    assert "alloc and live need JDK 11 or later, and this is JDK 8" in recorded.done.stderr
    assert recorded.ms_under("Service.work") > 200


def test_a_scripts_own_allocations_are_not_among_javas():
    script = 'text=$(printf "%4000000s" x); "$@"; true'
    recorded = record(
        "sh", "-c", script, "sh", *java(17, "Service"), input="\n", flags=("-e", "alloc")
    )
    objects = recorded.recording.events("jdk.ObjectAllocationSample")
    assert collapsed(recorded.path, "--alloc").total() == sum(each.weight for each in objects) > 0
    assert collapsed(recorded.path, "--nativemem").total() > 2_000_000


@pytest.mark.parametrize("version", [8, 25])
def test_the_example_starts_dumps_and_stops(version):
    folder = new_path("primes.jfr").parent
    run(*java(version, "Primes", find_library()), cwd=folder)
    dump, whole = (Recorded(folder / name) for name in ("small-primes.jfr", "primes.jfr"))
    assert dump.under("Primes.main;Primes.small") == whole.under("Primes.main;Primes.small") > 0
    assert whole.under("Primes.large") > dump.under("Primes.large") == 0


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_the_declarations_are_the_jdks(version):
    include = f"-I{jvms.ROOT / 'native'}"
    run(jvms.build("java/declarations.c", include, *jvms.header_flags(version)))
