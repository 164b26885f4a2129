"""Measures what the processes of one call use, and ends them. It runs in the call's supervisor."""

import contextlib
import math
import os
import signal
import stat
from pathlib import Path

import psutil

from .confinement import LINUX
from .limits import Limit, Limits

_BLOCK = 4096
_PEAK_UNIT = 1024 if LINUX else 1


def _size(status: os.stat_result) -> int:
    """An empty file counts as a block, which bounds the number of files too."""
    return max(status.st_size, _BLOCK)


def folder_size(folder: Path) -> float:
    """The size of a folder's contents in bytes, or infinity if part of it cannot be listed."""
    total, pending = 0, [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):
                        total += _size(status := entry.stat(follow_symlinks=False))
                        pending += [entry.path] if stat.S_ISDIR(status.st_mode) else []
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return math.inf
    return total


def _deleted_size(processes: list[psutil.Process]) -> int:
    """The size of files that are open but deleted, such as those of `tempfile.TemporaryFile`."""
    sizes = {}
    for process in processes:
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    if not (status := descriptor.stat()).st_nlink:
                        sizes[status.st_ino] = _size(status)
    return sum(sizes.values())


def _own_memory(process: psutil.Process) -> int:
    """A process's memory, with shared pages counted once. It is slower to read than the resident size."""
    with contextlib.suppress(psutil.Error):
        with contextlib.suppress(psutil.AccessDenied):
            full = process.memory_full_info()
            return int(getattr(full, "pss", full.uss))
        return int(process.memory_info().rss)
    return 0


class Usage:
    """The processes that descend from `leader`, and the files in `folder`."""

    def __init__(self, leader: int, folder: Path, disk_bytes: float, limits: Limits) -> None:
        self.leader, self.folder, self.disk_bytes, self.limits = leader, folder, disk_bytes, limits
        self.exit_code: int | None = None
        self._seconds, self._peak = 0.0, 0
        self._seen: set[psutil.Process] = set()

    def reap(self) -> bool:
        """Collects the children that have ended. Returns whether any are left."""
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                self._seconds += ended[2].ru_utime + ended[2].ru_stime
                self._peak = max(self._peak, ended[2].ru_maxrss * _PEAK_UNIT)
                if ended[0] == self.leader:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _processes(self) -> list[psutil.Process]:
        found = psutil.Process().children(recursive=True)
        if LINUX:
            return found
        # macOS hands orphans to launchd, so they are known by their session or from an earlier look.
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                found += [psutil.Process(pid)] if os.getsid(pid) == self.leader else []
        self._seen = {process for process in self._seen.union(found) if process.is_running()}
        return list(self._seen)

    def exceeded(self, ended: bool = False) -> Limit | None:
        """The limit that the call is over. Once it has `ended`, only what it left behind is measured."""
        processes = [] if ended else self._processes()
        if len(processes) > self.limits.processes:
            return "processes"
        seconds, resident = self._seconds, 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
                resident += process.memory_info().rss
        most = self.limits.megabytes << 20
        # A child's peak includes the copy of this process that it started as.
        if self._peak > most and self._peak > 2 * psutil.Process().memory_info().rss:
            return "memory"
        if resident > most and sum(map(_own_memory, processes)) > most:
            return "memory"
        if folder_size(self.folder) + _deleted_size(processes) >= self.disk_bytes:
            return "disk"
        return "time" if seconds > self.limits.seconds else None

    def end_all(self) -> None:
        """Returns when no process is left."""
        while self.reap() or (not LINUX and self._processes()):
            for process in self._processes():
                with contextlib.suppress(OSError, psutil.Error):
                    # A whole group ends at once, however fast its members fork.
                    if (group := os.getpgid(process.pid)) != os.getpgrp():
                        os.killpg(group, signal.SIGKILL)
                    process.kill()
