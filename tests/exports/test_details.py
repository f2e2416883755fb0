"""What pprof, speedscope and OTLP carry beside stacks."""

import pytest

from support.command import jfrtool
from support.consumers import otlp_message, pprof, pprof_stacks, speedscope_file
from support.recordings import START_NS


@pytest.fixture
def convert(recording, tmp_path):
    def run(*flags):
        jfrtool("convert", recording, "-o", tmp_path / "out", *flags)
        return tmp_path / "out"

    return run


def test_pprof_knows_units_times_and_notes(convert):
    top = pprof("-top", convert("--pprof", "--total", "--thread", "worker"))
    assert "Type: cpu" in top
    assert "Duration: 20s, Total samples = 40ms" in top
    assert "1TB" in pprof("-top", convert("--pprof", "--alloc"))
    title, note = pprof("-comments", convert("--pprof", "--title", "Nightly")).splitlines()
    assert title == "Nightly"
    assert "events with no stack" in note


def test_pprof_can_focus_on_a_thread_or_process(convert):
    path = convert("--pprof")
    worker = {"app.Main.run;app.Main.parse": 2, "app.Other.idle": 1}
    assert pprof_stacks(path, "-tagfocus=thread=worker") == worker
    assert "42" in pprof("-tags", path).partition("pid")[2]


@pytest.mark.parametrize(
    ("flag", "unit"), [("--cpu", "none"), ("--alloc", "bytes"), ("--lock", "nanoseconds")]
)
def test_speedscope_knows_the_unit(flag, unit, convert):
    (profile,) = speedscope_file(convert("--speedscope", flag))["profiles"]
    assert (profile["name"], profile["unit"]) == (f"rec.jfr: {flag[2:]}", unit)


def _plain(value):
    return getattr(value, value.WhichOneof("value"))


def test_otlp_has_processes_threads_and_frame_types(convert):
    message = otlp_message(convert("--otlp", "--total"))
    tables = message.dictionary
    strings = tables.string_table

    def attributes(owner):
        found = (tables.attribute_table[index] for index in owner.attribute_indices)
        return {strings[each.key_strindex]: _plain(each.value) for each in found}

    threads = {}
    for each in message.resource_profiles:
        resource = {pair.key: _plain(pair.value) for pair in each.resource.attributes}
        (profile,) = each.scope_profiles[0].profiles
        kind = profile.sample_type
        assert (strings[kind.type_strindex], strings[kind.unit_strindex]) == ("cpu", "nanoseconds")
        assert (profile.time_unix_nano, profile.duration_nano) == (START_NS, 20 * 10**9)
        threads[resource["service.name"], resource["process.pid"]] = {
            (*attributes(sample).values(),) for sample in profile.samples
        }
    both = {("main", 100), ("worker", 101)}
    assert threads == {("java", 41): both, ("java", 42): both}

    types = {
        strings[tables.function_table[each.lines[0].function_index].name_strindex]: attributes(each)
        for each in tables.location_table[1:]
    }
    assert types["memcpy"] == {"profile.frame.type": "native"}
    assert types["app.Main.run"] == {"profile.frame.type": "jvm"}
    assert types["[no stack]"] == {}


def test_otlp_tables_start_empty_and_hold_only_what_is_used(convert):
    tables = otlp_message(convert("--otlp", "--top", "1")).dictionary
    for field in tables.DESCRIPTOR.fields:
        first = getattr(tables, field.name)[0]
        assert first == type(first)()
    assert (len(tables.function_table), len(tables.stack_table)) == (3, 2)


def test_otlp_is_also_a_request_to_a_collector(convert):
    path = convert("--otlp")
    message = otlp_message(path)
    from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

    request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(path.read_bytes())
    assert [*request.resource_profiles] == [*message.resource_profiles]
    assert request.dictionary == message.dictionary
