"""Compresses a recording that is being written, if its name asks for that."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast


@contextmanager
def packed(out: BinaryIO, path: Path) -> Iterator[BinaryIO]:
    """Compressed as the suffix says. The archive tells neither the time nor a folder."""
    suffix = path.suffix.lower()
    if suffix == ".gz":
        with gzip.GzipFile("", "wb", 6, out, mtime=0) as stream:
            yield cast(BinaryIO, stream)
    elif suffix == ".zip":
        member = zipfile.ZipInfo(path.stem.removesuffix(".jfr") + ".jfr")
        member.compress_type = zipfile.ZIP_DEFLATED
        with (
            zipfile.ZipFile(out, "w") as archive,
            archive.open(member, "w", force_zip64=True) as entry,
        ):
            yield cast(BinaryIO, entry)
    else:
        yield out
