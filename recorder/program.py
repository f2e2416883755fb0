"""Finds the program that a command names, and refuses one that the sampler cannot get into."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.library import find_library

_MOST_INTERPRETERS = 4  # as many as the kernel follows
_STATIC = "is statically linked"


class CommandNotFound(JfrtoolError):
    exit_status = 127


class CommandNotRunnable(JfrtoolError):
    exit_status = 126


def find_program(name: str) -> str:
    """As a shell would. The result is spelled as the program should see it."""
    places = [name] if "/" in name else [f"{each or '.'}/{name}" for each in os.get_exec_path()]
    for place in places:
        if os.access(place, os.X_OK) and Path(place).is_file():
            return place
    if name and any(os.access(place, os.F_OK) for place in places):
        raise CommandNotRunnable(f"cannot run {name}: it is not an executable file")
    hint = f"; for the file in this folder, write ./{name}" if Path(name).is_file() else ""
    raise CommandNotFound(f"cannot run {name}: command not found{hint}")


def is_static(program: str) -> bool:
    """Fails if it cannot be recorded at all. A script is judged by its interpreter."""
    path, subject = program, "it"
    for _ in range(1 + _MOST_INTERPRETERS):
        try:
            with Path(path).open("rb") as file:
                start = file.readline(256)
                obstacle = _obstacle(file) if start.startswith(b"\x7fELF") else None
        except FileNotFoundError:
            raise CommandNotFound(f"cannot run {program}: {subject} does not exist") from None
        except (OSError, ELFError):
            return False  # The kernel is the judge of these.
        if obstacle is _STATIC:
            return True
        if obstacle:
            raise JfrtoolError(f"cannot record {program}: {subject} {obstacle}")
        interpreter = start[2:].replace(b"\t", b" ").strip(b" \n").partition(b" ")[0]
        if not start.startswith(b"#!") or not interpreter or b"\0" in interpreter:
            return False
        path = os.fsdecode(interpreter)
        subject = f"its interpreter {path}"
    return False


def _obstacle(file: BinaryIO) -> str | None:
    elf = ELFFile(file)
    with find_library().open("rb") as library:
        sampler = ELFFile(library)
    if (elf["e_machine"], elf.elfclass) != (sampler["e_machine"], sampler.elfclass):
        return f"is built for another architecture ({elf.elfclass}-bit {elf.get_machine_arch()})"
    if _gains_privileges(file.fileno()):
        return "is setuid, setgid or has capabilities, so the loader ignores the sampler"
    tags: set[str] = set()
    for segment in elf.iter_segments():
        if isinstance(segment, InterpSegment) and "ld-musl" in segment.get_interp_name():
            return "is built for another C library"
        if isinstance(segment, DynamicSegment):
            tags = {tag["d_tag"] for tag in segment.iter_tags()}
    # Go can name a loader and yet use no library. The loader needs none either, but has a soname.
    if tags & {"DT_NEEDED", "DT_SONAME"}:
        return None
    return _STATIC


def _gains_privileges(fd: int) -> bool:
    status = os.fstat(fd)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return True
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return True
    return os.getuid() != 0 and "security.capability" in os.listxattr(fd)
