"""Bytes allocated and leaked, against what each program says that it did."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from jfrtool.recorder.library import find_library
from support.command import JFRTOOL, collapsed, jfrtool
from support.peers import JDK_VERSIONS, jfr_events, jfrconv_stacks
from support.requirements import need, need_program
from support.sampling import build, record, run

MB = 1 << 20
# A 4 KB block is then picked with a chance of 1/2, so 12 MB have a standard error of 1.8%.
FINE = "alloc=8k"


def allocator(name):
    found = next(Path("/usr/lib").glob(f"*/lib{name}.so.[0-9]"), None)
    return os.environ | {"LD_PRELOAD": str(need(found, name))}


def run_scenario(*arguments, event="alloc", **options):
    return record(build("heap.cpp"), *arguments, flags=["-e", event], **options)


def truth(recorded):
    allocated, leaked = Counter(), Counter()
    for line in recorded.done.stdout.splitlines():
        name, *amounts = line.split()
        allocated[name] += int(amounts[0])
        leaked[name] += int(amounts[1])
    return dict(allocated), dict(leaked)


def by_function(stacks, names):
    return {
        name: sum(size for stack, size in stacks.items() if name in stack.split(";"))
        for name in names
    }


def assert_true_to(stacks, expected, tolerance=0.1):
    assert by_function(stacks, expected) == pytest.approx(expected, rel=tolerance)


def assert_accurate(recorded, tolerance=0.1):
    allocated, leaked = truth(recorded)
    assert allocated
    assert not recorded.lost["buffer full"]
    assert_true_to(collapsed(recorded.path, "--nativemem"), allocated, tolerance)
    if any(leaked.values()):
        assert_true_to(collapsed(recorded.path, "--leak"), leaked, tolerance)


@pytest.mark.parametrize("library", [None, "jemalloc", "tcmalloc_minimal"])
def test_every_way_to_allocate_counts_once(library):
    environment = allocator(library) if library else None
    assert_accurate(run_scenario("allocates_in_every_way", event=FINE, env=environment))


def test_the_functions_that_only_jemalloc_has():
    assert_accurate(run_scenario("uses_jemalloc_by_name", event=FINE, env=allocator("jemalloc")))


def test_a_pattern_as_long_as_the_interval():
    assert_accurate(run_scenario("keeps_a_rhythm"))


def test_threads_that_allocate_less_than_the_interval():
    assert_accurate(run_scenario("has_short_threads"))


def test_mappings_that_change_and_calls_that_fail():
    assert_accurate(run_scenario("maps_and_unmaps"), tolerance=0.02)


def test_a_library_that_is_loaded_later():
    library = build("old_plugin.c", "-shared", "-fPIC")
    recorded = run_scenario("loads_a_library", library, event="alloc,lock")
    assert_true_to(collapsed(recorded.path, "--leak"), truth(recorded)[1], 0)
    assert by_function(collapsed(recorded.path, "--lock"), ["plugin_run"])["plugin_run"] > 0


def test_blocks_that_other_threads_resize_and_free_are_no_leaks():
    recorded = run_scenario("frees_in_other_threads", event="alloc=1")
    assert by_function(collapsed(recorded.path, "--alloc"), ["passed_around"])["passed_around"]
    assert_true_to(collapsed(recorded.path, "--leak"), {"passed_around": 0})


def test_each_process_has_its_own_leaks():
    recorded = run_scenario("forks")
    assert_accurate(recorded, tolerance=0)
    stacks = jfrconv_stacks(recorded.path, "--nativemem", "--leak", "--tail", "0", "--total")
    assert_true_to(stacks, truth(recorded)[1], 0)


def test_full_buffers_lose_no_free():
    one_core = need_program("taskset"), "--cpu-list", min(os.sched_getaffinity(0))
    recorded = record(*one_core, build("heap.cpp"), "overflows", flags=["-e", "alloc=1"])
    assert recorded.lost["buffer full"]
    assert_true_to(collapsed(recorded.path, "--leak"), {"deep_block": 0})


def test_a_file_that_is_cut_at_both_ends_shows_no_false_leaks():
    flags = ["-e", "alloc", "--max-size", "1MB"]
    killed = 128 + signal.SIGKILL
    recorded = record(build("heap.cpp"), "churns_and_drips", 500, flags=flags, status=killed)
    allocated, leaked = (
        by_function(collapsed(recorded.path, profile), ["churned", "dripped"])
        for profile in ("--nativemem", "--leak")
    )
    assert 0 < leaked["dripped"] == allocated["dripped"] < 500 * MB
    # One mapping can have been in use at the last write.
    assert leaked["churned"] <= MB < allocated["churned"]


def test_blocks_that_are_freed_during_a_pause_are_no_leaks(tmp_path):
    path = tmp_path / "rec.jfr"
    command = JFRTOOL, "record", "-o", path, "-e", "alloc", build("heap.cpp"), "frees_on_order"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        for order in ("pause", "resume"):
            assert b"ready\n" in iter(recorder.stdout.readline, b"")
            jfrtool("control", order, recorder.pid)
            os.write(recorder.stdin.fileno(), b"\n")
        assert recorder.wait(60) == 0
    assert_true_to(collapsed(path, "--leak"), {"before_fork": 8 * MB, "dripped": 0}, 0)


def test_an_allocation_at_the_end_of_a_stack_is_counted_as_lost():
    assert run_scenario("allocates_on_a_full_stack").lost["stack full"] == 1


def test_start_and_stop_while_threads_allocate(tmp_path):
    paths = [tmp_path / f"{number}.jfr" for number in range(4)]
    events = ["alloc=1000MB", FINE, "alloc=1000MB,event=lock", "nativemem=8k,event=lock"]
    options = (f"event={event},file={path}" for event, path in zip(events, paths, strict=True))
    run(build("heap.cpp"), "starts_and_stops", find_library(), *options)
    for path in paths[1::2]:
        assert_true_to(collapsed(path, "--nativemem"), {"by_malloc": 24 * MB, "dripped": 0})
        leaks = by_function(collapsed(path, "--leak"), ["by_malloc", "large"])
        assert leaks["by_malloc"] == pytest.approx(12 * MB, rel=0.1)
        assert leaks["large"] <= 2 * MB


def test_a_program_with_malloc_built_in_shows_what_it_maps():
    recorded = record(build("own_malloc.c", "-fno-builtin"), flags=["-e", "alloc"])
    assert collapsed(recorded.path, "--alloc").total() == 256 * MB
    assert "has malloc built in" in recorded.warnings[0]


def test_other_readers():
    recorded = run_scenario("maps_and_unmaps")
    assert collapsed(recorded.path, "--alloc") == collapsed(recorded.path, "--nativemem")
    for ours, theirs in [("--nativemem", []), ("--leak", ["--leak", "--tail", "0"])]:
        stacks = jfrconv_stacks(recorded.path, "--nativemem", "--total", *theirs)
        assert +stacks == collapsed(recorded.path, ours, "--raw-names")
    for version in JDK_VERSIONS:
        events = jfr_events(version, recorded.path, "profiler.Malloc,profiler.Free")
        counts = recorded.recording.event_counts
        assert len(events) == counts["profiler.Malloc"] + counts["profiler.Free"]
        total = sum(event.get("size", 0) for event in events)
        assert total == collapsed(recorded.path, "--nativemem").total()
