"""The patterns of `--trace`, and what became of them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from jfrtool.formats.errors import UsageError
from jfrtool.formats.recording import Recording
from jfrtool.formats.units import parse_duration_ns

# The sampler's limits.
_MOST_TRACES = 16
_LONGEST_PATTERN = 199
_LONGEST_THRESHOLD_NS = 24 * 3600 * 10**9


class Trace(NamedTuple):
    pattern: str
    threshold_ns: int

    def __str__(self) -> str:
        return f"{self.pattern}:{self.threshold_ns}"


def parse_traces(texts: Iterable[str]) -> tuple[Trace, ...]:
    traces = tuple(dict.fromkeys(map(_parse_trace, texts)))
    if len(traces) > _MOST_TRACES:
        raise UsageError(f"at most {_MOST_TRACES} patterns can be traced; `*` matches any text")
    return traces


def _parse_trace(text: str) -> Trace:
    pattern, has_threshold, threshold = text.partition(":")
    threshold_ns = parse_duration_ns(threshold) if has_threshold and threshold != "0" else 0
    if (
        not re.fullmatch(r"[^,]+", pattern)
        or not pattern.isprintable()
        or threshold_ns is None
        or not 0 <= threshold_ns <= _LONGEST_THRESHOLD_NS
    ):
        raise UsageError(
            f"cannot trace '{text}': give one dotted name, in which `*` matches any text, and "
            "optionally a threshold of up to 24h, as in shop.Cart.checkout:50ms"
        )
    if len(pattern.encode()) > _LONGEST_PATTERN:
        raise UsageError(f"a pattern to trace can have at most {_LONGEST_PATTERN} bytes")
    return Trace(pattern, threshold_ns)


def unmatched_warnings(recording: Recording, traces: tuple[Trace, ...]) -> list[str]:
    if not traces:
        return []
    matched = {each.pattern for each in recording.events("jfrtool.TracePattern") if each.matched}
    return [
        f"the pattern '{pattern}' never matched a Java method, a Python function or a span"
        for pattern in dict.fromkeys(each.pattern for each in traces)
        if pattern not in matched
    ]
