"""The file in which the processes of one recording meet: their orders, and their warnings.

`native/sampler/run.h` describes it.
"""

from __future__ import annotations

import fcntl
import os
import struct
import time
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.live_files import is_locked

SUFFIX = ".run"
MAGIC = b"jfrrun1\n"

_STATE = struct.Struct("=8sQQQ32x")
_WORD = struct.Struct("=Q")
_ORDER_OFFSET, _WAS_PAUSED_OFFSET = 8, 24
_ORDER_KINDS = 4
_FIRST_ORDER_BYTE = 1
_LONGEST = 2**16


class Order(IntEnum):
    RECORD = 0
    PAUSE = 1
    STOP = 2


class State(NamedTuple):
    order: Order
    order_number: int
    has_recorder: bool
    was_paused: bool


class Run:
    def __init__(self, fd: int) -> None:
        self.fd = fd

    @classmethod
    def create(cls, path: Path, options: str) -> Run:
        """For a run that `record` waits for."""
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        # Its first page leaves room to report a full disk.
        os.write(fd, _STATE.pack(MAGIC, Order.RECORD, True, False) + f"{options}\n".encode())
        return cls(fd)

    def close(self) -> None:
        os.close(self.fd)

    @property
    def state(self) -> State:
        head = os.pread(self.fd, _STATE.size, 0).ljust(_STATE.size, b"\0")
        _, order, has_recorder, was_paused = _STATE.unpack(head)
        number, kind = divmod(order, _ORDER_KINDS)
        return State(Order(min(kind, Order.STOP)), number, bool(has_recorder), bool(was_paused))

    @property
    def options(self) -> list[tuple[str, str]]:
        items = (each.partition("=") for each in self._lines()[0].split(","))
        return [(name, value) for name, _, value in items]

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self._lines()[1:])))

    def _lines(self) -> list[str]:
        return os.pread(self.fd, _LONGEST, _STATE.size).decode(errors="replace").split("\n")

    def give(self, order: Order | None, patience_s: float) -> bool:
        """Returns whether every process has obeyed, and so has written what it had before.

        With no order the present one is repeated. A run that has stopped stays so.
        """
        fcntl.flock(self.fd, fcntl.LOCK_EX)
        try:
            state = self.state
            if order is None or state.order == Order.STOP:
                order = state.order
            if order == Order.PAUSE:
                os.pwrite(self.fd, _WORD.pack(True), _WAS_PAUSED_OFFSET)
            number = state.order_number + 1
            os.pwrite(self.fd, _WORD.pack(number * _ORDER_KINDS + order), _ORDER_OFFSET)
        finally:
            fcntl.flock(self.fd, fcntl.LOCK_UN)
        return wait_until(lambda: not is_locked(self.fd, _FIRST_ORDER_BYTE, number), patience_s)

    def await_last_writer(self, patience_s: float) -> bool:
        return wait_until(lambda: not is_locked(self.fd, _FIRST_ORDER_BYTE, 0), patience_s)


def wait_until(condition: Callable[[], bool], patience_s: float) -> bool:
    deadline = time.monotonic() + patience_s
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return holds
