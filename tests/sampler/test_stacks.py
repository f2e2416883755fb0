"""Stacks are whole and rightly named, wherever a thread is caught."""

import os
import shutil

import pytest
from elftools.elf.elffile import ELFFile

from support.command import collapsed
from support.requirements import need_program
from support.sampling import (
    INTERVAL_MS,
    PROGRAMS,
    assert_sampled,
    build,
    new_path,
    plugin,
    record,
    run,
)


def assert_whole(recorded, frames, ms):
    assert_sampled(recorded, frames, ms)
    assert not recorded.failed_walks


@pytest.mark.parametrize(
    "flags",
    [
        ("-O0",),
        ("-no-pie", "-fno-pie"),
        ("-fno-plt", "-Wl,-z,relro,-z,now"),
        ("-Wl,-z,lazy,-z,norelro,--hash-style=sysv,--build-id=none",),
        ("-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    ],
    ids=["unoptimised", "no-pie", "relro", "lazy", "frame-pointers-only"],
)
def test_every_way_of_building_is_walked_and_hooked(flags):
    recorded = record(build("signals.c", *flags), "blocks_everything")
    assert_whole(recorded, "work_while_blocked;work", 300)


@pytest.mark.parametrize(
    ("scenario", "frames"),
    [
        ("in_realigned_frame", "main;in_realigned_frame;realigned;work"),
        ("in_bare_leaf", "main;in_bare_leaf;bare_leaf"),
        ("in_last_call", "main;in_last_call;ends_with_a_call;work_and_exit"),
        ("in_generated_code", "main;in_generated_code;[unknown];called_back"),
    ],
)
def test_unusual_frames(scenario, frames):
    assert_whole(record(build("stacks.c"), scenario), frames, 300)


def test_a_stack_goes_on_through_a_signal_frame():
    recorded = record(build("stacks.c"), "in_handler")
    assert_whole(recorded, "on_signal;work", 300)
    assert recorded.under("main;in_handler") >= recorded.under("on_signal;work")


def test_a_stack_starts_in_the_vdso():
    recorded = record(build("stacks.c"), "in_vdso")
    assert_whole(recorded, "main;in_vdso", 300)
    samples = recorded.recording.events("jdk.ExecutionSample")
    assert "linux-vdso.so.1" in {each.stackTrace.frames[0].method.type.name for each in samples}


def section_of(program, name):
    with program.open("rb") as file:
        section = ELFFile(file).get_section_by_name(name)
        return range(section["sh_addr"], section["sh_addr"] + section["sh_size"])


def symbol_of(program, name):
    with program.open("rb") as file:
        return ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(name)[0].entry


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,--no-ld-generated-unwind-info"])
def test_a_stack_starts_in_a_plt_stub(flag):
    program = build("stacks.c", flag)
    recorded = record(program, "in_plt")
    assert_whole(recorded, "main;in_plt;[plt]", 1000)
    functions = recorded.recording.events("jfrtool.Function")
    stubs = [each.address for each in functions if each.method.name == "[plt]"]
    assert any(address in section_of(program, ".plt") for address in stubs)


def test_wild_frame_pointers_and_false_tables_truncate_and_never_fault():
    recorded = record(build("stacks.c"), "in_wild_frames")
    assert recorded.failed_walks["no unwind information"]
    assert recorded.failed_walks["unreadable stack"]
    assert recorded.under("[truncated]") == recorded.failed_walks.total()
    assert recorded.under("[truncated];without_table")


def test_a_guard_page_inside_a_threads_own_stack_is_not_touched():
    recorded = record(build("stacks.c"), "below_guard_page")
    assert_sampled(recorded, "with_false_table", 600)
    assert recorded.failed_walks["unreadable stack"]


def test_a_walk_stops_on_a_frame_that_repeats():
    recorded = record(build("stacks.c"), "in_loop_of_frames")
    assert_sampled(recorded, "[truncated];with_false_table;with_false_table", 200)
    assert max(stack.count("with_false_table") for stack in recorded.stacks) <= 4


DEBUG_FRAME = "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"


def test_a_program_and_its_library_are_walked_by_debug_frame_from_the_first_sample():
    library = plugin("first", *DEBUG_FRAME)
    program = build("loader.cpp", "-Wl,--no-as-needed", library)
    assert_whole(record(program, "loads_in_turn", library), "plugin_work;first", 200)
    assert_whole(record(build("stacks.c", *DEBUG_FRAME), "deep", 1), "deep;recurse;recurse", 300)


def test_a_coroutine_has_a_whole_stack_of_its_own():
    assert_whole(record(build("stacks.c"), "in_coroutine"), "called_back", 300)


def test_a_deep_stack_is_whole():
    recorded = record(build("stacks.c"), "deep", 2000)
    assert_whole(recorded, "main;deep;" + "recurse;" * 2001 + "work", 300)


def test_the_depth_limit_keeps_the_leaf_and_marks_the_stack():
    recorded = record(build("stacks.c"), "deep", 50, flags=["-j", 4])
    assert recorded.stacks.most_common(1)[0][0] == "[truncated];recurse;recurse;recurse;work"
    assert recorded.failed_walks["too deep"] == recorded.under("[truncated]")


def test_no_stack_shows_the_sampler():
    recorded = record(build("threads.c"), "short_threads", 1000, flags=["-i", "1ms"])
    modules = [each.path for each in recorded.recording.events("jfrtool.Module")]
    assert str(build("threads.c")) in modules
    assert not [path for path in modules if "libjfrsampler" in path]


def test_a_stripped_program_is_named_by_function_start_and_build_id():
    program = build("stacks.c", "-Wl,--build-id=0x0123456789abcdef")
    stripped = new_path("bare")
    run(need_program("strip"), program, "-o", stripped)
    recorded = record(stripped, "deep", 0)
    names = [f"bare+{symbol_of(program, each).st_value:#x}" for each in ("deep", "recurse", "work")]
    assert_whole(recorded, ";".join(names), 300)
    modules = {each.path: each.buildId for each in recorded.recording.events("jfrtool.Module")}
    assert modules[str(stripped)] == "0123456789abcdef"


def test_frames_tell_the_module_the_function_and_the_offset_into_it():
    program = build("stacks.c")
    recording = record(program, "deep", 0).recording
    work = symbol_of(program, "work")
    addresses = {each.method.name: each.address for each in recording.events("jfrtool.Function")}
    assert addresses["work"] == work.st_value
    leaves = [each.stackTrace.frames[0] for each in recording.events("jdk.ExecutionSample")]
    in_work = [frame for frame in leaves if frame.method.name == "work"]
    assert {(each.method.type.name, each.method.descriptor) for each in in_work} == {
        ("stacks", "()L;")
    }
    assert all(0 < frame.bytecodeIndex < work.st_size for frame in in_work[1:])


def test_a_program_that_is_deleted_keeps_its_names(tmp_path):
    recorded = record(shutil.copy(build("stacks.c"), tmp_path), "deletes_itself")
    assert_whole(recorded, "main;deletes_itself;work", 300)


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_library_that_takes_the_place_of_another_has_its_own_names(flag):
    libraries = plugin("first", flag), plugin("other", flag)
    recorded = record(build("loader.cpp"), "loads_in_turn", *libraries)
    assert_whole(recorded, "plugin_work;first", 200)
    assert_whole(recorded, "plugin_work;other", 200)


def test_a_library_is_found_by_a_relative_path_and_at_an_odd_address():
    library = plugin("first", "-Wl,-Ttext-segment=0x10000000")
    recorded = record(build("loader.cpp"), "loads_in_turn", "./first.so", cwd=library.parent)
    assert_whole(recorded, "plugin_work;first", 200)


def test_a_library_that_was_replaced_gets_no_names_rather_than_wrong_ones(tmp_path):
    libraries = [shutil.copy(plugin(name), tmp_path) for name in ("first", "other")]
    recorded = record(build("loader.cpp"), "replaces_after_loading", *libraries)
    assert not recorded.under("other")
    assert any("first.so+0x" in stack for stack in recorded.stacks)
    assert "first.so have no names" in recorded.done.stderr


def test_a_library_is_hooked_before_its_constructor_runs():
    recorded = record(build("loader.cpp"), "only_loads", plugin("first", "-DSTARTS_THREAD"))
    assert_sampled(recorded, "work_in_thread;plugin_work;first", 100)


def test_constructors_have_whole_stacks_or_are_counted_if_they_run_before_the_sampler():
    library = plugin("first", "-DWORKS_AT_LOAD")
    # The loader runs the constructors of preloaded libraries from the last to the first.
    after = record("true", env=os.environ | {"LD_PRELOAD": str(library)})
    assert_whole(after, "work_at_load;plugin_work", 300)
    before = record(build("stacks.c", "-Wl,--no-as-needed", library), "in_vdso")
    assert before.lost["process starting"] * INTERVAL_MS == pytest.approx(300, rel=0.1)


def test_cpp_names_are_stored_mangled_and_shown_demangled():
    recorded = record(build("loader.cpp"), "mangled")
    assert any("shop::Basket<int>::weigh" in stack for stack in recorded.stacks)
    assert any("_ZN4shop6BasketIiE5weighEd" in s for s in collapsed("--raw-names", recorded.path))


def test_rust_names_are_demangled():
    program = new_path("names")
    run(need_program("rustc"), "-O", PROGRAMS / "names.rs", "-o", program)
    recorded = record(program)
    assert recorded.under("names::shop::weigh") > 0.8 * recorded.samples
    assert not recorded.failed_walks
