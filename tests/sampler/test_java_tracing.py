"""`--trace` and `--locals` in a JVM."""

import re
import shutil
import struct
import zipfile
from functools import cache

import pytest

from jfrtool.recorder.library import find_library
from jfrtool.recorder.run import wait_until
from support import jvms
from support.command import collapsed, jfrtool
from support.java_tracing import calls_of, classes, compiled, java, tracing
from support.jvms import VERSIONS, home, started
from support.peers import jfr_events
from support.sampling import Recorded, new_path, record, run

SHAPES = tracing("Shapes*", "java.util.StringTokenizer.countTokens")
TRACER = "java.lang.JfrtoolTracer"
each_jdk = pytest.mark.parametrize("version", VERSIONS)


def exceptions(calls):
    return [call.exception for call in calls]


def record_unharmed(*command, flags):
    recorded, plain = record(*command, flags=flags), run(*command)
    assert recorded.done.stdout == plain.stdout
    return recorded


@cache
def checkout(version):
    return record(
        *java(version, "Checkout", 300), flags=["--trace", "Checkout.pay:300ms", "--locals"]
    )


@each_jdk
def test_only_the_slow_calls_are_recorded(version):
    recorded = checkout(version)
    measured = {order: times for order, *times in map(str.split, recorded.done.stdout.splitlines())}
    calls = calls_of(recorded.recording)
    assert [*calls] == ["Checkout.pay"]
    # The program tells if a fast call, too, was kept from the CPU for that long.
    orders = [call.values["order"] for call in calls["Checkout.pay"]]
    assert {"200", "401", "602", "803", "1004"} <= {*orders} <= measured.keys()
    assert len(orders) == len({*orders})
    for order, call in zip(orders, calls["Checkout.pay"], strict=True):
        inside, around = map(int, measured[order])
        assert inside <= call.duration <= around
        assert call.duration < 1.05 * inside or call.duration > 0.95 * around
        assert call.exception == ("IllegalStateException" if order == "602" else None)
        assert call.arguments == ["this", "order", "customer", "millis"]
        assert call.variables["customer"] == ("java.lang.String", f'"customer{order}"')
        assert call.callers == ["Checkout.main"]
    assert not recorded.warnings


@each_jdk
def test_the_graph_of_slow_calls_has_only_the_slow_path(version):
    path = checkout(version).path
    slow = collapsed(path, "--cpu", "--slower-than", "300ms")
    assert any("Checkout.pay;Checkout.askBank;Checkout.burn" in stack for stack in slow)
    assert all("Checkout.main" in stack and "lookUp" not in stack for stack in slow)
    assert any("Checkout.lookUp" in stack for stack in collapsed(path, "--cpu"))


@pytest.mark.parametrize("reader", [17, 25])
def test_the_jdk_prints_traced_calls(reader):
    recorded = checkout(25)
    events = jfr_events(reader, recorded.path, "jdk.MethodTrace")
    assert len(events) == len(calls_of(recorded.recording)["Checkout.pay"]) >= 5
    assert {(each["method"]["name"], each["eventThread"]["javaName"]) for each in events} == {
        ("pay", "main")
    }


@cache
def shapes(version):
    command = java(version, "-Xverify:all", "-Xcheck:jni", "Shapes")
    recorded = record_unharmed(*command, flags=[*SHAPES, "--locals"])
    assert not recorded.warnings
    return calls_of(recorded.recording)


def assert_counted_right(calls):
    assert exceptions(calls["Shapes.fibonacci"]) == [None] * 177
    assert exceptions(calls["Shapes.unwind"]) == ["UnsupportedOperationException"] * 4
    assert [len(call.callers) for call in calls["Shapes.unwind"]] == [5, 4, 3, 2]
    assert exceptions(calls["Shapes.recover"]) == exceptions(calls["Shapes.main"]) == [None]
    assert exceptions(calls["Shapes.choose"]) == [None] * 6
    assert exceptions(calls["Shapes.locked"]) == [None, "IllegalStateException"]
    thrown = [None, "ArithmeticException", "IllegalArgumentException", None]
    assert exceptions(calls["Shapes$Built.<init>"]) == thrown
    assert len(calls["Shapes$Built.compareTo"]) == len(calls["Shapes$Plugin.run"]) == 1
    assert ["Shapes.main"] in [c.callers for c in calls["java.util.StringTokenizer.countTokens"]]


