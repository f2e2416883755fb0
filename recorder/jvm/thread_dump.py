"""Reads the text in which HotSpot lists its threads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jfrtool.formats.names import Naming

# A name may hold quotes and line ends. A carrier of a virtual thread has its id only in brackets.
_THREAD = re.compile(
    r'^"(?P<name>(?s:(?!\n\n").)*?)" '
    r"(?:#\d+ \[(?P<tid>\d+)\]|(?:#\d+ |os_prio=).*? nid=(?P<nid>0x[0-9a-f]+|\d+)).*\n"
    r"(?P<body>(?:[ \t].*\n)*)",
    re.MULTILINE,
)
_FRAME = re.compile(r"^\tat ([^(\n]+)\.([^.(\n]+)\(.*?(?::(\d{1,9}))?\)$", re.MULTILINE)


class DumpedThread(NamedTuple):
    tid: int
    name: str
    frames: tuple[str, ...]  # leaf first


def read_threads(dump: str, naming: Naming) -> Iterator[DumpedThread]:
    for thread in _THREAD.finditer(dump):
        frames = (
            naming.method(owner, name, "", "", int(line or 0)).name
            for owner, name, line in _FRAME.findall(thread["body"])
        )
        yield DumpedThread(int(thread["tid"] or thread["nid"], 0), thread["name"], tuple(frames))
