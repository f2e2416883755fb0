"""`record --pid` for a process that is not a JVM."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.destination import Destination
from jfrtool.recorder.options import Options
from jfrtool.recorder.outcome import Outcome, assess
from jfrtool.recorder.outside import target
from jfrtool.recorder.outside.observers import Observers, check_events
from jfrtool.recorder.run import Order

_LOOK_EVERY_S = 0.1
_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def record(pid: int, output: Path, options: Options, library: Path) -> Outcome:
    """Until the duration is over, the process ends, `control` stops it, or a signal comes."""
    check_events(options, f"process {pid}")
    root = target.check_target(pid)
    with _holding_signals() as awaited, ExitStack() as writing:
        destination = Destination(output, options, writing)
        observers = Observers(
            library, destination.sampler_options(), root, options.follows_children, lambda _: True
        )
        destination.commit()
        try:
            observers.start(root, None)
            observers.look(None)
            _await_end(observers, destination, options, root, awaited)
        finally:
            observers.finish()
        warnings = observers.warnings + destination.end_run()
        if not destination.join_parts():
            raise JfrtoolError(f"nothing was recorded: {'; '.join(warnings) or 'it was too short'}")
    return assess(destination.path, options, warnings, None)


def _await_end(
    observers: Observers,
    destination: Destination,
    options: Options,
    root: target.Process,
    awaited: set[int],
) -> None:
    """The workers keep to the duration themselves, but new ones could come for ever."""
    deadline_ns = options.duration_ns and time.monotonic_ns() + options.duration_ns
    while not observers.is_idle and destination.run.state.order != Order.STOP:
        looked_ns = time.monotonic_ns()
        if deadline_ns and looked_ns > deadline_ns:
            return
        # Not `sigtimedwait`: after Ctrl-Z and `fg`, Python's returns a signal that never came.
        signal.setitimer(signal.ITIMER_REAL, max(_LOOK_EVERY_S, observers.shortest_pause_s))
        if signal.sigwait(awaited) in _ENDING_SIGNALS or not root.is_alive:
            return
        observers.look(looked_ns)


@contextmanager
def _holding_signals() -> Iterator[set[int]]:
    heeded = (each for each in _ENDING_SIGNALS if signal.getsignal(each) != signal.SIG_IGN)
    awaited: set[int] = {signal.SIGCHLD, signal.SIGALRM, *heeded}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        yield awaited
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        while signal.sigtimedwait(awaited, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