@each_jdk
def test_calls_of_every_shape_are_counted_right(version):
    assert_counted_right(shapes(version))


@each_jdk
def test_a_thread_that_has_slept_has_its_whole_stack(version):
    (nap,) = shapes(version)["Shapes.nap"]
    assert nap.callers[:301] == ["Shapes.descend"] * 301
    assert nap.callers[301].startswith("Shapes.lambda$main$")
    assert not any("frozen" in name or "Jfrtool" in name for name in nap.callers)
    assert ("java.lang.VirtualThread.run" in nap.callers) == (version >= 21)


@each_jdk
def test_values_are_short_and_run_no_code_of_the_program(version):
    (call,) = shapes(version)["Shapes.values"]
    essay = call.variables["essay"][1]
    assert essay.startswith('"xxxxxxxx') and essay.endswith("x...") and len(essay) < 110
    assert call.variables == {
        "yes": ("boolean", "true"),
        "letter": ("char", r"'\''"),
        "small": ("byte", "-3"),
        "large": ("long", str(-(2**63))),
        "ratio": ("float", "0.1"),
        "real": ("double", "2.0"),
        "text": ("java.lang.String", r'"a\"\n\u0000é😀\ud83d"'),
        "essay": ("java.lang.String", essay),
        "boxed": ("java.lang.Object", "42"),
        "unit": ("java.util.concurrent.TimeUnit", "DAYS"),
        "grid": ("int[][]", "int[3][]"),
        "touchy": ("java.lang.Object", "<Shapes$Touchy>"),
        "nothing": ("java.lang.Object", "null"),
    }


@each_jdk
def test_only_variables_in_scope_are_recorded(version):
    calls = shapes(version)
    assert [call.values for call in calls["Shapes.scoped"]] == [
        {"way": "0", "outer": "10", "inner": '"first"'},
        {"way": "1", "outer": "10", "other": "5"},
        {"way": "9", "outer": "10"},
    ]
    assert {tuple(call.arguments) for call in calls["Shapes.scoped"]} == {("way",)}
    assert calls["Shapes$Built.<init>"][1].values == {"size": "1"}  # `this` is not yet built


def with_version(folder, major):
    copy = shutil.copytree(folder, new_path("classes"))
    for path in copy.glob("*.class"):
        data = path.read_bytes()
        if b"LambdaMetafactory" not in data:
            path.write_bytes(data[:6] + struct.pack(">H", major) + data[8:])
    return copy


def test_without_a_variable_table_slots_are_numbered():
    command = java(17, "Shapes", folder=with_version(classes("-g:source,lines"), 49))
    calls = calls_of(record_unharmed(*command, flags=[*SHAPES, "--locals"]).recording)
    assert_counted_right(calls)
    assert calls["Shapes.scoped"][1].variables == {
        "slot 0": ("int", "1"),
        "slot 1": ("int", "10"),
        "slot 2": ("long", "5"),
    }
    assert calls["Shapes.values"][0].variables["slot 0"] == ("boolean", "true")
    assert calls["Shapes$Built.<init>"][0].values == {"this": "<Shapes$Built>", "slot 1": "0"}


def test_as_an_agent_it_records_no_values_unless_asked():
    path = new_path("rec.jfr")
    options = f"trace=Shapes*,trace=StringTokenizer.countTokens,file={path}"
    run(*java(21, f"-agentpath:{find_library()}={options}", "Shapes"))
    recording = Recorded(path).recording
    assert_counted_right(calls_of(recording))
    assert "jfrtool.Variable" not in recording.event_counts


