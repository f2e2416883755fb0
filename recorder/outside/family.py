"""The descendants of a process."""

import os
from pathlib import Path

from jfrtool.recorder.outside.target import Process, parent_and_start


class Family:
    """Each process is judged only once, so orphans stay members. jfrtool never is one."""

    def __init__(self, root: Process) -> None:
        self._given = {root: True, Process.at(os.getpid()): False}
        self._is_member: dict[Process, bool] = {}
        # By pid and the inode of its folder, which a later process with that pid does not share.
        self._facts: dict[tuple[int, int], tuple[int, int]] = {}
        self._members: list[Process] = []
        self._newest_pids = b"", b""

    def members(self) -> list[Process]:
        """Some may have ended."""
        # A new process is listed a moment after it gets its pid, so each change is looked at twice.
        newest = Path("/proc/loadavg").read_bytes().split()[-1]
        if self._newest_pids != (newest, newest) or newest == b"0":  # which sandboxes always say
            self._members = self._list_members()
        self._newest_pids = self._newest_pids[1], newest
        return self._members

    def _list_members(self) -> list[Process]:
        with os.scandir("/proc") as entries:
            keys = [(int(each.name), each.inode()) for each in entries if each.name.isdecimal()]
        self._facts = {key: self._facts.get(key) or parent_and_start(key[0]) for key in keys}
        present = {pid: Process(pid, start) for (pid, _), (_, start) in self._facts.items()}
        parents = {
            present[pid]: present.get(parent) for (pid, _), (parent, _) in self._facts.items()
        }
        known = {each: verdict for each, verdict in self._is_member.items() if each in parents}
        self._is_member = known | self._given
        return [each for each in sorted(parents) if self._judge(each, parents)]

    def _judge(self, process: Process | None, parents: dict[Process, Process | None]) -> bool:
        line = []
        while process and process not in self._is_member and process not in line:
            line.append(process)
            process = parents[process]
        is_member = process is not None and self._is_member.get(process, False)
        self._is_member.update(dict.fromkeys(line, is_member))
        return is_member
