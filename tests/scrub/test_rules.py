import gzip
import random
import re
import zipfile

import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import STRING, Class, Field
from jfrtool.formats.scrub.hiding import without_folders
from jfrtool.formats.scrub.policy import Rule
from jfrtool.formats.scrub.rewriter import safe_part
from support import command
from support.command import collapsed, error_of, info
from support.recordings import START_NS, ChunkBuilder, write
from support.requirements import ROOT


def scrub(tmp_path, *chunks, flags=(), name="share.jfr"):
    path = write(tmp_path / "rec.jfr", *chunks)
    command.jfrtool("scrub", path, "-o", tmp_path / name, *flags)
    return tmp_path / name


@pytest.mark.parametrize(
    "name",
    [
        *("main", "Reference Handl", "C2 CompilerThread1", "GC Thread#3", "Thread-12"),
        *("pool-1-thread-3", "http-nio-8080-exec-5", "ForkJoinPool.commonPool-worker-2"),
        *("ThreadPoolExecutor-0_1", "kafka-request-handler-7", "GC task thread#0 (ParallelGC)"),
    ],
)
def test_thread_names_that_stay(name):
    assert safe_part(Rule.THREAD, name, None) == name


@pytest.mark.parametrize(
    "name",
    [
        *("RMI TCP Connection(3)-10.0.0.1", "conn-10-0-0-1", "db.example.com-1", "hunter2"),
        *("alice@example.com-1", "order-123456789", "session-8f3a9c-1", "tenant acme"),
        *("worker-1\n", "/home/alice-1", "PLANTEDSECRET_7", "GET /users/7"),
    ],
)
def test_thread_names_that_go(name):
    assert safe_part(Rule.THREAD, name, None) == ""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("/home/a b/lib/libx.so (deleted)", "libx.so (deleted)"),
        ("C:\\Users\\a\\x.dll", "x.dll"),
        ("run<(lambda at /home/a/x.cc:3:4)>", "run<(lambda at x.cc:3:4)>"),
        ("java/util/Map", "java/util/Map"),
        ("A$$Lambda$7/123", "A$$Lambda$7/123"),
        ("geo::operator/", "geo::operator/"),
    ],
)
def test_folders_in_names(name, expected):
    assert without_folders(name) == expected


def test_text_of_any_shape_in_an_unknown_type(tmp_path):
    chunk = ChunkBuilder().sample("a.A.run")
    shapes = {
        "inline": (Field("inline", STRING), schema.Utf16("secret inline")),
        "tagged": (Field("tagged", STRING), schema.PooledString(1)),
        "pooled": (jdk.reference("pooled", STRING), 1),
        "symbol": (jdk.reference("symbol", jdk.SYMBOL), "secret symbol"),
        "many": (Field("many", STRING, array=True), [schema.Latin1("secret many")]),
        "bytes": (Field("bytes", "byte", array=True), [*b"secret bytes"]),
        "chars": (Field("chars", "char", array=True), [*"secret chars"]),
        "nested": (Field("nested", "test.Box", array=True), [["secret nested"]]),
        "boxed": (jdk.reference("boxed", "test.Box"), "secret boxed"),
    }
    chunk.declare(Class("test.Box", (Field("text", STRING),)))
    chunk.declare(jdk.event("test.Event", "secret label", *(field for field, _ in shapes.values())))
    chunk.pools[STRING] = {1: "secret pooled", 2: "secret unused"}
    chunk.event("test.Event", **{name: value for name, (_, value) in shapes.items()})
    output = scrub(tmp_path, chunk)
    assert b"secret" not in output.read_bytes()
    assert info(output, "--strict")["events"]["test.Event"] == 1
    strings = command.jfrtool("info", tmp_path / "rec.jfr", "--strings").stdout
    assert strings.count("secret") == (tmp_path / "rec.jfr").read_bytes().count(b"secret") + 2


def test_a_name_stays_even_where_the_same_text_is_removed(tmp_path):
    chunk = ChunkBuilder().sample("a.Checkout.calculate", thread="Checkouts-1")
    for message in ("calculate", "Checkouts"):
        chunk.event("jdk.JavaErrorThrow", message=message)
    stacks = collapsed(scrub(tmp_path, chunk), "-t")
    assert stacks == {"[hidden_thread_1 tid=100];a.Checkout.calculate": 1}