def large_class():
    """`n++` takes 3 bytes, and the exit code for each `return` at least 15."""
    returns = "".join(f"if (n == {-key}) return 0;" for key in range(1, 20))
    variables = "".join(f"long v{key} = n;" for key in range(200))
    bodies = {
        "wideJump": f"for (int i = 0; i < 2; i++) {{ {returns} {'n++;' * 12000} }}",
        "shortJump": f"for (int i = 0; i < 2; i++) {{ {returns} {'n++;' * 10850} }}",
        "full": "n++;" * 21840,
        "nearlyFull": "n++;" * 21820,
        "barelyCompiled": "n++;" * 2660,
        "manyScopes": variables,
        "manySlots": f"{'{ int unused;'}{variables.replace(' = n', '')} v199 = n; n += v199; }}",
    }
    methods = "".join(
        f"static int {name}(int n) {{ {body} return n; }}" for name, body in bodies.items()
    )
    prints = "".join(f"System.out.println({name}(1));" for name in bodies)
    source = new_path("Large.java")
    source.write_text(
        f"class Large {{ {methods} public static void main(String[] a) {{ {prints} }} }}"
    )
    return compiled(source)


def test_a_method_that_would_be_too_large_is_left_alone():
    command = java(25, "Large", folder=large_class())
    recorded = record_unharmed(*command, flags=["--trace", "Large.*", "--locals"])
    calls = calls_of(recorded.recording)
    traced = {"main", "wideJump", "nearlyFull", "manyScopes", "manySlots"}
    assert calls.keys() == {f"Large.{name}" for name in traced}
    assert calls["Large.wideJump"][0].values == {"n": "24001"}
    assert set(recorded.warnings) == {
        "Large.shortJump is not traced: it would be too large for a class file",
        "Large.full is not traced: it would be too large for a class file",
        "Large.barelyCompiled is not traced: it would be too large for the JIT compiler",
        "Large.manyScopes is traced without its variables: it would be too large",
    }


def class_with_subroutine():
    """`main` is `int n = 5; try {} finally { long other = 1; }`, as compilers once wrote it."""
    texts = b"Old", b"java/lang/Object", b"main", b"([Ljava/lang/String;)V", b"Code"
    pool = b"".join(struct.pack(">BH", 1, len(text)) + text for text in texts) + b"\7\0\1\7\0\2"
    code = bytes([0x08, 0x3C, 0xA8, 0, 4, 0xB1, 0x4D, 0x0A, 0x42, 0xA9, 2])
    body = struct.pack(">HHI", 2, 5, len(code)) + code + bytes(4)
    method = struct.pack(">5HI", 9, 3, 4, 1, 5, len(body)) + body
    outline = struct.pack(">6H", 0x21, 6, 7, 0, 0, 1)
    path = new_path("classes") / "Old.class"
    path.parent.mkdir()
    path.write_bytes(struct.pack(">IIH", 0xCAFEBABE, 46, 8) + pool + outline + method + bytes(2))
    return path.parent


def test_an_old_class_with_a_subroutine_is_traced():
    command = java(25, "Old", "x", folder=class_with_subroutine())
    (call,) = calls_of(record(*command, flags=["--trace", "Old.main", "--locals"]).recording)[
        "Old.main"
    ]
    assert call.values["slot 0"] == "java.lang.String[1]"


@pytest.mark.parametrize("version", [8, 25])
def test_javac_and_the_jdk_pass_the_verifier_with_every_method_traced(version):
    def compile_with(runner):
        folder = new_path("classes")
        folder.mkdir()
        result = runner("-d", folder, jvms.SOURCES / "tracing/Shapes.java")
        return result, {path.name: path.read_bytes() for path in folder.iterdir()}

    javac = home(version) / "bin/javac"
    flags = *tracing("*:1h", "JavaCompiler.compile"), "--locals"
    recorded, traced = compile_with(
        lambda *args: record(javac, "-J-Xverify:all", *args, flags=flags)
    )
    assert traced == compile_with(lambda *args: run(javac, *args))[1] != {}
    assert [*calls_of(recorded.recording)] == ["com.sun.tools.javac.main.JavaCompiler.compile"]
    assert not re.search(r"damaged|refuse|seconds late", "\n".join(recorded.warnings))


