"""Columns of 64-bit integers, in which numbers pass to and from C without an object each."""

from array import array
from collections.abc import Iterable


def column(values: Iterable[int]) -> bytes:
    return array("q", values).tobytes()


def zeros(count: int) -> bytes:
    return bytes(8 * count)


def numbers(packed: bytes) -> memoryview:
    return memoryview(packed).cast("q")


def ids(packed: bytes) -> memoryview:
    """Type ids and pool keys are unsigned."""
    return memoryview(packed).cast("Q")
