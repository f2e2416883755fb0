"""What holds for all exports: their consumers read the stacks that `--collapsed` gives."""

import os
import pty
import subprocess
import sys
from functools import cache
from xml.etree import ElementTree

import pytest

import jfrtool as api
from support.command import JFRTOOL, collapsed, error_of, jfrtool, parse_collapsed
from support.consumers import READERS
from support.recordings import ChunkBuilder, write
from support.requirements import ROOT, need_shared

SUFFIXES = {
    "pprof": ".pb.gz",
    "speedscope": ".speedscope.json",
    "otlp": ".otlp",
    "parquet": ".parquet",
}
each_export = pytest.mark.parametrize("form", READERS)
collapsed_once = cache(collapsed)


def exported(form, folder, *args):
    path = folder / f"out{SUFFIXES[form]}"
    jfrtool("convert", *args, "-o", path)
    return READERS[form](path)


@each_export
def test_default_name_and_content(form, recording, tmp_path):
    jfrtool("convert", recording, f"--{form}", cwd=tmp_path)
    assert READERS[form](tmp_path / f"rec{SUFFIXES[form]}") == {
        "app.Main.run;app.Main.parse": 11,
        "app.Main.run;app.Main.walk;app.Main.walk;memcpy": 3,
        "app.Main.run": 1,
        "app.Other.idle": 1,
        "[no stack]": 1,
    }


@each_export
@pytest.mark.parametrize(
    "flags",
    [
        "--alloc",
        "--lock --count",
        "--total --thread main",
        "--from 2s --to -8s -X memcpy",
        "-I parse -t --processes -s -a",
        "--reverse -t",
        "--top 3",
        "--minwidth 10 -t",
    ],
)
def test_options_mean_what_they_do_for_collapsed(form, flags, recording, tmp_path):
    expected = collapsed_once(recording, *flags.split())
    assert expected != collapsed_once(recording)
    assert exported(form, tmp_path, recording, *flags.split()) == expected


@each_export
def test_odd_names_and_a_deep_stack(form, tmp_path):
    chunk = ChunkBuilder()
    names = [
        "[u8; 4]",
        'q"\\',
        "\x1b[31m\n",
        "日本🔥",
        "std::vector<int>::at(long)",
        "_ZN3foo3barEv",
    ]
    chunk.sample(names, thread="\x1b]0;x\a").sample(["again"] * 4000)
    path = write(tmp_path / "rec.jfr", chunk)
    found = exported(form, tmp_path, path, "-t", "--raw-names")
    assert found == collapsed(path, "-t", "--raw-names")
    assert all(map(str.isprintable, found))


@each_export
def test_an_empty_selection_leaves_no_file(form, recording, tmp_path):
    message = error_of("convert", recording, f"--{form}", "--thread", "nobody", cwd=tmp_path)
    assert "main, worker" in message
    assert not [*tmp_path.iterdir()]


@each_export
def test_a_pipe_gets_the_same_bytes_as_a_file(form, recording, tmp_path):
    jfrtool("convert", recording, f"--{form}", "-o", tmp_path / "file")
    piped = jfrtool("convert", recording, f"--{form}", "-o", "-", encoding=None).stdout
    assert piped == (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("form", ["pprof", "otlp", "parquet", "jfr"])
@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_binary_never_goes_to_a_terminal(form, target, recording):
    controller, terminal = pty.openpty()
    with os.fdopen(controller, "rb", 0) as screen, os.fdopen(terminal, "wb") as stdout:
        command = [JFRTOOL, "convert", recording, f"--{form}", "-o", target]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
        os.set_blocking(controller, False)
        assert screen.read(1) is None
    assert done.returncode == 2
    assert "binary" in done.stderr


@pytest.mark.parametrize("form", ["pprof", "speedscope", "otlp"])
def test_collapsed_input_and_the_python_api(form, tmp_path):
    source, path = tmp_path / "stacks.txt", tmp_path / f"out{SUFFIXES[form]}"
    source.write_text("a;b 3\na 2\n")
    api.open(source).profile().save(path)
    assert READERS[form](path) == {"a;b": 3, "a": 2}


def test_svg_is_chosen_by_flag_or_suffix(recording, tmp_path):
    jfrtool("convert", recording, "--svg", cwd=tmp_path)
    jfrtool("convert", recording, "-o", tmp_path / "named.svg")
    picture = ElementTree.parse(tmp_path / "rec.svg").getroot()
    assert picture.tag == "{http://www.w3.org/2000/svg}svg"
    assert "app.Main.parse" in "".join(picture.itertext())
    assert (tmp_path / "named.svg").read_bytes() == (tmp_path / "rec.svg").read_bytes()


def test_a_profile_has_no_events_to_save(recording, tmp_path):
    with pytest.raises(api.JfrtoolError, match=r"cannot be saved as 'parquet', only as .*pprof"):
        api.open(recording).profile().save(tmp_path / "out.parquet")


@pytest.mark.parametrize(
    ("package", "flags"),
    [("pyarrow", ["--parquet"]), ("distributed", ["--scheduler", "127.0.0.1:1"])],
)
def test_a_missing_extra_gets_its_install_command(package, flags, recording, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{package!r}] = None")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    message = error_of("convert", recording, *flags, env=environment, cwd=tmp_path)
    assert message.endswith(f" -m pip install {package}\n")
    assert sys.prefix in message


def test_a_small_conversion_imports_nothing_heavy(recording, tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = jfrtool("convert", recording, recording, "--pprof", env=environment, cwd=tmp_path)
    imported = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"concurrent", "distributed", "multiprocessing", "pyarrow"}


@pytest.mark.parametrize(
    "name", sorted(each.name for each in ROOT.parent.glob("shared/corpus/files/*")) or ["none"]
)
@pytest.mark.filterwarnings("ignore::jfrtool.DamageWarning")
def test_corpus(name, tmp_path):
    path = need_shared(f"corpus/files/{name}")
    recording = api.open(path)
    # Where there is no profile, events of any type will do.
    event = None if recording.profile_names else next(iter(recording.event_counts))
    profile = recording.profile(event=event)
    profile.save(tmp_path / "out.collapsed")
    expected = parse_collapsed((tmp_path / "out.collapsed").read_text(encoding="utf-8"))
    for form in ("pprof", "speedscope", "otlp"):
        profile.save(tmp_path / "out", form)
        assert READERS[form](tmp_path / "out") == expected, form
    jfrtool("convert", path, *["--event", event] * bool(event), "-o", tmp_path / "out.parquet")
    weight = "count(*)" if event else "sum(weight)"
    assert READERS["parquet"](tmp_path / "out.parquet", weight) == expected
