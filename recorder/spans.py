"""`jfrtool.span`: a stretch of work that is recorded as a traced call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.loaded import INTERPRETER_CODE, load_sampler


def _connect() -> tuple[Callable[[], int], Callable[..., object]]:
    try:
        sampler = load_sampler(ctypes.PyDLL)
    except (JfrtoolError, OSError):  # Nothing can record here, and the program must still run.
        return lambda: 0, lambda *_: None
    clock, report = sampler.jfrtool_span_clock, sampler.jfrtool_python_span
    clock.restype, report.restype = ctypes.c_uint64, None
    address = ctypes.c_void_p
    report.argtypes = address, ctypes.c_char_p, ctypes.c_uint64, address, ctypes.py_object
    return clock, report


_clock_ns, _report = _connect()


class span:
    """Records a `with` block as a traced call with these values, if a recording runs."""

    __slots__ = ("_name", "_start_ns", "_values")

    def __init__(self, name: str, /, **values: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name of a span must be a str, not {type(name).__name__}")
        self._name = name
        self._values = values

    def __enter__(self) -> None:
        self._start_ns = _clock_ns()

    def __exit__(self, raised: type[BaseException] | None, _: object, __: object) -> None:
        if self._start_ns:
            name = str.encode(self._name, errors="replace")
            raised_at = None if raised is None else id(raised)
            _report(INTERPRETER_CODE, name, self._start_ns, raised_at, self._values)
