"""Things outside the project that some tests need. They skip without them; in CI a skip fails."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(thing, what):
    if not thing:
        pytest.skip(f"needs {what}")
    return thing


def need_program(name):
    return need(shutil.which(name), name)


def need_shared(name):
    """A file or folder of the public test material that lies beside the checkout."""
    path = ROOT.parent / "shared" / name
    need(path.exists(), f"../shared/{name}")
    return path
