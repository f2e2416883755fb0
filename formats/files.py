"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jfrtool.formats.errors import JfrtoolError


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """The content takes the path's place if the block succeeds. A device or pipe is written to."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        target = path.resolve()
        draft = target.with_name(f".jfrtool-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                if mode or target.exists():
                    draft.chmod(mode or target.stat().st_mode)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JfrtoolError(f"cannot write {path}: {error.strerror}") from error
