"""LD_PRELOAD with JFRTOOL_OPTIONS, jfrtool.h, and `jfrtool.record`."""

import os
import resource
import stat
import sys
from pathlib import Path

import pytest

from jfrtool.recorder.library import find_library
from support.command import JFRTOOL, collapsed, jfrtool
from support.requirements import ROOT, need_program
from support.sampling import Recorded, assert_sampled, build, record, run
from support.serving import await_condition, serving, under_preload


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_here():
    return sorted(each.name for each in Path().iterdir())


def with_options(options):
    given = {} if options is None else {"JFRTOOL_OPTIONS": options}
    return os.environ | {"LD_PRELOAD": str(find_library())} | given


def settings_of(path):
    return {each.name: each.value for each in Recorded(path).recording.events("ActiveSetting")}


@pytest.mark.parametrize(("script", "function"), [("preload.sh", "serve"), ("link.sh", "solve")])
def test_the_examples(script, function):
    environment = os.environ | {"PATH": f"{JFRTOOL.parent}:{os.environ['PATH']}"}
    assert "%" in run(ROOT / "examples/without-the-command" / script, env=environment).stdout
    paths = list(Path().glob("*.jfr*"))
    assert paths
    for path in paths:
        assert any(function in stack and "load" not in stack for stack in collapsed(path))


def test_preloading_alone_records_to_the_default_file_and_keeps_the_earlier():
    Path("rec.jfr").write_text("earlier")
    assert not run(build("processes.c"), "child", env=with_options(None)).stderr
    assert files_here() == ["rec.jfr", "rec.jfr.old"]
    assert Path("rec.jfr.old").read_text() == "earlier"
    assert Recorded("rec.jfr").under("in_child")
    assert stat.S_IMODE(Path("rec.jfr").stat().st_mode) == 0o600


def test_options_in_any_order_with_units():
    options = "file=a,,b-%p-100%%.jfr,depth=1k,event=cpu=2.5ms,alloc=1m"
    pid = run("sh", "-c", "echo $$", env=with_options(options)).stdout.strip()
    settings = settings_of(f"a,b-{pid}-100%.jfr")
    assert (settings["depth"], settings["interval"]) == ("1000", "2500000")
    assert settings["nativemem"] == str(2**20)


@pytest.mark.parametrize("options", [None, "interval=10ms"])
def test_children_find_a_relative_file_from_another_folder(options):
    Path("elsewhere").mkdir()
    script = f"import os; os.chdir('elsewhere'); os.system('{build('processes.c')} child')"
    assert not run(sys.executable, "-c", script, env=with_options(options)).stderr
    assert not any(Path("elsewhere").iterdir())
    assert any("in_child" in stack for stack in collapsed("rec.jfr", "rec.jfr.parts"))
    modes = {stat.S_IMODE(each.stat().st_mode) for each in Path().glob("rec.jfr.parts/*")}
    assert modes == {0o600}

    run("true", env=with_options(options))
    assert files_here() == ["elsewhere", "rec.jfr", "rec.jfr.old", "rec.jfr.old.parts"]


def test_the_duration_counts_from_the_first_process(tmp_path):
    with under_preload(tmp_path / "rec.jfr", "duration=300ms,") as server:
        await_condition(lambda: files_here() == ["rec.jfr"])
        finished = Path("rec.jfr").read_bytes()
        server.do("second", 50, by="child")
        server.do("second", 50, by="exec")
        assert not server.end()
    assert (files_here(), Path("rec.jfr").read_bytes()) == (["rec.jfr"], finished)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("signal=SEGV", "signal must be URG"),
        ("intervl=1ms", "there is no option 'intervl'"),
        ("interval=10", "interval must be a time with a unit"),
        ("max-size=1k", "from 64kB"),
        ("event=alloc=1ms", "alloc must be a size"),
        ("event=cpu,intervl=1", "intervl"),
        ("file=a,b.jfr", "a comma in a path is written twice"),
        ("file=missing/rec.jfr", "missing/rec.jfr: No such file or directory"),
        ("file=/dev/null", "must be a regular file"),
    ],
)
def test_a_mistake_is_said_once_and_the_program_runs(options, cause):
    done = run("sh", "-c", "env true; env echo hi", env=with_options(options))
    assert (done.stdout, done.stderr.count("\n")) == ("hi\n", 1)
    assert done.stderr.startswith("jfrtool: sh is not recorded: ")
    assert cause in done.stderr
    assert not files_here()


def test_a_mistake_does_no_harm_when_stderr_is_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    run("true", env=with_options("wrong"), capture_output=False, stderr=writer)
    os.close(writer)


def test_a_file_that_is_being_written_is_left_alone():
    with serving(env=with_options("file=rec.jfr")):
        assert "another process is recording" in run("true", env=with_options(None)).stderr
        assert "is writing it" in jfrtool("record", "true", status=1).stderr
    assert files_here() == ["rec.jfr"]


def test_an_early_end_is_said_at_exit():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with serving(env=with_options("interval=4ms"), preexec_fn=limit) as server:
        server.do("wander", 600)
        assert "could not be written: File too large" in server.end()
    assert Recorded("rec.jfr").lost["write failed"]


