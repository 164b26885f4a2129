"""The Linux system call filter. It closes what Landlock leaves open, or passes the call to `broker`.

Landlock guards the contents of files. It does not guard their modes and times, UDP, Unix sockets, System V
IPC or key rings, nor signals before Linux 6.12.
"""

import ctypes
import errno
import os
import socket
import struct
from functools import cache

# For each machine: its column in `_NUMBERS`, and the kernel's AUDIT_ARCH value.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# fmt: off
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217), "bpf": (321, 280), "chmod": (90, None), "chown": (92, None), "clone": (56, 220),
    "close_range": (436, 436), "connect": (42, 203), "epoll_pwait2": (441, 441), "faccessat2": (439, 439),
    "fallocate": (285, 47), "fanotify_init": (300, 262), "fchmod": (91, 52), "fchmodat": (268, 53),
    "fchown": (93, 55), "fchownat": (260, 54), "fcntl": (72, 25), "fremovexattr": (199, 16),
    "fsetxattr": (190, 7), "futimesat": (261, None), "inotify_add_watch": (254, 27), "ioctl": (16, 29),
    "ioprio_set": (251, 30), "keyctl": (250, 219), "kill": (62, 129), "lchown": (94, None),
    "link": (86, None), "linkat": (265, 37), "lremovexattr": (198, 15), "lsetxattr": (189, 6),
    "memfd_create": (319, 279), "mq_open": (240, 180), "mq_unlink": (241, 181), "msgctl": (71, 187),
    "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, None), "openat": (257, 56),
    "perf_event_open": (298, 241), "pidfd_getfd": (438, 438), "pidfd_open": (434, 434), "prctl": (157, 167),
    "prlimit64": (302, 261), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "ptrace": (101, 117), "removexattr": (197, 14), "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240), "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274), "sched_setparam": (142, 118), "sched_setscheduler": (144, 119),
    "seccomp": (317, 277), "semctl": (66, 191), "semget": (64, 190), "semop": (65, 193),
    "semtimedop": (220, 192), "setns": (308, 268), "setpriority": (141, 140), "setxattr": (188, 5),
    "shmat": (30, 196), "shmctl": (31, 195), "shmget": (29, 194), "socket": (41, 198),
    "socketpair": (53, 199), "syslog": (103, 116), "tgkill": (234, 131), "tkill": (200, 130),
    "truncate": (76, 45), "unlink": (87, None), "unlinkat": (263, 35), "unshare": (272, 97),
    "userfaultfd": (323, 282), "utime": (132, None), "utimensat": (280, 88), "utimes": (235, None),
}
# fmt: on
# Calls from this number on are refused unless a rule names them, so a newer kernel opens nothing new.
_FIRST_RECENT = 424

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _BROKER, _ERROR = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE, _ABSENT = _ERROR | errno.EPERM, _ERROR | errno.ENOSYS
_CLONE_NEWUSER, _PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 0x10000000, 4, 38
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
_HARMLESS_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# F_SETOWN and F_SETOWN_EX send signals. F_SETLEASE and F_NOTIFY hold up or watch other processes.
_HARMFUL_FCNTLS = (8, 15, 1024, 1026)

PROCESS_CALLS = (
    *("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "prlimit64"),
    *("sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"),
)

libc = ctypes.CDLL(None, use_errno=True)

Code = list[bytes]


def checked(result: int) -> int:
    """The result of a C call, or its errno as an exception."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, *values: int) -> None:
    """Sets an attribute of this process."""
    checked(libc.prctl(option, *map(ctypes.c_ulong, (*values, 0, 0, 0)[:4])))


@cache
def numbers() -> dict[str, int]:
    """This machine's system call numbers, by name."""
    if (machine := os.uname().machine) not in _MACHINES:
        raise OSError(f"there is no system call filter for {machine}")
    column = _MACHINES[machine][0]
    return {name: number for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _always(action: int) -> Code:
    return [_op(_RETURN, action)]


def _when(argument: int, values: tuple[int, ...], then: Code, otherwise: Code, mask: int = 2**32 - 1) -> Code:
    """Branches on the low 32 bits of an argument."""
    tests = [_op(_IF_EQUAL, value, len(values) - 1 - i + len(otherwise)) for i, value in enumerate(values)]
    return [_op(_LOAD, 16 + 8 * argument), _op(_AND, mask), *tests, *otherwise, *then]


def _rules() -> dict[str, Code]:
    allow, refuse, broker = _always(_ALLOW), _always(_REFUSE), _always(_BROKER)

    def opens(flags: int) -> Code:
        # Before Linux 6.2, Landlock lets a file be truncated by an open that does not ask to write.
        truncates = (os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)
        rest = _when(flags, (os.O_RDWR,), broker, allow, os.O_ACCMODE)
        return _when(flags, truncates, refuse, rest, os.O_TRUNC | os.O_ACCMODE)

    # A datagram socket can send to any address without connecting.
    stream = _when(1, (socket.SOCK_STREAM, socket.SOCK_SEQPACKET), allow, refuse, mask=0xF)
    groups = {
        "socket socketpair": _when(0, (socket.AF_UNIX,), stream, refuse),
        " ".join(PROCESS_CALLS): _when(0, (0,), allow, broker),
        "connect chmod fchmod fchmodat utimensat truncate link linkat unlink unlinkat": broker,
        "open": opens(1),
        "openat": opens(2),
        "ioctl": _when(1, _HARMLESS_IOCTLS, allow, _always(_ERROR | errno.ENOTTY)),
        "fcntl": _when(1, _HARMFUL_FCNTLS, refuse, allow),
        "clone": _when(0, (0,), allow, refuse, mask=_CLONE_NEWUSER),
        "setpriority": _when(0, (os.PRIO_PROCESS,), _when(1, (0,), allow, refuse), refuse),
        # It would hide the process from the supervisor. Nothing can trace it anyway, so it is told "done".
        "prctl": _when(0, (_PR_SET_DUMPABLE,), _always(_ERROR), allow),
        "close_range epoll_pwait2 faccessat2 pidfd_open": allow,
        "fallocate setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr": _always(
            _ERROR | errno.EOPNOTSUPP
        ),
        "memfd_create utime utimes futimesat": _always(_ABSENT),
        "chown fchown lchown fchownat inotify_add_watch fanotify_init": refuse,
        "ptrace process_vm_readv process_vm_writev ioprio_set perf_event_open": refuse,
        "unshare setns bpf userfaultfd syslog add_key request_key keyctl mq_open mq_unlink": refuse,
        "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl": refuse,
    }
    return {name: code for names, code in groups.items() for name in names.split()}


@cache
def program() -> bytes:
    """The filter, as classic BPF."""
    known = numbers()
    native = _MACHINES[os.uname().machine][1]
    code = [_op(_LOAD, 4), _op(_IF_EQUAL, native, 1), *_always(_ABSENT), _op(_LOAD, 0)]
    for name, rule in _rules().items():
        if name in known:
            code += [_op(_IF_EQUAL, known[name], 0, len(rule)), *rule]
    return b"".join([*code, _op(_IF_AT_LEAST, _FIRST_RECENT, 0, 1), *_always(_ABSENT), *_always(_ALLOW)])


def install() -> int:
    """Permanently filters this process and its descendants. Returns the descriptor that the broker reads."""
    code = ctypes.create_string_buffer(program())
    header = struct.pack("HP", len(program()) // 8, ctypes.addressof(code))
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    return checked(libc.syscall(numbers()["seccomp"], _SET_MODE_FILTER, _NEW_LISTENER, header))
