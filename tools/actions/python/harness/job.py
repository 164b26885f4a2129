"""Reads a job inside the sandbox, loads the graded code, and sends reports back to Amicus."""

# Importing pathlib would slow every item.
# ruff: noqa: PTH100
from __future__ import annotations

import builtins
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, NoReturn


class Job:
    """Reads the job from stdin. Only a line that begins with its secret mark counts as a report."""

    def __init__(self) -> None:
        self._fields = marshal.loads(sys.stdin.buffer.read())
        self._channel = os.fdopen(os.dup(1), "w")
        self.builtins = dict(vars(builtins))
        self.say(status="started")

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def say(self, **fields: Any) -> None:
        """Sends a report and goes on."""
        self._channel.write(f"\n{self['mark']}{fields!a}\n")
        self._channel.flush()

    def report(self, **fields: Any) -> NoReturn:
        """Sends the last report, and ends the process without running exit handlers."""
        self.say(**fields)
        os._exit(0)


def close_streams() -> None:
    """Points stdin, stdout and stderr at the null device."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)


def load_solution(pieces: Iterable[str], name: str = "solution") -> Any:
    """Runs the output's code as a new module."""
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = os.path.abspath("solution.py")
    for piece in pieces:
        exec(compile(piece, "solution.py", "exec", dont_inherit=True), vars(module))
    return module


def describe(error: BaseException) -> tuple[str, str]:
    """An exception's type and message, and the name of the missing module if that caused it."""
    try:
        words = ": ".join(filter(None, (type(error).__name__, str(error)[:300])))
    except Exception:
        words = type(error).__name__
    name = error.name if isinstance(error, ModuleNotFoundError) else None
    if not (isinstance(name, str) and name.isidentifier()):
        return words, ""
    from importlib.util import find_spec

    return words, "" if name in sys.modules or find_spec(name) else name
