"""The C code under the sanitizers: its parts one by one, then whole recordings."""

import os
import re
import runpy

import pytest

from support.command import collapsed
from support.requirements import need_program
from support.sampler_build import NATIVE, SANITIZED, SOURCES, build_with_sampler, sanitized_library
from support.sampling import INTERVAL_MS, Recorded, assert_sampled, build, compile_each, plugin, run


@pytest.mark.parametrize(
    "unit",
    [
        "expressions",
        "frame_rules",
        "corrupt_tables",
        "guarded_reads",
        "finds_a_guard_page_anywhere_in_own_stack",
        "reads_in_place",
        "ring_wraps",
        "ids_are_stable",
        "encodings",
        "option_texts",
        "seccomp_filters",
    ],
)
def test_unit(unit):
    run(build_with_sampler("units.c"), unit)


@pytest.mark.parametrize(
    "unit",
    [
        "foresees_what_the_same_thread_wanted_lately",
        "foresees_the_rest_again_after_a_piece_is_unmapped",
        "copies_are_never_stale",
        "two_keys_share_a_set",
        "a_digest_tells_every_byte_by_its_place",
    ],
)
def test_cache(unit):
    run(build_with_sampler("caches.c"), unit)


def test_corrupt_symbol_tables():
    program = build("stacks.c", "-Wl,--build-id=none")
    address = re.search(r"^(\w+) T work$", run(need_program("nm"), program).stdout, re.MULTILINE)
    run(build_with_sampler("units.c"), "corrupt_symbols", program, f"0x{address[1]}")


def test_environments_for_the_next_program():
    library = sanitized_library()
    given = "A=1", f"LD_PRELOAD=one.so {library}:two.so", "ASAN_OPTIONS=x=1", "JFRTOOL_EXEC=1:1"
    output = run(build("units.c", *SANITIZED, library), "environments", *given).stdout
    from_empty, kept, removed, _ = (each.split("\n") for each in output.split("\n\n"))
    ours = ["JFRTOOL_OPTIONS=file=x", "ASAN_OPTIONS=verify_asan_link_order=0"]
    assert from_empty[:3] == [f"LD_PRELOAD={library}", *ours]
    assert re.fullmatch(r"JFRTOOL_EXEC=\d+:\d+", from_empty[3])
    assert kept == ["A=1", f"LD_PRELOAD=one.so:two.so:{library}", ours[0], f"{ours[1]}:x=1"]
    assert removed == ["A=1", "ASAN_OPTIONS=x=1", "LD_PRELOAD=one.so:two.so"]


def run_sanitized(folder, *command, **variables):
    """The writer has no stderr, so the sanitizers report to files."""
    settings = f"verify_asan_link_order=0:log_path={folder}/report"
    environment = os.environ | {"ASAN_OPTIONS": settings, "UBSAN_OPTIONS": settings} | variables
    try:
        run(*command, cwd=folder, env=environment)
    finally:
        assert not [report.read_text() for report in folder.glob("report*")]


@pytest.mark.parametrize(
    ("source", "arguments", "frames"),
    [
        ("threads.c", ["shares", 1], "divide_time;sixty"),
        ("threads.c", ["main_thread_exits"], "outlive_main;work"),
        ("stacks.c", ["in_wild_frames"], "without_table"),
        ("stacks.c", ["in_handler"], "on_signal;work"),
        ("stacks.c", ["deep", 3000], "recurse;work"),
        ("signals.c", ["has_own_timers"], "has_own_timers;work"),
        ("processes.c", ["continues_by", "execle"], "in_parent"),
        ("processes.c", ["continues_by", "fork"], "in_parent"),
        ("confined.c", ["denies", "closes_everything", 310], "closes_everything;work"),
        ("loader.cpp", ["loads_in_turn", "first", "other"], "plugin_work;other"),
    ],
)
def test_a_sampled_run(source, arguments, frames, tmp_path):
    arguments = [plugin(each) if each in ("first", "other") else each for each in arguments]
    run_sanitized(
        tmp_path,
        build(source, *SANITIZED),
        *arguments,
        LD_PRELOAD=str(sanitized_library()),
        JFRTOOL_OPTIONS=f"interval=1000000,chunk=8192,file={tmp_path}/rec.jfr",
    )
    assert any(frames in stack for stack in collapsed(*tmp_path.glob("**/*.jfr")))


def test_start_and_stop_can_be_repeated_in_a_running_process(tmp_path):
    paths = [tmp_path / f"{number}.jfr" for number in range(3)]
    options = [f"interval={INTERVAL_MS * 10**6},file={path}" for path in paths]
    run_sanitized(
        tmp_path, build("restarts.c", *SANITIZED), "restarts", sanitized_library(), *options
    )
    for recorded in map(Recorded, paths):
        assert_sampled(recorded, "in_old_thread", 200)
        assert_sampled(recorded, "in_new_thread", 200)
        assert not recorded.under("in_between")


def test_the_generated_header_is_up_to_date():
    generator = runpy.run_path(str(NATIVE / "writer/generate_types.py"))
    assert (NATIVE / "writer/types.h").read_text() == generator["header_text"]()


@pytest.mark.parametrize(
    ("system", "symbols"), [("__APPLE__", []), ("_WIN32", ["PyInit_libjfrsampler"])]
)
def test_the_sampler_is_empty_on_other_systems(system, symbols):
    flags = "-U__linux__", f"-D{system}", f"-I{NATIVE}"
    objects = compile_each(need_program("gcc"), flags, SOURCES)
    listed = run(need_program("nm"), "--print-file-name", *objects).stdout
    assert [line.split()[-1] for line in listed.splitlines()] == symbols