def call_api(scenario, options="interval=4ms"):
    program = build("restarts.c", f"-I{ROOT / 'native'}")
    return run(program, scenario, find_library(), options).stdout


def test_a_trap_that_outlasts_the_recording_cannot_kill():
    call_api("resets_the_trap_after_stopping", "event=context-switches")


def test_one_thread_starts_another_dumps_and_a_third_stops():
    call_api("starts_in_a_passing_thread")
    whole, dump = Recorded("rec.jfr"), Recorded("dump.jfr")
    assert_sampled(dump, "before_dump", 200)
    assert_sampled(whole, "after_dump", 200)
    assert (dump.under("after_dump"), whole.under("in_between"), whole.warnings) == (0, 0, [])
    assert stat.S_IMODE(Path("dump.jfr").stat().st_mode) == 0o600
    assert files_here() == ["dump.jfr", "rec.jfr"]


def test_a_recording_without_timers_outlives_the_thread_that_started_it():
    call_api("starts_in_a_passing_thread", "event=alloc")
    assert not Recorded("rec.jfr").warnings


def test_the_process_exits_as_usual_when_its_main_thread_leaves_first():
    assert call_api("main_thread_leaves") == "done\n"


def test_exit_finishes_the_file_even_after_dlclose_and_chdir():
    call_api("unloads_and_exits")
    assert_sampled(Recorded("rec.jfr"), "in_new_thread", 200)
    assert files_here() == ["rec.jfr"]


def test_threads_can_call_at_once():
    call_api("threads_compete")
    assert set(files_here()) <= {"dump.jfr", "rec.jfr", "rec.jfr.old"}
    assert settings_of("rec.jfr")["interval"] == "4000000"


def test_a_child_can_start_a_recording_of_its_own():
    call_api("child_records_by_itself")
    assert_sampled(Recorded("child.jfr"), "in_new_thread", 200)
    assert files_here() == ["child.jfr", "rec.jfr"]


def test_errors_explain_themselves():
    expected = [
        "No such process|this process is not being recorded",
        "Invalid argument|interval must be a time with a unit",
        f"No such file or directory|cannot write {Path.cwd()}/missing/rec.jfr",
        "|",
        "Operation already in progress|this process is already being recorded, to /",
        "Invalid argument|cannot write rec.jfr: it is the recording itself",
        "No such file or directory|cannot write missing/dump.jfr",
        "|",
    ]
    for line, start in zip(call_api("makes_mistakes").splitlines(), expected, strict=True):
        assert line.startswith(start)


def test_the_header_suits_old_c_and_cpp():
    header = Path(jfrtool("path", "--include").stdout.strip(), "jfrtool.h")
    for language in (["-xc", "-std=c89"], ["-xc++"]):
        run(need_program("gcc"), *language, "-pedantic", "-Werror", "-fsyntax-only", header)


PYTHON = """
import multiprocessing, os, subprocess, sys, time, jfrtool
def burn():
    end = time.thread_time() + 0.2
    while time.thread_time() < end: pass
def inside(): burn(); return bytearray(50_000_000)
def outside(): burn()
def forked(): burn()
"""


def in_python(script):
    return run(sys.executable, "-c", PYTHON + script)


def under(path, function, *flags):
    return sum(n for stack, n in collapsed(path, *flags).items() if f".{function};" in f"{stack};")


def test_python_blocks_again_and_again():
    script = """
recorder = jfrtool.record("again.jfr", events=["cpu", "alloc"], interval="4ms")
for _ in range(2):
    outside()
    with recorder:
        inside()
        recorder.dump("dump.jfr")
"""
    assert not in_python(script).stderr
    assert files_here() == ["again.jfr", "again.jfr.old", "dump.jfr"]
    for path in files_here():
        assert under(path, "inside") >= 30
        assert not under(path, "outside")
        assert under(path, "inside", "--nativemem") >= 50_000_000


def test_a_python_block_holds_its_children_and_passes_exceptions_on():
    script = f"""
try:
    with jfrtool.record("100%p,.jfr", interval="4ms"):
        child = multiprocessing.get_context("fork").Process(target=forked)
        child.start(); child.join()
        subprocess.run(["{build("processes.c")}", "child"])
        os.chdir("/")
        raise KeyError
except KeyError:
    print(subprocess.check_output(["env"], text=True))
"""
    assert "JFRTOOL" not in (output := in_python(script).stdout)
    assert "PATH=" in output
    assert files_here() == ["100%p,.jfr"]
    assert under("100%p,.jfr", "forked") >= 30
    assert Recorded("100%p,.jfr").under("in_child")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("interval=10", "with a unit"), ("'missing/rec.jfr'", "No such file or directory")],
)
def test_python_mistakes(arguments, cause):
    script = f"try:\n with jfrtool.record({arguments}): pass\n"
    assert cause in in_python(f"{script}except jfrtool.JfrtoolError as error: print(error)").stdout


def test_a_python_block_under_record_is_refused():
    script = "import jfrtool\nwith jfrtool.record('inner.jfr'): pass"
    assert "already being recorded" in record(sys.executable, "-c", script, status=1).done.stderr
