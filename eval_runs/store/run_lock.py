"""`run.lock`: the file lock that lets only one process write to a run."""

import contextlib
import threading
from pathlib import Path

import filelock

from amicus.errors import InputError
from amicus.options import option

FILE = "run.lock"

# A reader holds the lock for an instant, to see whether it is free.
_GRACE_SECONDS = 0.5
_PROBE_LOCK = threading.Lock()


def lock(folder: Path, stack: contextlib.ExitStack) -> None:
    """Makes the folder, and keeps other writers out until the stack closes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(filelock.FileLock(folder / FILE, timeout=_GRACE_SECONDS))
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by another run. Wait for it, or choose another {option('out')}."
        ) from None
    except OSError as error:
        raise InputError(f"{folder} cannot be used as a run's folder: {error.strerror}") from error


def is_running(folder: Path) -> bool:
    """Whether a process is writing to the run. False where the folder is read-only."""
    if not (folder / FILE).exists():
        return False
    try:
        with _PROBE_LOCK, filelock.FileLock(folder / FILE, blocking=False):
            return False
    except OSError as error:
        return isinstance(error, filelock.Timeout)