def test_pseudonyms_hold_across_chunks_and_say_nothing_of_the_name(tmp_path):
    def threads(*names):
        chunks = [ChunkBuilder(20 * at).sample("f", thread=name) for at, name in enumerate(names)]
        return [
            each.sampledThread.javaName for each in jfrtool.open(scrub(tmp_path, *chunks)).events()
        ]

    expected = ["hidden_thread_1", "hidden_thread_2", "hidden_thread_1"]
    assert (
        threads("alice", "bob", "alice") == threads("carol", "hidden_thread_1", "carol") == expected
    )


def test_a_profilers_settings_still_say_how_to_read_it(tmp_path):
    chunk = ChunkBuilder(from_jvm=False).sample("work", state="STATE_SLEEPING")
    chunk.setting("event", "wall").setting("interval", "7").setting("file", "secret.jfr")
    output = scrub(tmp_path, chunk)
    assert collapsed(output, "--wall", "--total") == {"work": 7}
    assert b"secret" not in output.read_bytes()


def test_native_names_can_be_hidden(tmp_path):
    chunk = ChunkBuilder().sample(
        "main;_ZN4acme4bill3addEi;Java_com_acme_Io_read;_Z4sortIN4acme4ItemEEvv"
    )
    output = scrub(tmp_path, chunk, flags=["--hide", "acme::*", "--hide", "com.acme.*"])
    assert b"acme" not in output.read_bytes()
    assert [stack.count("hidden_method") for stack in collapsed(output)] == [3]
    assert "acme::bill::add" in (tmp_path / "share.jfr.private-map.json").read_text()


def test_the_samplers_recording(tmp_path):
    original = ROOT / "tests/recordings/format-1.jfr"
    output = scrub(tmp_path, original.read_bytes())
    assert collapsed(output, "--processes", "--total") == collapsed(
        original, "--processes", "--total"
    )
    before, after = (jfrtool.open(each).events("jfrtool.Module") for each in (original, output))
    expected = [(each.path.split("/")[-1], each.buildId) for each in before]
    assert [(each.path, each.buildId) for each in after] == expected


def busy_chunks():
    seeded, chunks = random.Random(0), [ChunkBuilder(10 * at) for at in range(3)]
    for chunk in chunks:
        for tick in range(300):
            chunk.sample(f"main;work_{seeded.getrandbits(64):x}", at_s=tick / 30)
    return chunks


@pytest.mark.parametrize("name", ["share.jfr", "share.jfr.gz", "share.zip"])
def test_the_newest_part_that_fits(tmp_path, name):
    chunks = busy_chunks()
    whole = scrub(tmp_path, *chunks, name=name).read_bytes()
    assert scrub(tmp_path, *chunks, flags=["--max-size", "1MB"], name=name).read_bytes() == whole
    limit = len(whole) // 2
    output = scrub(tmp_path, *chunks, flags=["--max-size", limit], name=name)
    assert 0.95 * limit < output.stat().st_size <= limit
    kept, everything = (
        [each.startTime - START_NS for each in jfrtool.open(path, strict=True).events()]
        for path in (output, tmp_path / "rec.jfr")
    )
    assert kept == everything[-len(kept) :]


