"""`record --pid` for a JVM: starts a recording inside it, and waits for its end."""

import os
import shutil
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import BinaryIO

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.live_files import WRITER_BYTE, is_locked
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.recorder import control
from jfrtool.recorder.jvm import agent
from jfrtool.recorder.jvm.attach import dump_threads
from jfrtool.recorder.jvm.process import JavaProcess
from jfrtool.recorder.options import Options
from jfrtool.recorder.outcome import Outcome, assess
from jfrtool.recorder.run import wait_until

_PATIENCE_S = 10
_LOOK_EVERY_S = 0.05
_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def is_jvm(pid: int) -> bool:
    """Fails if the process cannot be looked at. A JVM that is only starting is waited for."""
    with _opened(pid) as jvm:
        wait_until(lambda: jvm.has_jvm or b"/libjli.so" not in jvm.read("maps"), _PATIENCE_S)
        return jvm.has_jvm


def detach(pid: int, output: Path, options: Options, library: Path) -> Path:
    """Returns the file that the JVM writes, as it names it."""
    with _opened(pid) as jvm:
        return _start(jvm, _check_output(output), options, library)


def thread_dump(pid: int) -> str:
    with _opened(pid) as jvm, jvm.turn():
        return dump_threads(jvm)


def record(pid: int, output: Path, options: Options, library: Path) -> Outcome:
    """Until the duration is over, the JVM ends, `control` stops it, or a signal comes."""
    with _opened(pid) as jvm, _catching_signals() as is_interrupted:
        path = _check_output(output)
        its_path = _start(jvm, path, options, library)
        with jvm.as_its_user():
            file = jvm.files.open(its_path)
        with file:
            while is_locked(file.fileno(), WRITER_BYTE, 1) and not is_interrupted.is_set():
                time.sleep(_LOOK_EVERY_S)
            _stop(jvm, file)
            if its_path != path:
                _fetch(file, path)
                with suppress(OSError), jvm.as_its_user():
                    jvm.files.entry(its_path).unlink()
                    jvm.files.entry(f"{its_path}.parts").rmdir()
    warnings = Recording([path], Observer()).events("jfrtool.Warning")
    return assess(path, options, [*dict.fromkeys(each.message for each in warnings)], None)


@contextmanager
def _opened(pid: int) -> Iterator[JavaProcess]:
    try:
        with ExitStack() as cleanup:
            yield JavaProcess(pid, cleanup)
    except OSError as error:
        where = f" ({Path(error.filename).name})" if error.filename else ""
        raise JfrtoolError(f"cannot attach to process {pid}: {error.strerror}{where}") from error


def _check_output(output: Path) -> Path:
    """Resolves it once and for all, since it may be in a folder of the JVM's user."""
    with suppress(OSError):
        found = output.lstat()
        if stat.S_ISLNK(found.st_mode) and found.st_uid not in (0, os.geteuid()):
            raise JfrtoolError(f"cannot write {output}: it is a link that another user has made")
    path = Path(os.path.realpath(output))
    if str(output) == "-" or (path.exists() and not path.is_file()):
        raise JfrtoolError(f"cannot write {output}: a recording must be a regular file")
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise JfrtoolError(f"cannot write {output}: its folder does not exist or is not writable")
    return path


def _start(jvm: JavaProcess, path: Path, options: Options, library: Path) -> Path:
    """The JVM writes the output itself if it can, and otherwise a file in its own /tmp."""
    is_anothers = path.exists() and path.stat().st_uid != jvm.uid
    if is_anothers or not agent.can_reach(jvm, path.parent, os.W_OK | os.X_OK):
        path = Path(f"/tmp/jfrtool-{jvm.own_pid}-{os.urandom(4).hex()}.jfr")
    with jvm.turn():
        _check_is_not_recorded(jvm)
        agent.ask(jvm, library, options._replace(follows_children=False).for_start(path))
    return path


def _check_is_not_recorded(jvm: JavaProcess) -> None:
    """The sampler would refuse too, unless it is another copy of it that records."""
    file = None
    with suppress(JfrtoolError), control.connect(jvm.pid) as running:
        file = running.file if running.status().state != "stopped" else None
    if file:
        raise agent.AlreadyRecorded(
            f"process {jvm.pid} is already being recorded, to {file}; "
            f"`jfrtool control stop {jvm.pid}` ends that"
        )


def _stop(jvm: JavaProcess, file: BinaryIO) -> None:
    try:
        if is_locked(file.fileno(), WRITER_BYTE, 1):
            with control.connect(jvm.pid) as running:
                running.stop()
    except JfrtoolError:
        if is_locked(file.fileno(), WRITER_BYTE, 1):  # or else it ended by itself meanwhile
            raise
    wait_until(lambda: not is_locked(file.fileno(), WRITER_BYTE, 1), _PATIENCE_S)


def _fetch(file: BinaryIO, path: Path) -> None:
    """It follows no link that has taken the path's place meanwhile."""
    draft = path.with_name(f".jfrtool-{os.urandom(6).hex()}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
            shutil.copyfileobj(file, out)
        with suppress(FileNotFoundError):
            path.replace(f"{path}.old")
        draft.replace(path)
    except OSError as error:
        raise JfrtoolError(
            f"cannot write {path}: {error.strerror}; the recording stays in the JVM's /tmp"
        ) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _catching_signals() -> Iterator[Event]:
    is_caught = Event()
    with ExitStack() as undo:
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                undo.callback(
                    signal.signal, number, signal.signal(number, lambda *_: is_caught.set())
                )
        yield is_caught
