"""Perf events by name: their counts, their names in the output, and the errors for the rest."""

import pyarrow.parquet as pq
import pytest

import jfrtool as api
from support import peers
from support.clocks import record_clocks, truth, under
from support.command import JFRTOOL, collapsed, error_of, info, jfrtool
from support.confinement import record_as_nobody
from support.requirements import need_program
from support.sampling import Recorded, build, new_path, preloaded, record, run


@pytest.fixture(scope="module")
def alone():
    return record_clocks("page-faults", "faults")


@pytest.fixture(scope="module")
def with_cpu():
    return record_clocks("minor-faults=10,cpu,page-faults", "faults")


def test_page_faults_in_user_and_kernel_mode(alone):
    assert alone.under("touch_pages") == pytest.approx(5000, rel=0.01)
    assert alone.under("fill_pages_in_one_call;read") == pytest.approx(3000, rel=0.01)


def test_the_profile_has_the_name_and_unit_of_the_event(alone):
    profiles = info(alone.path)["profiles"]
    assert profiles == {"page-faults": {"unit": "events", "total": alone.samples}}
    assert "--event page-faults" in error_of("convert", "--cpu", "--flat", alone.path)


def test_alone_it_is_what_other_readers_show(alone):
    ours = collapsed("--raw-names", alone.path)
    assert peers.jfrconv_stacks(alone.path) == peers.jmc_stacks(alone.path) == ours


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_events_beside_cpu_keep_apart(with_cpu, event):
    stacks = collapsed("--event", event, with_cpu.path)
    assert under(stacks, "touch_pages") == pytest.approx(5000, rel=0.1)
    assert under(stacks, "work") < 50


def test_cpu_beside_them_holds_only_time(with_cpu):
    assert with_cpu.ms_under("work") == pytest.approx(300, rel=0.1)
    assert with_cpu.samples < 500
    assert peers.jfrconv_stacks(with_cpu.path) == collapsed("--raw-names", with_cpu.path)
    assert peers.jfr_events(17, with_cpu.path, "jfrtool.PerfSample")[0]["count"] > 0


def test_merged_recordings_keep_events_apart(alone, with_cpu):
    both = api.open(alone.path, with_cpu.path)
    assert both.profile("cpu").total == with_cpu.samples
    apart = [each.recording.profile(event="page-faults").total for each in (alone, with_cpu)]
    assert both.profile(event="page-faults").total == sum(apart)


def test_exports_and_scrubbed_copies_keep_the_weights(with_cpu, tmp_path):
    total = collapsed("--event", "minor-faults", with_cpu.path).total()
    jfrtool("convert", "--event", "minor-faults", with_cpu.path, "-o", tmp_path / "out.parquet")
    assert sum(pq.read_table(tmp_path / "out.parquet")["weight"].to_pylist()) == total
    jfrtool("scrub", with_cpu.path, "-o", tmp_path / "clean.jfr")
    assert collapsed("--event", "minor-faults", tmp_path / "clean.jfr").total() == total


def test_an_interval_scales_the_samples():
    recorded = record_clocks("page-faults=100", "faults")
    assert recorded.under("touch_pages") == pytest.approx(5000, rel=0.1)
    assert recorded.samples < 100


def test_a_thousand_short_threads():
    recorded = record_clocks("page-faults", "faults_in_short_threads")
    assert recorded.under("touch_pages") == pytest.approx(10_000, rel=0.1)


def test_a_child_that_closes_all_descriptors():
    recorded = record_clocks("page-faults", "faults_in_a_child")
    assert recorded.under("touch_pages") == pytest.approx(2000, rel=0.02)


def test_context_switches():
    recorded = record_clocks("context-switches", "switches_often")
    assert recorded.under("switches_often") == pytest.approx(truth(recorded)["switches"], rel=0.1)
    assert recorded.under("in_nanosleep") >= 290


@pytest.mark.parametrize("event", ["mem:called", "mem:watched:w", "mem:watched+4/4"])
def test_breakpoints_on_symbols(event):
    recorded = record_clocks(f"cpu,{event}", "calls_often")
    assert under(collapsed("--event", event, recorded.path), "calls_often;called") == 700


def test_a_breakpoint_on_an_address():
    flags = ("-no-pie",)
    symbols = run(need_program("nm"), build("clocks.c", *flags)).stdout.splitlines()
    address = next(each.split()[0] for each in symbols if each.endswith(" watched"))
    assert record_clocks(f"mem:0x{address}:w", "calls_often", flags=flags).under("called") == 700


