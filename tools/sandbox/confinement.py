"""Permanently restricts the current process: its privileges, resource limits, files and network."""

import contextlib
import math
import os
import resource
import signal
import struct
import sys
from pathlib import Path

import psutil
from nono_py._nono_py import AccessMode, CapabilitySet, apply

from . import seccomp
from .limits import Limits

LINUX = sys.platform == "linux"

# By convention no account has this id, so nothing else on the machine belongs to it.
_UNPRIVILEGED_ID = 65533
_PR_SET_PDEATHSIG, _PR_SET_SECUREBITS, _PR_SET_CHILD_SUBREAPER, _PR_CAP_AMBIENT = 1, 28, 36, 47
_NO_SETUID_FIXUP, _AMBIENT_RAISE, _CAP_DAC_OVERRIDE, _CAPABILITY_VERSION = 4, 2, 1, 0x20080522
# The kernel's limits count threads as processes, and their unused stacks as memory.
_SPARE_THREADS, _SPARE_MEGABYTES = 512, 2048
_SEATBELT_RULES = (
    # System services can open URLs and start programs outside the sandbox.
    "(deny mach-lookup)",
    '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
    '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
    "(deny ipc-posix-shm*)",
    '(allow ipc-posix-shm* (ipc-posix-name-prefix "/psm_"))',
    '(allow ipc-posix-sem (ipc-posix-name-prefix "/mp-"))',
    "(allow signal (target same-sandbox))",
)


def _keep_capabilities(mask: int) -> None:
    header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
    seccomp.checked(seccomp.libc.capset(header, struct.pack("6I", mask, mask, mask, 0, 0, 0)))


def drop_privileges() -> None:
    """Stops being root on Linux, as the kernel does not limit root's processes.

    It still overrides file permissions, since Python may be installed in /root. Landlock applies anyway.
    """
    if not LINUX:
        return
    if os.geteuid() == 0:
        # A container may forbid this. Root then stays root, without capabilities.
        with contextlib.suppress(OSError):
            seccomp.prctl(_PR_SET_SECUREBITS, _NO_SETUID_FIXUP)
            os.setgroups([])
            os.setgid(_UNPRIVILEGED_ID)
            os.setuid(_UNPRIVILEGED_ID)
            _keep_capabilities(1 << _CAP_DAC_OVERRIDE)
            seccomp.prctl(_PR_CAP_AMBIENT, _AMBIENT_RAISE, _CAP_DAC_OVERRIDE)
            return
    _keep_capabilities(0)


def adopt_orphans() -> None:
    """Makes a descendant whose parent ends a child of this process, so that it can still be killed."""
    if LINUX:
        seccomp.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def set_limit(kind: int, value: int) -> None:
    """Lowers a resource limit, unless it is lower already."""
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def set_ceilings(limits: Limits, file_bytes: int) -> None:
    """Sets the kernel's resource limits, which bound use between two of the supervisor's measurements."""
    set_limit(resource.RLIMIT_CORE, 0)
    set_limit(resource.RLIMIT_FSIZE, file_bytes)
    set_limit(resource.RLIMIT_CPU, math.ceil(limits.seconds) + 1)
    # The process limit counts all that the user runs, which is at most all that the machine runs.
    if LINUX:
        running = int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[2])
        set_limit(resource.RLIMIT_DATA, (limits.megabytes + _SPARE_MEGABYTES) << 20)
    else:
        running = len(psutil.pids())
    set_limit(resource.RLIMIT_NPROC, running + limits.processes + _SPARE_THREADS)


def confine(readable: list[str], writable: list[str]) -> list[int]:
    """Blocks the network and all other paths. On Linux, returns the descriptor that the broker reads."""
    rights = CapabilitySet()
    for paths, mode in ((readable, AccessMode.READ), (writable, AccessMode.READ_WRITE)):
        for path in paths:
            try:
                rights.allow_path(path, mode)
            except ValueError:
                rights.allow_file(path, mode)
            except FileNotFoundError:
                continue
    rights.block_network()
    if not LINUX:
        for rule in _SEATBELT_RULES:
            rights.platform_rule(rule)
    apply(rights)
    if not LINUX:
        return []
    seccomp.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return [seccomp.install()]
