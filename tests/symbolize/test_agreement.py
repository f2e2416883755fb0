"""Record a stripped program, delete it, and compare its symbolized frames with addr2line's."""

import shutil

import pytest

from support.command import collapsed
from support.debug_files import PROGRAMS, assert_agrees, objcopy, ship, symbolize
from support.requirements import need_program
from support.sampling import run


@pytest.mark.parametrize(
    "build",
    ["gcc", "gcc -gdwarf-4 -no-pie", "gcc -flto", "clang -gdwarf-4"],
)
def test_c(build):
    shipped = ship(*build.split())
    assert_agrees(shipped, symbolize(shipped.recording, shipped.debug.parent)[0])


@pytest.mark.parametrize("build", ["clang -gdwarf-5", "gcc -gdwarf64"])
def test_c_that_binutils_misreads(build):
    shipped = ship(*build.split())
    named, _ = symbolize(shipped.recording, shipped.debug.parent)
    assert_agrees(shipped, named, "llvm-addr2line")


@pytest.mark.parametrize(
    ("compiler", "source", "frames"),
    [
        (
            "g++",
            "shapes.cpp",
            "shapes::Mixer<unsigned long>::run;shapes::Mixer<unsigned long>::stir",
        ),
        ("rustc", "mixer.rs", "mixer::Mixer::run;mixer::Mixer::stir"),
    ],
)
def test_mangled_names(compiler, source, frames):
    shipped = ship(compiler, sources=(source,))
    named, _ = symbolize(shipped.recording, shipped.debug.parent)
    assert_agrees(shipped, named)
    assert any(frames in stack for stack in collapsed(named))


def test_a_call_inlined_into_a_lambda():
    """GNU addr2line gives this lambda two names: its symbol, or around a call `operator()`."""
    shipped = ship("g++", "-DMETHOD=next", sources=("shapes.cpp",))
    assert_agrees(shipped, symbolize(shipped.recording, shipped.debug.parent)[0], "llvm-addr2line")


def test_code_that_the_linker_discarded_is_not_mistaken_for_the_real():
    shipped = ship("gcc", "-ffunction-sections", "-Wl,--gc-sections")
    stacks = collapsed(symbolize(shipped.recording, shipped.debug.parent)[0], "--lines")
    assert any(";main:23;outer:18;middle:14;elsewhere:19;outer:14;mix:" in each for each in stacks)
    assert not any("discarded" in each or "_start:" in each.split(";")[0] for each in stacks)


def test_a_caller_is_on_the_line_of_its_call():
    lines = (PROGRAMS / "elsewhere.c").read_text().splitlines()
    call = lines.index("    state = outer(state);") + 1
    stacks = collapsed(symbolize(ship().recording, ship().debug.parent)[0], "--lines")
    callers = {each.split(";elsewhere:")[1].split(";")[0] for each in stacks if "outer:14" in each}
    assert callers == {str(call)}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method, tmp_path):
    objcopy(f"--compress-debug-sections={method}", ship().debug, tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < ship().debug.stat().st_size
    assert_agrees(ship(), symbolize(ship().recording, tmp_path)[0])


@pytest.mark.parametrize("flags", [(), ("--dwarf-5",)])
def test_what_dwz_moved_to_a_shared_file(flags, tmp_path):
    folder, shared = tmp_path / "debug", tmp_path / "shared.debug"
    folder.mkdir()
    copies = [shutil.copy(ship().debug, each) for each in (folder / "app.debug", tmp_path / "twin")]
    run(need_program("dwz"), *flags, "-m", shared, "-M", "../shared.debug", *copies)
    assert_agrees(ship(), symbolize(ship().recording, folder)[0])

    shared.unlink()
    named, said = symbolize(ship().recording, folder)
    assert "it needs ../shared.debug" in said
    assert any(each.endswith(";main;outer;elsewhere;outer") for each in collapsed(named))


def test_split_dwarf_gives_names_and_says_why_no_lines():
    shipped = ship("gcc", "-gsplit-dwarf")
    named, said = symbolize(shipped.recording, shipped.debug.parent)
    assert "-gsplit-dwarf" in said
    assert any(each.endswith(";main;outer;elsewhere;outer") for each in collapsed(named, "--lines"))
