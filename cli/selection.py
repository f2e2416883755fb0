"""The options that choose, filter and shape a profile, the same in every command that has them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from jfrtool.cli.options import FILTERS, From, ThreadGlobs, To, one_of, option
from jfrtool.formats.calltree import View
from jfrtool.formats.filters import Filters
from jfrtool.formats.names import Naming
from jfrtool.formats.request import Request

_PROFILE = "Profile (default: the first that has data)"
_SHAPING = "Shaping"


def selects(command: Callable[..., None]) -> Callable[..., None]:
    """Puts these options in place of the command's first two parameters, a request and a view."""
    own = [*inspect.signature(command).parameters.values()][2:]
    shared = inspect.signature(_selection).parameters

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        selection = _selection(**{name: given.pop(name) for name in shared})
        command(*selection, **given)

    parameters = [*own, *shared.values()]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def _selection(
    cpu: Annotated[bool, option(_PROFILE, "CPU samples.", "--cpu")] = False,
    wall: Annotated[
        bool, option(_PROFILE, "Samples of running and blocked threads.", "--wall")
    ] = False,
    alloc: Annotated[
        bool, option(_PROFILE, "Bytes allocated, by Java objects if any.", "--alloc")
    ] = False,
    live: Annotated[
        bool, option(_PROFILE, "Bytes in objects that stayed alive.", "--live")
    ] = False,
    lock: Annotated[bool, option(_PROFILE, "Time spent waiting for locks.", "--lock")] = False,
    nativemem: Annotated[bool, option(_PROFILE, "Bytes from malloc.", "--nativemem")] = False,
    leak: Annotated[
        bool, option(_PROFILE, "Bytes from malloc that were never freed.", "--leak")
    ] = False,
    exceptions: Annotated[bool, option(_PROFILE, "Exceptions made.", "--exceptions")] = False,
    io: Annotated[bool, option(_PROFILE, "Time in file and socket I/O.", "--io")] = False,
    trace: Annotated[bool, option(_PROFILE, "Time in traced methods.", "--trace")] = False,
    event: Annotated[
        str | None, option(_PROFILE, "A perf event, or any event type.", "--event", metavar="TYPE")
    ] = None,
    total: Annotated[bool, option(_PROFILE, "Weigh samples in nanoseconds.", "--total")] = False,
    count: Annotated[bool, option(_PROFILE, "Count events; do not weigh them.", "--count")] = False,
    start: From = None,
    end: To = None,
    thread: ThreadGlobs = None,
    state: Annotated[
        list[str] | None,
        option(FILTERS, "Thread states, such as runnable,sleeping.", "--state", metavar="LIST"),
    ] = None,
    include: Annotated[
        list[str] | None,
        option(FILTERS, "Keep stacks where a frame matches.", "-I", "--include", metavar="REGEX"),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        option(FILTERS, "Drop stacks where a frame matches.", "-X", "--exclude", metavar="REGEX"),
    ] = None,
    slower_than: Annotated[
        str | None,
        option(
            FILTERS, "Keep what is inside traced calls this slow.", "--slower-than", metavar="TIME"
        ),
    ] = None,
    threads: Annotated[bool, option(_SHAPING, "Split by thread.", "-t", "--threads")] = False,
    processes: Annotated[bool, option(_SHAPING, "Split by process.", "--processes")] = False,
    lines: Annotated[bool, option(_SHAPING, "Add line numbers.", "--lines")] = False,
    simple: Annotated[bool, option(_SHAPING, "Leave packages out.", "-s", "--simple")] = False,
    signatures: Annotated[
        bool, option(_SHAPING, "Add parameter types.", "-g", "--signatures")
    ] = False,
    annotate: Annotated[
        bool, option(_SHAPING, "Mark how each frame ran.", "-a", "--annotate")
    ] = False,
    raw_names: Annotated[
        bool, option(_SHAPING, "Do not demangle or tidy names.", "--raw-names")
    ] = False,
    interpreter_frames: Annotated[
        bool, option(_SHAPING, "Show Python's own C frames too.", "--interpreter-frames")
    ] = False,
    managed_only: Annotated[
        bool, option(_SHAPING, "Show only Java and Python frames.", "--managed-only")
    ] = False,
    reverse: Annotated[
        bool, option(_SHAPING, "Start stacks at the leaf.", "-r", "--reverse")
    ] = False,
    inverted: Annotated[
        bool, option(_SHAPING, "Hang the graph from the top.", "-i", "--inverted")
    ] = False,
    minwidth: Annotated[
        float,
        option(
            _SHAPING, "Leave out what is smaller.", "--minwidth", metavar="PERCENT", min=0, max=100
        ),
    ] = 0,
    title: Annotated[
        str | None, option(_SHAPING, "The graph's title.", "--title", metavar="TEXT")
    ] = None,
    top: Annotated[
        int | None,
        option(_SHAPING, "Only the heaviest rows or stacks.", "--top", metavar="N", min=1),
    ] = None,
) -> tuple[Request, View]:
    profile = one_of(
        "profile",
        cpu=cpu,
        wall=wall,
        alloc=alloc,
        live=live,
        lock=lock,
        nativemem=nativemem,
        leak=leak,
        exceptions=exceptions,
        io=io,
        trace=trace,
    )
    filters = Filters.parse(start, end, thread, state, include, exclude, slower_than)
    naming = Naming(
        raw_names, simple, signatures, lines, annotate, interpreter_frames, managed_only
    )
    request = Request.parse(profile, event, total, count, filters, naming)
    return request, View(threads, processes, reverse, inverted, minwidth, title, top)
