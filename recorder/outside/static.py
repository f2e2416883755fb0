"""Samples the statically linked programs of a command, into which nothing can be preloaded."""

import fcntl
import os
import select
import signal
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.units import counted
from jfrtool.recorder.options import Options
from jfrtool.recorder.outside import target
from jfrtool.recorder.outside.observers import EVENTS, Observers
from jfrtool.recorder.outside.worker import prctl
from jfrtool.recorder.parts import parts_folder
from jfrtool.recorder.program import is_static

_PR_SET_PTRACER = 0x59616D61
_LOOK_EVERY_S = 0.05
_AFTER_RING_S, _LOOK_AFTER_RING_EVERY_S = 0.5, 0.005


class StaticPrograms:
    """Costs nothing until the command is one, or a recorded process says that it starts one.

    That is done through a named pipe, which `native/outside/doorbell.h` writes to.
    """

    def __init__(
        self, recording: Path, options: Options, library: Path, cleanup: ExitStack
    ) -> None:
        self._options = options
        self._library = library
        self._cleanup = cleanup
        self._doorbell_path = parts_folder(recording) / "0.run"
        self._doorbell: int | None = None
        self._observers: Observers | None = None
        self._is_searching = False
        self._takes_any_program = False
        self._expected = 0
        self._rung_at = 0.0
        self._looked_ns = time.monotonic_ns()
        self._verdicts: dict[tuple[int, int, int], bool] = {}
        if any(each.name in EVENTS for each in options.events):
            with suppress(OSError):  # The sampler then warns of each such program.
                self._open_doorbell()

    def _open_doorbell(self) -> None:
        os.mkfifo(self._doorbell_path, 0o600)
        self._doorbell = fd = os.open(self._doorbell_path, os.O_RDWR | os.O_NONBLOCK)
        self._cleanup.callback(os.close, fd)
        # It is waited for anyway.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGCHLD)
        fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def remove_doorbell(self) -> None:
        self._doorbell_path.unlink(missing_ok=True)

    def follow(self, pid: int, sampler_options: str, is_command_static: bool) -> None:
        follows_children = self._options.follows_children
        self._takes_any_program = is_command_static and not follows_children
        command = target.Process.at(pid)
        self._observers = Observers(
            self._library, sampler_options, command, follows_children, self._is_wanted
        )
        self._cleanup.callback(self._observers.finish)
        if is_command_static:
            self._is_searching = True
            self._expected = 1
            self._observers.start(command, 0)

    def look(self, longest_pause_s: float) -> float:
        """Returns how soon to look again."""
        self._answer_doorbell()
        looked_ns, self._looked_ns = self._looked_ns, time.monotonic_ns()
        if not self._observers or not self._is_searching:
            return longest_pause_s
        self._observers.look(looked_ns)
        is_awaited = self._expected > self._observers.started
        if is_awaited and time.monotonic() < self._rung_at + _AFTER_RING_S:
            return max(_LOOK_AFTER_RING_EVERY_S, self._observers.shortest_pause_s / 10)
        return min(longest_pause_s, max(_LOOK_EVERY_S, self._observers.shortest_pause_s))

    def finish(self, has_command_ended: bool) -> list[str]:
        """Returns warnings."""
        self._answer_doorbell()
        self.remove_doorbell()
        if not self._observers or not self._is_searching:
            return []
        running = self._observers.finish()
        warnings = self._observers.warnings[:]
        if has_command_ended:
            warnings += (
                f"{name} outlived the command, and is recorded only so far" for name in running
            )
        if (missed := self._expected - self._observers.started) > 0:
            warnings.append(f"{counted(missed, 'static program')} ended too soon to be sampled")
        if any(each.name not in EVENTS for each in self._options.events):
            warnings.append("static programs are recorded with cpu and wall only")
        return [*dict.fromkeys(warnings)]

    def _answer_doorbell(self) -> None:
        # A read signals a pipe's writers, which we are among, even if it finds nothing.
        if self._doorbell is not None and select.select([self._doorbell], [], [], 0)[0]:
            with suppress(BlockingIOError):
                self._expected += len(os.read(self._doorbell, 2**16))
                self._is_searching = True
                self._rung_at = time.monotonic()

    def _is_wanted(self, pid: int) -> bool:
        """Any other program has the sampler inside."""
        if self._takes_any_program:
            return True
        with suppress(OSError, JfrtoolError):
            program = Path(f"/proc/{pid}/exe")
            if not program.exists() and (folder := target.live_folder(pid)):
                program = folder / "exe"
            with program.open("rb") as file:
                status = os.fstat(file.fileno())
                key = status.st_dev, status.st_ino, status.st_ctime_ns
                if key not in self._verdicts:
                    self._verdicts[key] = is_static(f"/proc/self/fd/{file.fileno()}")
                return self._verdicts[key]
        return False


def spawn_traceable(
    program: str,
    command: Sequence[str],
    environment: Mapping[bytes, bytes],
    *,
    setsigmask: Iterable[int],
    setsigdef: Iterable[int],
) -> int:
    """As `os.posix_spawn`. Yama lets only ancestors read a process, unless it names another."""
    reader, writer = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            prctl(_PR_SET_PTRACER, os.getppid())
            for number in setsigdef:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, setsigmask)
            os.execve(program, list(command), environment)
        except OSError as error:
            os.write(writer, bytes([error.errno or 0]))
        finally:
            os._exit(127)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        if failure := pipe.read():
            os.waitpid(pid, 0)
            raise OSError(failure[0], os.strerror(failure[0]))
    return pid