def test_a_breakpoint_on_what_the_handler_calls_lets_the_program_run():
    recorded = record_clocks("mem:__errno_location", "calls_often")
    assert "since sampling itself causes it" in recorded.done.stderr


def test_a_missing_symbol_is_reported():
    assert "no such symbol" in record_clocks("mem:absent", "calls_often").done.stderr


def with_tracefs(*arguments, status=0):
    script = 'mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; exec "$@"'
    private = need_program("unshare"), "--mount", "--propagation", "private"
    return run(*private, "sh", "-c", script, "sh", JFRTOOL, *arguments, status=status)


def traced_calls(event, calls):
    path = new_path("rec.jfr")
    with_tracefs("record", "-o", path, "-e", event, "--", build("clocks.c"), "calls_often", calls)
    return under(collapsed(path), "calls_often;called")


def test_tracepoints():
    assert traced_calls("syscalls:sys_enter_getppid", 700) == 700
    listed = with_tracefs("events", "sched:*").stdout
    assert ["sched:sched_switch", "yes"] in map(str.split, listed.splitlines())
    assert "no such tracepoint" in with_tracefs("record", "-e", "sched:no", "true", status=1).stderr


def test_listing_tracepoints_without_tracefs_says_to_mount_it():
    script = 'mount -t tmpfs nodev /sys/kernel && exec "$@"'
    private = need_program("unshare"), "--mount", "--propagation", "private"
    done = run(*private, "sh", "-c", script, "sh", JFRTOOL, "events", "sched:*", status=1)
    assert "mount -t tracefs" in done.stderr


def test_a_tracepoint_that_each_signal_passes_lets_the_program_run():
    assert traced_calls("raw_syscalls:sys_enter", 100_000) == pytest.approx(100_000, rel=0.1)


def test_an_unprivileged_user_is_told_what_is_left_out():
    recorded = record_as_nobody("event=page-faults", build("clocks.c"), "faults")
    assert recorded.under("touch_pages") == pytest.approx(5000, rel=0.01)
    sees_kernel = recorded.under("fill_pages_in_one_call") > 2000
    assert sees_kernel != any("kernel.perf_event_paranoid=1" in each for each in recorded.warnings)


def test_a_denied_event_is_an_error_before_the_program_starts(tmp_path):
    command = JFRTOOL, "record", "-e", "page-faults", "touch", "ran"
    done = run(build("without_perf.c"), "deny", *command, status=1, cwd=tmp_path)
    assert "cannot sample page-faults: a seccomp filter" in done.stderr
    assert not any(tmp_path.iterdir())


def test_the_list_agrees_with_record(tmp_path):
    rows = {line.split()[0]: line.split()[1:] for line in jfrtool("events").stdout.splitlines()}
    assert rows["wall"][0] == rows["page-faults"][0] == "yes"
    for event in ("cycles", "cache-misses"):
        answer, *reason = rows[event]
        done = jfrtool("record", "-e", event, "true", status=int(answer == "no"), cwd=tmp_path)
        assert " ".join(reason) in done.stderr


@pytest.mark.parametrize(
    ("events", "status", "message"),
    [
        ("page-fault", 2, "did you mean page-faults?"),
        ("cpu,cpu", 2, "given twice"),
        ("cpu,cpu-clock", 2, "not both"),
        ("page-faults=1ms", 2, "a number of events"),
        ("alloc=0", 2, "a number of bytes"),
        ("wall=5", 2, "with a unit"),
        ("mem:main:q", 1, "a breakpoint is mem:SYMBOL"),
        ("mem:0x1001/8:w", 1, "align the address"),
    ],
)
def test_bad_events(events, status, message, tmp_path):
    assert message in error_of("record", "-e", events, "true", status=status, cwd=tmp_path)


@pytest.mark.parametrize(("text", "size"), [("2m", 2**21), ("2MiB", 2**21), ("2MB", 2_000_000)])
def test_a_size_means_the_same_to_the_command_and_the_sampler(text, size, tmp_path):
    path = tmp_path / "rec.jfr"
    run("true", env=preloaded(path, more=f"event=alloc={text},"))
    for recorded in Recorded(path), record("true", flags=["-e", f"alloc={text}"]):
        settings = recorded.recording.events("jdk.ActiveSetting")
        assert [each.value for each in settings if each.name == "nativemem"] == [str(size)]
