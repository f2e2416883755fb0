"""The traced calls of a recording, put together from their events by the simplest means."""

from collections import defaultdict
from typing import NamedTuple

import jfrtool


class Call(NamedTuple):
    name: str
    tid: int
    start_ns: int
    duration_ns: int
    outcome: str
    suspended_ns: int
    arguments: list
    values: dict


def calls_in(path):
    parts = defaultdict(list)
    for event in jfrtool.open(path, strict=True).events("MethodTrace", "CallResult", "Variable"):
        parts[event.eventThread.osThreadId, event.startTime, event.duration].append(event)
    return [
        Call(
            f"{trace.method.type.name}.{trace.method.name}".removeprefix("span."),
            *key,
            f"{result.outcome} {result.exception.name}" if result.exception else result.outcome,
            result.suspended,
            [each.name for each in variables if each.argument],
            {each.name: each.value for each in variables},
        )
        for key, (trace, result, *variables) in parts.items()
    ]
