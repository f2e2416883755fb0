import subprocess
import sys

import pytest

import jfrtool as api
from jfrtool.formats.jfr import standard_types as jdk
from jfrtool.formats.jfr.metadata import ANNOTATION, STRING, Class, Field
from support.command import jfrtool
from support.consumers import sql
from support.recordings import STACK, START_NS, THREAD, ChunkBuilder, class_field, span, write
from support.requirements import ROOT, need_shared


@pytest.fixture
def table(tmp_path):
    def make(source, *flags):
        path = write(tmp_path / "rec.jfr", *source) if isinstance(source, list) else source
        jfrtool("convert", path, "-o", tmp_path / "out.parquet", *flags)
        return tmp_path / "out.parquet"

    return make


def columns(path):
    return {name: type for name, type, *_ in sql(path, "DESCRIBE t")}


def test_a_row_for_each_sample(recording, table):
    path = table(recording, "--total")
    assert columns(path) == {
        "time": "TIMESTAMP_NS",
        "process": "VARCHAR",
        "pid": "BIGINT",
        "thread": "VARCHAR",
        "tid": "BIGINT",
        "leaf": "VARCHAR",
        "stack": "VARCHAR[]",
        "weight": "BIGINT",
    }
    assert sql(path, "SELECT count(*) FROM t") == [(17,)]
    rows = sql(path, "SELECT epoch_ns(time), * EXCLUDE time FROM t WHERE thread = 'worker'")
    parse, idle = ["app.Main.run", "app.Main.parse"], ["app.Other.idle"]
    assert rows == [
        *[(START_NS + 2 * 10**9, "java", 41, "worker", 101, parse[-1], parse, 10**7)] * 2,
        (START_NS + 12 * 10**9, "java", 42, "worker", 101, idle[-1], idle, 2 * 10**7),
    ]
    facts = dict(sql(path, f"SELECT decode(key), decode(value) FROM parquet_kv_metadata('{path}')"))
    assert (facts["jfrtool.profile"], facts["jfrtool.unit"]) == ("cpu", "nanoseconds")


def test_an_event_that_weighs_nothing_is_still_a_row(table):
    chunk = ChunkBuilder()
    chunk.event("jdk.FileRead", stackTrace="a.B.slow", duration=9, path="/secret")
    chunk.event("jdk.FileRead", stackTrace="a.B.cached", duration=0)
    path = table([chunk])
    assert sql(path, "SELECT leaf, weight FROM t") == [("a.B.slow", 9), ("a.B.cached", 0)]
    assert "path" not in columns(path)


def test_events_that_lack_their_weight_are_counted(table):
    chunk = ChunkBuilder()
    chunk.declare(jdk.event("jdk.FileRead", "", THREAD, STACK))
    chunk.event("jdk.FileRead", stackTrace="a.B.read", repeat=2)
    assert sql(table([chunk]), "SELECT weight FROM t") == [(1,), (1,)]


def test_leaks_are_the_allocations_that_were_never_freed(table):
    first, second = ChunkBuilder(from_jvm=False), ChunkBuilder(start_s=10, from_jvm=False)
    first.event("profiler.Malloc", stackTrace="freed", address=1, size=10)
    first.event("profiler.Malloc", stackTrace="leaked", address=2, size=20)
    second.event("profiler.Free", address=1)
    assert sql(table([first, second], "--leak"), "SELECT leaf, weight FROM t") == [("leaked", 20)]


