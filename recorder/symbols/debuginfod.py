"""Fetches debug files from the servers that DEBUGINFOD_URLS names, into the cache that gdb uses."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.files import replacing
from jfrtool.recorder.symbols.elf import Elf

_DEFAULT_TIMEOUT_S = 90


class Debuginfod:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._servers = os.environ.get("DEBUGINFOD_URLS", "").split()
        timeout = os.environ.get("DEBUGINFOD_TIMEOUT", "")
        self._timeout_s = (int(timeout) or None) if timeout.isdecimal() else _DEFAULT_TIMEOUT_S

    def paths(self, name: str, build_id: str) -> Iterator[Path]:
        """The cached file, then each download of it. The build id must be hexadecimal."""
        if not self._servers:
            return
        path = _cache_folder() / build_id / "debuginfo"
        yield path
        for server in list(self._servers):
            if self._download(server, name, build_id, path):
                yield path

    def _download(self, server: str, name: str, build_id: str, path: Path) -> bool:
        from http.client import HTTPException
        from urllib.error import HTTPError, URLError
        from urllib.request import urlopen

        url = f"{server.rstrip('/')}/buildid/{build_id}/debuginfo"
        try:
            with urlopen(url, timeout=self._timeout_s) as response:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as out:
                    shutil.copyfileobj(response, out)
                    if getattr(response, "length", 0):
                        raise JfrtoolError("the download was cut short")
                    out.flush()
                    _check(Path(out.name), build_id)
            return True
        except HTTPError as error:
            problem = "it does not have one" if error.code == 404 else f"HTTP status {error.code}"
            error.close()
        except JfrtoolError as error:
            problem = str(error)
        except (OSError, HTTPException, ValueError) as error:
            problem = f"{error.reason if isinstance(error, URLError) else error}; not asking again"
            self._servers.remove(server)
        self._note(f"{name}: no debug file from {server}: {problem}")
        return False


def _check(download: Path, build_id: str) -> None:
    """Other tools trust the cache."""
    with download.open("rb") as stream:
        try:
            found = Elf(download, stream).build_id
        except Exception as error:
            raise JfrtoolError("what it sent is no ELF file") from error
    if found != build_id:
        raise JfrtoolError("what it sent has another build id")


def _cache_folder() -> Path:
    if chosen := os.environ.get("DEBUGINFOD_CACHE_PATH"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "debuginfod_client"
