"""HotSpot's attach protocol.

A JVM listens on /tmp/.java_pidN, but only once it has had a SIGQUIT while /tmp/.attach_pidN
existed. That signal ends most other programs, and makes an unwilling JVM print all its threads.
"""

import re
import signal
import socket
import struct
import time
from contextlib import suppress

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.jvm.process import JavaProcess

_PATIENCE_S = 10
_PATIENCE_FOR_ANSWER_S = 60
_PAUSE_S = 0.01

_PROTOCOL_VERSION = "1"
_CREDENTIALS = struct.Struct("iII")
_COUNTERS_ARE_READY = 7  # the offset of a flag in the file of performance counters
_MOST_COUNTER_BYTES = 2 << 20
_CAPABILITIES = re.compile(rb"sun\.rt\.jvmCapabilities\0+([01])")
_OPTION_VARIABLES = b"JAVA_TOOL_OPTIONS=", b"JDK_JAVA_OPTIONS=", b"_JAVA_OPTIONS="


def load_agent(jvm: JavaProcess, library: str, options: str) -> str:
    """Returns what the JVM says of it. The library's path is as the JVM sees it."""
    return " ".join(_request(jvm, "load", library, "true", options).split()[1:])


def dump_threads(jvm: JavaProcess) -> str:
    """As `jstack` prints them."""
    status, _, text = _request(jvm, "threaddump", "", "", "").partition("\n")
    if status != "0":
        raise _refusal(jvm, f"it did not list its threads: {text.strip() or 'it has ended'}")
    return text


def _request(jvm: JavaProcess, *command: str) -> str:
    words = _PROTOCOL_VERSION, *command
    with _connect(jvm) or _wake_listener(jvm) as connection:
        try:
            connection.sendall(
                b"".join(each.encode(errors="surrogateescape") + b"\0" for each in words)
            )
            answer = b"".join(iter(lambda: connection.recv(4096), b""))
        except OSError as error:
            raise _refusal(jvm, f"it did not answer ({error.strerror or error})") from error
    return answer.decode(errors="replace")


def _refusal(jvm: JavaProcess, reason: str) -> JfrtoolError:
    return JfrtoolError(f"cannot attach to process {jvm.pid}: {reason}")


def _connect(jvm: JavaProcess) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE_FOR_ANSWER_S)
    # A socket that nobody listens on is left from a killed JVM that had the same pid.
    with (
        suppress(FileNotFoundError, ConnectionRefusedError, BlockingIOError),
        jvm.as_its_user(),
        jvm.files.target(f"/tmp/.java_pid{jvm.own_pid}") as address,
    ):
        connection.connect(str(address))
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(peer)[0] == jvm.pid:
            return connection
        connection.close()
        raise _refusal(jvm, f"another process listens on its /tmp/.java_pid{jvm.own_pid}")
    connection.close()
    return None


def _wake_listener(jvm: JavaProcess) -> socket.socket:
    trigger = f"/tmp/.attach_pid{jvm.own_pid}"
    deadline = time.monotonic() + _PATIENCE_S
    is_signalled = False
    try:
        while not (connection := _connect(jvm)):
            if not is_signalled and _is_ready(jvm):
                with jvm.as_its_user():
                    jvm.files.create(trigger, b"")
                jvm.send(signal.SIGQUIT)
                is_signalled = True
            _check_hope(jvm, deadline, is_signalled)
            time.sleep(_PAUSE_S)
        return connection
    finally:
        if is_signalled:
            with suppress(OSError), jvm.as_its_user():
                jvm.files.entry(trigger).unlink()


def _check_hope(jvm: JavaProcess, deadline: float, is_signalled: bool) -> None:
    if jvm.has_ended:
        raise _refusal(jvm, "it has ended")
    if time.monotonic() < deadline:
        return
    if is_signalled:
        raise _refusal(jvm, f"it did not open /tmp/.java_pid{jvm.own_pid} within {_PATIENCE_S} s")
    raise _refusal(
        jvm,
        "its JVM does not listen, and does not handle SIGQUIT, by which it would be asked to; "
        "start it with -XX:+StartAttachListener, or under `jfrtool record`",
    )


def _is_ready(jvm: JavaProcess) -> bool:
    """Whether a SIGQUIT would go to the JVM, and do nothing but start its listener."""
    if jvm.status().get("State", "").startswith(("T", "t")):
        raise _refusal(jvm, "it is stopped; continue it first")
    counters = _counters(jvm)
    capabilities = _CAPABILITIES.search(counters)
    if capabilities[1] == b"0" if capabilities else _is_disabled_by_option(jvm):
        raise _refusal(
            jvm,
            "attaching is disabled in this JVM; start it without -XX:+DisableAttachMechanism, "
            "or under `jfrtool record`",
        )
    if counters and not counters[_COUNTERS_ARE_READY]:
        return False
    # JDK 8 does not name its threads, so only its launcher is trusted to leave SIGQUIT alone.
    names = jvm.thread_names()
    is_jvms = b"Signal Dispatch" in names or (b"VM Thread" not in names and _is_launcher(jvm))
    return is_jvms and jvm.catches(signal.SIGQUIT)


def _is_launcher(jvm: JavaProcess) -> bool:
    return b"/libjli.so" in jvm.read("maps")


def _counters(jvm: JavaProcess) -> bytes:
    """Empty if the JVM keeps them to itself."""
    mapped = re.search(rb" (/\S*/hsperfdata_[^/\n]*/\d+)$", jvm.read("maps"), re.MULTILINE)
    with suppress(OSError), jvm.as_its_user():
        if mapped:
            with jvm.files.open(mapped[1].decode(errors="surrogateescape")) as file:
                content = file.read(_MOST_COUNTER_BYTES)
            return content if len(content) > _COUNTERS_ARE_READY else b""
    return b""


def _is_disabled_by_option(jvm: JavaProcess) -> bool:
    variables = [
        each for each in jvm.read("environ").split(b"\0") if each.startswith(_OPTION_VARIABLES)
    ]
    return any(b"-XX:+DisableAttachMechanism" in each for each in [*variables, jvm.read("cmdline")])
