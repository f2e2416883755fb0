import os

import pytest


@pytest.fixture(autouse=True)
def no_servers(monkeypatch, tmp_path):
    for name in [each for each in os.environ if each.startswith("DEBUGINFOD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
