"""Whether a running process can be read from outside, and if not, what to change."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jfrtool.formats.errors import JfrtoolError
from jfrtool.recorder.jvm import session as jvm

_CAP_SYS_PTRACE = 19
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


class Process(NamedTuple):
    """A pid may come to mean another process, but not one that started in the same tick."""

    pid: int
    start_ticks: int

    @classmethod
    def at(cls, pid: int) -> "Process":
        """If there is none, the result is never alive."""
        return cls(pid, parent_and_start(pid)[1])

    @property
    def is_alive(self) -> bool:
        return self.start_ticks >= 0 and bool(live_folder(self.pid)) and self == self.at(self.pid)


def parent_and_start(pid: int) -> tuple[int, int]:
    """0 and -1 if there is no such process."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return int(fields[1]), int(fields[19])
    except (OSError, IndexError):
        return 0, -1


def status_of(pid: int) -> dict[str, str]:
    """Of a process or a thread. Empty if there is none."""
    try:
        text = Path(f"/proc/{pid}/status").read_bytes().decode(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return {}
    rows = (line.partition(":") for line in text.split("\n"))
    return {name: value.strip() for name, _, value in rows}


def threads_of(pid: int) -> list[int]:
    try:
        return [int(each.name) for each in Path(f"/proc/{pid}/task").iterdir()]
    except (FileNotFoundError, ProcessLookupError):
        return []


def live_folder(pid: int) -> Path | None:
    """A process can outlive its main thread, whose folder then tells nothing."""

    def is_alive(tid: int) -> bool:
        return not status_of(tid).get("State", "X").startswith(("Z", "X"))

    tid = pid if is_alive(pid) else next(filter(is_alive, threads_of(pid)), None)
    return Path(f"/proc/{tid}") if tid else None


def is_jvm(pid: int) -> bool:
    try:
        return jvm.is_jvm(pid)
    except JfrtoolError:  # CAP_SYS_PTRACE opens processes that a JVM's attach protocol does not.
        check_target(pid)
        if b"/libjvm.so" in Path(f"/proc/{pid}/maps").read_bytes():
            raise
        return False


def check_target(pid: int) -> Process:
    process = Process.at(pid)
    if not process.is_alive:
        raise JfrtoolError(f"there is no process {pid}")
    if (leader := status_of(pid).get("Tgid", str(pid))) != str(pid):
        raise JfrtoolError(f"{pid} is a thread; its process is {leader}")
    if reason := obstacle(pid):
        raise JfrtoolError(f"cannot attach to process {pid}: {reason}")
    return process


def obstacle(pid: int) -> str | None:
    """None too for a process that has ended."""
    status, folder = status_of(pid), live_folder(pid)
    if not status or not folder:
        return None
    if status.get("Kthread") == "1":
        return "it is a thread of the kernel"
    try:
        (folder / "mem").open("rb").close()
    except PermissionError:
        return explain_refusal(status, status_of(os.getpid()), _yama_scope())
    except (FileNotFoundError, ProcessLookupError):
        return None
    with suppress(OSError):
        if _architecture(folder / "exe") != _architecture(Path("/proc/self/exe")):
            return "it is built for another architecture than jfrtool"
    return None


def explain_refusal(its: dict[str, str], ours: dict[str, str], yama_scope: int) -> str:
    """The kernel's reasons, from the status of both processes."""
    our_rights = int(ours["CapEff"], 16)
    uid, gid = (ours[each].split()[3] for each in ("Uid", "Gid"))
    is_ours = {*its["Uid"].split()[:3]} == {uid} and {*its["Gid"].split()[:3]} == {gid}
    remedy = (
        "give jfrtool CAP_SYS_PTRACE (in a container, --cap-add SYS_PTRACE)"
        if uid == "0"
        else "use sudo, or give jfrtool CAP_SYS_PTRACE"
    )
    if yama_scope >= 3:
        return "kernel.yama.ptrace_scope is 3, which only a reboot with a lower value undoes"
    if our_rights >> _CAP_SYS_PTRACE & 1:
        if not is_ours and uid != "0":
            return "its files in /proc are another user's; use sudo, or add CAP_DAC_READ_SEARCH"
        return "a security module or a user namespace forbids it; run jfrtool on the host, as root"
    if not is_ours:
        return f"it runs as another user or group; {remedy}"
    if int(its["CapPrm"], 16) & ~our_rights:
        return f"it has capabilities that jfrtool lacks; {remedy}"
    if yama_scope:
        return (
            f"kernel.yama.ptrace_scope is {yama_scope}; "
            f"run `sudo sysctl kernel.yama.ptrace_scope=0`, or {remedy}"
        )
    return f"it is not dumpable (PR_SET_DUMPABLE), or a security module protects it; {remedy}"


def _yama_scope() -> int:
    try:
        return int(_YAMA.read_text())
    except OSError:
        return 0


def _architecture(program: Path) -> tuple[bytes, bytes]:
    """An ELF file's word size and machine."""
    with program.open("rb") as file:
        header = file.read(20)
    return header[4:5], header[18:20]
