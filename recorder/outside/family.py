"""The descendants of a process."""

import os
from pathlib import Path


class Family:
    """Asks each process for its parent only once, so orphans stay members. jfrtool never is one."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._is_member: dict[int, bool] = {}
        self._members: list[int] = []
        self._newest_pids = b"", b""

    def members(self) -> list[int]:
        """Some may have ended."""
        # A new process is listed a moment after it gets its pid, so each change is looked at twice.
        newest = Path("/proc/loadavg").read_bytes().split()[-1]
        if self._newest_pids != (newest, newest) or newest == b"0":  # which sandboxes always say
            self._members = self._list_members()
        self._newest_pids = self._newest_pids[1], newest
        return self._members

    def _list_members(self) -> list[int]:
        present = {int(name) for name in os.listdir("/proc") if name.isdecimal()}  # noqa: PTH208
        known = {pid: is_member for pid, is_member in self._is_member.items() if pid in present}
        self._is_member = known | {0: False, os.getpid(): False, self._root: True}
        return [pid for pid in sorted(present) if self._judge(pid)]

    def _judge(self, pid: int) -> bool:
        line = []
        while pid not in self._is_member and pid not in line:
            line.append(pid)
            pid = _parent_of(pid)
        is_member = self._is_member.get(pid, False)
        self._is_member.update(dict.fromkeys(line, is_member))
        return is_member


def _parent_of(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0