@pytest.mark.parametrize("version", [21, 25])
def test_the_code_that_mounts_virtual_threads_can_be_traced(version):
    flags = tracing("java.lang.*Thread*", "jdk.internal.vm.*", "java.lang.System$*", "Shapes.nap")
    calls = calls_of(record_unharmed(*java(version, "Shapes"), flags=flags).recording)
    assert len(calls["Shapes.nap"]) == 1 and calls["java.lang.VirtualThread.parkNanos"]


def test_a_traced_method_can_overflow_its_stack():
    recorded = record_unharmed(
        *java(17, "-Xss256k", "Abyss"), flags=["--trace", "Abyss.*", "-j", "8"]
    )
    calls = calls_of(recorded.recording)
    assert recorded.done.stdout == "survived\n"
    assert set(exceptions(calls["Abyss.fall"])) == {"StackOverflowError"}


@pytest.mark.parametrize("version", [8, 21])
def test_a_traced_method_can_end_while_the_heap_is_full(version):
    command = java(version, "-Xmx8m", "-XX:+UseSerialGC", "Hoard")
    calls = calls_of(record_unharmed(*command, flags=["--trace", "Hoard.*", "--locals"]).recording)
    assert exceptions(calls["Hoard.fill"]) == ["OutOfMemoryError"] * 4
    assert [(c.exception, c.values) for c in calls["Hoard.fillUp"]] == [(None, {"failures": "4"})]


def test_what_is_not_traced_is_reported():
    patterns = "java.lang.System.nanoTime", "java.lang.Math.max", "Runnable.run", "Shapes.missing"
    stderr = record(*java(17, "Shapes"), flags=tracing(*patterns)).done.stderr
    assert "java.lang.System.nanoTime is not traced: it is native" in stderr
    assert "java.lang.Math.max is not traced: the JVM replaces it" in stderr
    assert "'Runnable.run' never matched" in stderr and "'Shapes.missing' never matched" in stderr
    assert stderr.count("never matched") == 2


def tell(process, line):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


def attach(process, *flags):
    path = new_path("rec.jfr")
    jfrtool("record", "--pid", process.pid, "--detach", "-o", path, *flags)
    return path


def stop(process, path):
    jfrtool("control", "stop", process.pid)
    return Recorded(path).recording


def place_of_lingering(process):
    """The bytecode index at which a new call waits, which tells whether it is the original."""
    tell(process, "linger")
    path = attach(process, "-e", "wall")

    def places():
        copy = new_path("dump.jfr")
        jfrtool("control", "dump", process.pid, "-o", copy)
        samples = Recorded(copy).recording.events("profiler.WallClockSample")
        frames = (frame for each in samples if each.stackTrace for frame in each.stackTrace.frames)
        return {frame.bytecodeIndex for frame in frames if frame.method.name == "linger"}

    assert wait_until(places, 60)
    place = max(places())
    stop(process, path)
    tell(process, "release")
    return place


@each_jdk
def test_a_running_jvm_is_traced_again_and_again(version):
    with started(*java(version, "Desk")) as process:
        path = attach(process, "--trace", "Desk$Clerk.*", "--locals")
        assert tell(process, 1) == tell(process, 2) == "as compiled"
        tell(process, "linger")
        calls = calls_of(stop(process, path))
        assert [*calls] == ["Desk$Clerk.serve"]
        assert [call.values for call in calls["Desk$Clerk.serve"]] == [{"ticket": n} for n in "12"]
        tell(process, 3)

        path = attach(process, "--trace", "serve", "--trace", "Desk$Clerk.linger")
        for line in "release", 4:  # that call began in the first recording
            tell(process, line)
        calls = calls_of(stop(process, path))
        assert [*calls] == ["Desk$Clerk.serve"]
        assert [(call.values, call.callers) for call in calls["Desk$Clerk.serve"]] == [
            ({}, ["Desk.main"])
        ]


