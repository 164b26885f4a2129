"""Answers the Linux system calls that are safe only for the call's own files and processes.

A program can change its memory after the broker has read a path from it. So the broker never approves a
path: it opens the path, checks what it opened, and does the work itself. It hands a call back to the kernel
only if the arguments are plain numbers, or if Landlock will check them.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

import psutil

from .seccomp import PROCESS_CALLS, checked, libc, numbers

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_CONTINUE = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096


def serve(listener: int, writable: Path, shared_memory: Path) -> None:
    """Answers until the last filtered process has ended. `shared_memory` stands in for /dev/shm."""
    names = {number: name for name, number in numbers().items()}
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while not waiting.poll()[0][1] & select.POLLHUP:
        # These fail if the caller was interrupted or has ended.
        with contextlib.suppress(OSError):
            received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
            key, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            try:
                value = _Call(listener, key, pid, writable, shared_memory).answer(names[number], arguments)
                reply = (0, 0, _CONTINUE) if value is None else (value, 0, 0)
            except (OSError, OverflowError, ValueError, psutil.Error) as error:
                reply = (0, -(getattr(error, "errno", None) or errno.EPERM), 0)
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", key, *reply))


def _int(argument: int) -> int:
    return ctypes.c_int(argument).value


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class _Call:
    def __init__(self, listener: int, key: int, pid: int, writable: Path, shared_memory: Path) -> None:
        self.listener, self.key, self.pid = listener, key, pid
        self.writable, self.shared_memory = writable, shared_memory

    def answer(self, name: str, arguments: list[int]) -> int | None:
        """The call's return value, or None to let the kernel run it."""
        match name, arguments:
            case _, [target, *_] if name in PROCESS_CALLS:
                _require_own_process(_int(target))
                return None
            case ("open", [path, flags, *_]) | ("openat", [_, path, flags, *_]):
                return self._open(path, flags)
            case ("link", [old, new, *_]) | ("linkat", [_, old, _, new, *_]):
                if not ((source := self._shared(old)) and (link := self._shared(new))):
                    return None
                os.link(source, link)
            case ("unlink", [path, *_]) | ("unlinkat", [_, path, *_]):
                if not (shared := self._shared(path)):
                    return None
                shared.unlink()
            case "chmod", [path, mode, *_]:
                self._chmod(_AT_FDCWD, self._text(path), mode)
            case "fchmod", [descriptor, mode, *_]:
                self._chmod(descriptor, "", mode)
            case "fchmodat", [folder, path, mode, *_]:
                self._chmod(folder, self._text(path), mode)
            case "utimensat", [folder, path, times, flags, *_]:
                follow = not flags & _AT_SYMLINK_NOFOLLOW
                with self._own_file(folder, self._text(path) if path else "", follow) as file:
                    given = self._read(times, 32).ljust(32, b"\0") if times else None
                    checked(libc.utimensat(_AT_FDCWD, bytes(file), given, 0))
            case "truncate", [path, length, *_]:
                with self._own_file(_AT_FDCWD, self._text(path)) as file:
                    os.truncate(file, length)
            case "connect", [descriptor, address, length, *_]:
                self._connect(_int(descriptor), self._read(address, min(length, 110))[2:])
            case _:
                raise PermissionError
        return 0

    def _read(self, address: int, length: int) -> bytes:
        with _closing(os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)) as memory:
            return os.pread(memory, length, address)

    def _text(self, address: int) -> str:
        return os.fsdecode(self._read(address, _PATH_MAX).partition(b"\0")[0])

    @contextlib.contextmanager
    def _own_file(self, folder: int, path: str, follow: bool = True) -> Iterator[Path]:
        """A name for the file that the caller means, which no rename or link can point elsewhere."""
        process = f"/proc/{self.pid}"
        start = f"{process}/cwd" if _int(folder) == _AT_FDCWD else f"{process}/fd/{_int(folder)}"
        if path.startswith("/proc/self/"):
            path = process + path.removeprefix("/proc/self")
        flags = os.O_PATH | (0 if follow or not path else os.O_NOFOLLOW)
        with _closing(os.open(Path(start, path), flags)) as descriptor:
            file = Path(f"/proc/self/fd/{descriptor}")
            if not file.readlink().is_relative_to(self.writable):
                raise PermissionError
            yield file

    def _chmod(self, folder: int, path: str, mode: int) -> None:
        with self._own_file(folder, path) as file:
            # A folder stays readable, so that its size can be measured.
            file.chmod(mode & 0o1777 | (stat.S_IRUSR | stat.S_IXUSR if file.is_dir() else 0))

    def _connect(self, descriptor: int, address: bytes) -> None:
        # An abstract address starts with a zero byte, and may be anyone's.
        if not (path := os.fsdecode(address.partition(b"\0")[0])):
            raise PermissionError
        with self._own_file(_AT_FDCWD, path) as file:
            status = Path(f"/proc/{self.pid}/status").read_bytes()
            with _closing(os.pidfd_open(int(status.partition(b"\nTgid:")[2].split()[0]))) as process:
                copy = checked(libc.syscall(numbers()["pidfd_getfd"], process, descriptor, 0))
            with _closing(copy):
                unix_address = struct.pack("H", 1) + bytes(file)
                checked(libc.connect(copy, unix_address, len(unix_address)))

    def _shared(self, address: int) -> Path | None:
        """The call's private file for a path in /dev/shm, where `multiprocessing` keeps its locks."""
        folder, _, name = self._text(address).rpartition("/")
        return self.shared_memory / name if folder == "/dev/shm" and name.strip(".") else None

    def _open(self, address: int, flags: int) -> int | None:
        if not (shared := self._shared(address)):
            return None
        kept = flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC)
        with _closing(os.open(shared, os.O_RDWR | kept, 0o600)) as descriptor:
            request = bytearray(struct.pack("QIIII", self.key, 0, descriptor, 0, os.O_CLOEXEC))
            return int(fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, request))


def _require_own_process(target: int) -> None:
    """A negative target is a process group. No group has members both inside and outside the sandbox."""
    supervisor = psutil.Process()
    if target < 0:
        for process in supervisor.children(recursive=True):
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(process.pid) == -target:
                    return
    elif Path(f"/proc/{target}").exists():
        if supervisor not in psutil.Process(target).parents():
            raise PermissionError
        return
    raise ProcessLookupError(errno.ESRCH, "No such process")
