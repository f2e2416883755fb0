import subprocess
import sys

import pytest

from support.fuzzing import fuzz, sanitized_environment
from support.requirements import ROOT


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    environment = sanitized_environment(tmp_path_factory.mktemp("sanitized"))
    where = [sys.executable, "-c", "from jfrtool.formats import _decoder; print(_decoder.__file__)"]
    assert environment["PYTHONPATH"] in subprocess.check_output(where, env=environment, text=True)
    return environment


@pytest.mark.parametrize(("target", "runs"), [("decoder", 40_000), ("whole", 1000)])
def test_a_short_seeded_fuzzing_run(environment, tmp_path, target, runs):
    done = fuzz(target, tmp_path, environment, "-seed=1", f"-runs={runs}")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-5000:]
    assert f"Done {runs} " in done.stderr


def test_the_decoders_property_tests(environment):
    tests = [
        "tests/reading/test_decoder_agrees.py",
        "tests/converting/test_text_outputs.py::test_any_stacks_come_out_as_they_went_in",
        "tests/converting/test_api.py",
        "tests/reading/test_legacy.py",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
