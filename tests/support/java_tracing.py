"""Programs whose Java methods are traced, and the calls that a recording has of them."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from support.jvms import SOURCES, home
from support.sampling import new_path, run


def compiled(*sources, debug="-g"):
    folder = new_path("classes")
    folder.mkdir()
    run(home(8) / "bin/javac", debug, "-parameters", "-d", folder, *sources)
    return folder


@cache
def classes(debug="-g"):
    return compiled(*(SOURCES / "tracing").glob("*.java"), debug=debug)


def java(version, *args, folder=None):
    return home(version) / "bin/java", "-cp", folder or classes(), *args


def tracing(*patterns):
    return [word for pattern in patterns for word in ("--trace", pattern)]


class Call(NamedTuple):
    duration: int
    exception: str | None
    callers: list
    variables: dict  # (type, value) by name
    arguments: list

    @property
    def values(self):
        return {name: value for name, (_, value) in self.variables.items()}


def _name(method):
    return f"{method.type.name}.{method.name}".replace("/", ".")


def _key(event):
    return event.startTime, event.duration


def calls_of(recording):
    """Lists by method, in the order in which the calls ended."""
    results = {_key(each): each for each in recording.events("jfrtool.CallResult")}
    variables, calls = defaultdict(list), defaultdict(list)
    for each in recording.events("jfrtool.Variable"):
        variables[_key(each)].append(each)
    for event in sorted(recording.events("jdk.MethodTrace"), key=lambda each: sum(_key(each))):
        result, own = results[_key(event)], variables[_key(event)]
        assert result.outcome == ("threw" if result.exception else "returned")
        calls[_name(event.method)].append(
            Call(
                event.duration,
                result.exception and result.exception.name.rpartition("/")[2],
                [_name(frame.method) for frame in getattr(event.stackTrace, "frames", ())],
                {each.name: (each.type, each.value) for each in own},
                [each.name for each in own if each.argument],
            )
        )
    return calls