def test_an_event_type_brings_its_fields(table):
    chunk = ChunkBuilder()
    chunk.declare(Class("jdk.jfr.Unsigned", (), ANNOTATION))
    chunk.declare(Class("app.Point", (Field("x", "int"), Field("y", "int"))))
    fields = [
        *(span("took", "MILLISECONDS"), span("never", "SECONDS"), Field("ok", "boolean")),
        *(Field("ratio", "float"), Field("sql", STRING), class_field("type")),
        *(jdk.reference("owner", jdk.THREAD), Field("at", "app.Point")),
        *(Field("sizes", "int", array=True), Field("PID", STRING)),
        Field("address", "long", annotations=(jdk.annotate("Unsigned"),)),
    ]
    chunk.declare(jdk.event("app.Query", "Query", THREAD, STACK, *fields))
    values = {"took": 3, "never": 2**62, "ok": True, "ratio": 0.5, "sql": "a\nb", "type": "[I"}
    values |= {"owner": "pool-1", "at": [1, 2], "sizes": [4, 5], "PID": "theirs", "address": -1}
    chunk.event("app.Query", stackTrace="a.B.ask", **values)
    chunk.event("app.Query", eventThread="other", at=[0, 0])
    path = table([chunk], "--event", "Query", "--thread", "main")
    own = ["time", "process", "event_pid", "thread", "tid", "leaf", "stack"]
    assert [*columns(path)] == [*own, *values]
    assert sql(
        path, f'SELECT * EXCLUDE ({", ".join(own)}) REPLACE ("at"->>\'y\' AS "at") FROM t'
    ) == [
        (
            3 * 10**6,
            2**63 - 1,
            True,
            0.5,
            "a\nb",
            "int[]",
            "pool-1",
            "2",
            "[4, 5]",
            "theirs",
            2**64 - 1,
        )
    ]


def test_chunks_that_declare_a_type_differently(table):
    old, new = ChunkBuilder(), ChunkBuilder(start_s=10)
    old.declare(jdk.event("app.Job", "Job", Field("id", "int"), Field("gone", "int")))
    new.declare(jdk.event("app.Job", "Job", Field("added", "long"), Field("id", STRING)))
    path = table(
        [old.event("app.Job", id=1, gone=2), new.event("app.Job", id="x", added=3)],
        "--event",
        "app.Job",
    )
    assert sql(path, "SELECT id, gone, added FROM t") == [("1", 2, None), ("x", None, 3)]


def test_many_deep_stacks_fill_several_row_groups(table):
    chunk = ChunkBuilder().sample(["deep"] * 4000, repeat=5000).sample("shallow", repeat=5000)
    path = table([chunk])
    assert sql(path, f"SELECT num_row_groups > 1 FROM parquet_file_metadata('{path}')") == [(True,)]
    lengths = sql(path, "SELECT len(stack), count(*) FROM t GROUP BY ALL ORDER BY ALL")
    assert lengths == [(1, 5000), (4000, 5000)]


def test_fields_of_a_real_recording_are_those_of_the_python_api(table):
    source = need_shared("corpus/files/jmc-jdk21.jfr")
    events = api.open(source).events("jdk.GarbageCollection")
    expected = [(each.startTime, each.gcId, each.cause, each.sumOfPauses) for each in events]
    path = table(source, "--event", "jdk.GarbageCollection")
    assert sql(path, "SELECT epoch_ns(time), gcId, cause, sumOfPauses FROM t") == expected


def test_collapsed_stacks_are_refused(tmp_path):
    (tmp_path / "stacks.txt").write_text("a;b 3\n")
    done = jfrtool("convert", "stacks.txt", "--parquet", cwd=tmp_path, status=1)
    assert "no single events" in done.stderr
    assert [*tmp_path.iterdir()] == [tmp_path / "stacks.txt"]


def test_the_duckdb_example(recording, table, tmp_path):
    pytest.importorskip("duckdb")
    script = ROOT / "examples/duckdb/busiest.py"
    done = subprocess.run(
        [sys.executable, script, table(recording)], capture_output=True, text=True, check=True
    )
    assert [line.split() for line in done.stdout.splitlines()[:3]] == [
        ["22:13:21", "main", "5", "100%", "app.Main.parse"],
        ["22:13:22", "worker", "2", "100%", "app.Main.parse"],
        ["22:13:23", "main", "3", "100%", "memcpy"],
    ]
