"""However it is installed, it does the main job outside the checkout."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.command import parse_collapsed
from support.requirements import ROOT, need_program


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A new repository of the project's files as they are now, with nothing built."""
    git, copy = need_program("git"), tmp_path / "checkout"
    listed = run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name, follow_symlinks=False)
    run(git, "init", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test", cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel from sdist", "git"])
def test_an_installed_package_records_and_converts(checkout, tmp_path, source):
    requirement = f"git+{checkout.as_uri()}"
    if source != "git":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", checkout)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", requirement)
    run(
        need_program("cc"),
        "-O2",
        "-pthread",
        checkout / "examples/server.c",
        "-o",
        tmp_path / "server",
    )
    shutil.rmtree(checkout)

    jfrtool = tmp_path / "venv/bin/jfrtool"
    run(jfrtool, "record", "-o", "rec.jfr", "--", "./server", cwd=tmp_path)
    run(jfrtool, "convert", "rec.jfr", "--flame", cwd=tmp_path)
    stacks = parse_collapsed(run(jfrtool, "convert", "rec.jfr", "--collapsed", cwd=tmp_path))
    assert stacks.total() > 50
    assert stacks.most_common(1)[0][0].split(";")[-1] in (tmp_path / "rec.html").read_text()
    assert Path(run(jfrtool, "path", "--include").strip(), "jfrtool.h").is_file()
    for command in ("info", "print", "diff", "scrub", "symbolize"):
        assert command in run(jfrtool, command, "--help", cwd=tmp_path)


def test_the_readmes_example_sets_itself_up(checkout):
    assert "examples/run" in (checkout / "README.md").read_text()
    run("examples/run", cwd=checkout)
    assert "serve_request" in (checkout / "rec.html").read_text()


def test_every_source_file_and_package_is_listed():
    """Setuptools leaves out in silence whatever is not."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    listed = {
        name for each in settings["ext-modules"] for name in each["sources"] + each["depends"]
    }
    assert listed == {str(path.relative_to(ROOT)) for path in ROOT.glob("native/**/*.[ch]")}
    folders = {
        path.parent.relative_to(ROOT).parts
        for top in ("cli", "formats", "recorder")
        for path in ROOT.glob(f"{top}/**/*.py")
    }
    assert {".".join(("jfrtool", *each)) for each in folders} | {"jfrtool", "jfrtool.include"} == {
        *settings["packages"]
    }