def test_classes_are_put_back_and_other_agents_keep_their_changes():
    jar = new_path("agent.jar")
    with zipfile.ZipFile(jar, "w") as archive:
        manifest = "Premain-Class: Desk\nCan-Retransform-Classes: true\n"
        archive.writestr("META-INF/MANIFEST.MF", manifest)
    with started(*java(17, f"-javaagent:{jar}", "Desk")) as process:
        path = attach(process, "--trace", "Desk$Clerk.*")
        answers = [tell(process, line) for line in (1, "retransform", 2)]
        assert answers == ["transformed", "done", "transformed"]
        assert len(calls_of(stop(process, path))["Desk$Clerk.serve"]) == 2
        stop(process, attach(process))  # by now the agent has dealt with the first stop
        assert tell(process, 3) == "transformed"
        assert place_of_lingering(process) == 9


@each_jdk
def test_a_wary_program_notices_nothing(version):
    guard = ["guarded"] if version < 21 else []
    checks = ["-Xcheck:jni"] if version > 8 else []  # which faults JDK 8 itself
    command = java(version, *checks, "Wary", *guard)
    facts = run(*command, input="look\n").stdout.splitlines()[1]
    assert "final T customer" in facts and "java.lang.String guest" in facts
    with started(*command) as process:
        for _ in range(2):
            path = attach(process, "--trace", "Wary$*", "--locals")
            assert tell(process, "look") == facts
            calls = calls_of(stop(process, path))
            assert calls["Wary$Service.serve"][0].values == {"ticket": "1"}
            assert not calls.keys() & {"Wary$Guest.run", "Wary$Litter.finalize"}
        assert set(Recorded(path).warnings) - {
            "at least one more method is not traced: its class loader refuses " + TRACER,
            "Wary$Guard.checkPackageAccess is not traced: the JVM calls it to link the added code",
        } == {
            "Wary$Guest is not traced: its class loader refuses " + TRACER,
            "Wary$Litter.finalize is not traced: it is empty, so the JVM never calls it",
        }
        stop(process, attach(process))  # by now the agent has dealt with the last stop
        assert tell(process, "look") == facts


@pytest.mark.parametrize("version", [11, 17, 25])
def test_an_archive_of_classes_gets_no_traced_ones(version):
    jar = shutil.make_archive(new_path("program"), "zip", classes())
    archive = new_path("classes.jsa")
    using = f"-XX:SharedArchiveFile={archive}"
    making = (using, "-Xshare:dump") if version == 11 else (f"-XX:ArchiveClassesAtExit={archive}",)
    flags = tracing("Abyss.main", "Throwable.<init>")
    assert record(*java(version, *making, "Abyss", folder=jar), flags=flags).warnings == [
        "Java methods are not traced: the JVM is making an archive of its classes"
    ]
    assert run(*java(version, "-Xshare:on", using, "Abyss", folder=jar)).stdout == "survived\n"


def test_the_recorder_of_the_jdk_keeps_its_events():
    own = f"-XX:StartFlightRecording:filename={new_path('own.jfr')}"
    flags = tracing("jdk.internal.event.Socket*", "jdk.jfr.events.*", "Abyss.main")
    recorded = record(*java(25, own, "Abyss"), flags=flags)
    assert "survived" in recorded.done.stdout and "[warning]" not in recorded.done.stdout
    assert len(calls_of(recorded.recording)["Abyss.main"]) == 1


def test_a_wide_pattern_is_said_to_begin_late():
    with started(*java(17, "Desk")) as process:
        path = attach(process, "--trace", "*:1h")
        stop(process, path)
        assert tell(process, 1) == "as compiled"
    assert any(
        each.startswith("tracing may begin seconds late") for each in Recorded(path).warnings
    )