def test_archives_hold_one_recording(tmp_path):
    chunk = ChunkBuilder().sample("work")
    plain = scrub(tmp_path, chunk).read_bytes()
    assert gzip.decompress(scrub(tmp_path, chunk, name="a.gz").read_bytes()) == plain
    assert zipfile.ZipFile(scrub(tmp_path, chunk, name="a.zip")).read("a.jfr") == plain


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-o out.jfr --max-size 100", 1, "not even the last events fit"),
        ("-o out.jfr --max-size big", 2, "is not a size"),
        ("-o out.jfr --map rec.jfr", 1, "is not a map"),
        ("-o out.jfr --map out.jfr", 2, "private"),
        ("-o rec.jfr", 1, "it is an input"),
        ("-o out.jfr --thread nobody", 1, "its threads are main"),
    ],
)
def test_errors(tmp_path, flags, status, cause):
    write(tmp_path / "rec.jfr", ChunkBuilder().sample("work", at_s=5))
    assert cause in error_of("scrub", "rec.jfr", *flags.split(), status=status, cwd=tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["rec.jfr"]


def test_markdown_keeps_names_from_being_markup(tmp_path):
    chunk = ChunkBuilder()
    path = write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", "a|b`<img>\n@all")]))
    summary = command.jfrtool("info", path, "--markdown").stdout
    assert "| `a\\|b'<img>\\n@all` | 100.0% |" in summary.splitlines()


def test_arguments_that_repeat_a_setting_do_not_take_it_away(tmp_path):
    chunk = ChunkBuilder(from_jvm=False).sample("work")
    chunk.declare(jdk.event("jdk.JVMInformation", "JVM", Field("jvmArguments", STRING)))
    chunk.event(
        "jdk.JVMInformation", jvmArguments="-agentpath:a=event=cache-misses,interval=10000000"
    )
    output = scrub(tmp_path, chunk.setting("event", "cache-misses").setting("interval", "10000000"))
    settings = {each.name: each.value for each in jfrtool.open(output).events("ActiveSetting")}
    assert settings == {"event": "cache-misses", "interval": "10000000"}


@pytest.mark.parametrize("glob", ["com.acme", "com.acme.Main", "com.acme.*"])
def test_hiding_covers_what_is_inside_and_what_is_named_after_it(tmp_path, glob):
    chunk = ChunkBuilder().sample("com.acme.Main.run;com.acme.Main$Scorer.score", thread="Scorer-1")
    chunk.declare(Class("jdk.types.OldObjectField", (Field("name", STRING),)))
    chunk.declare(jdk.event("jdk.Leak", "Leak", jdk.reference("field", "jdk.types.OldObjectField")))
    chunk.event("jdk.Leak", field="fraudScores").setting("fraudFilter", "true")
    output = scrub(tmp_path, chunk, flags=["--hide", glob])
    assert not re.search(rb"acme|Main|[sS]core|fraud", output.read_bytes())
    assert next(jfrtool.open(output).events("Leak")).field.name == "hidden_field_1"


def test_hiding_everything_keeps_the_profile_and_what_it_measures(tmp_path):
    chunk = ChunkBuilder(from_jvm=False).sample("a.A.one")
    chunk.setting("event", "cpu").setting("interval", "7000000").setting("engine", "secret")
    output = scrub(tmp_path, chunk, flags=["--hide", "*"])
    assert collapsed(output, "--total") == {"hidden_class_1.hidden_method_1": 7_000_000}
    assert b"secret" not in output.read_bytes()


def test_hiding_more_in_a_scrubbed_file_gives_no_pseudonym_twice(tmp_path):
    chunk = ChunkBuilder().sample("a.A.one;b.B.two")
    once = scrub(tmp_path, chunk, flags=["--hide", "a.*"], name="once.jfr").read_bytes()
    twice = scrub(tmp_path, once, flags=["--hide", "b.*"], name="twice.jfr")
    assert collapsed(twice) == {"hidden_class_1.hidden_method_1;hidden_class_2.hidden_method_2": 1}


def test_dropping_a_type_empties_the_fields_that_hold_it(tmp_path):
    path = write(tmp_path / "rec.jfr", ChunkBuilder().sample("work"))
    done = command.jfrtool("scrub", path, "-o", tmp_path / "out.jfr", "--drop", jdk.STACK_TRACE)
    assert collapsed(tmp_path / "out.jfr") == {"[no stack]": 1}
    assert "all  jdk.ExecutionSample.stackTrace" in done.stderr


def test_markdown_names_no_folder(tmp_path):
    chunk = ChunkBuilder()
    path = write(tmp_path / "rec.jfr", chunk.sample([chunk.frame("", "/home/alice/libx.so")]))
    assert "| `libx.so` | 100.0% |" in command.jfrtool("info", path, "--markdown").stdout
