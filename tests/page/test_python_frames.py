"""A Python program's frames in the page."""

from support.pythons import SCRIPTS, environment, python
from support.sampling import record


def test_a_python_frame_has_its_kind_and_file(page):
    code = "from shop.billing import spin; spin(200)"
    recorded = record(python("3.13"), "-c", code, env=environment("3.13"))
    reader = page(recorded.path, "--managed-only", "-I", "billing.spin")
    figures = reader.hover(2, 0.5)
    assert figures["Kind"] == "Python"
    assert figures["File"] == f"{SCRIPTS}/shop/billing.py"
