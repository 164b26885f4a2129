"""Runs a Python program in a sandbox that has been tested. Graded code runs in no other way."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path, PurePath
from types import MappingProxyType

from amicus.tools.isolation import in_thread
from amicus.tools.sandbox import self_test
from amicus.tools.sandbox.cancellation import Cancellation
from amicus.tools.sandbox.command import Command
from amicus.tools.sandbox.launcher import ScratchFile
from amicus.tools.sandbox.limits import Limits, SandboxError, SandboxResult
from amicus.tools.sandbox.native import Native

Content = str | bytes | Path | ScratchFile

_MAX_COPIED_BYTES = 32 << 20
_DEFAULT_LIMITS = Limits()
_NO_FILES: Mapping[str, bytes] = MappingProxyType({})
_proven: set[Command | Native] = set()
_proof_locks: dict[tuple[int, Command | Native], threading.Lock] = {}


class Sandbox:
    """The operating system's sandbox around `python`, or else the one that `command` starts.

    They default to `AMICUS_PYTHON` and `AMICUS_SANDBOX`. Each names a program to start, so neither may come
    from a rubric or from data. A command brings its own Python.
    """

    def __init__(self, command: str | None = None, python: str | os.PathLike[str] | None = None) -> None:
        self.command = (os.environ.get("AMICUS_SANDBOX", "") if command is None else command).strip()
        self.python = os.fspath(os.environ.get("AMICUS_PYTHON", "") if python is None else python).strip()

    async def run(
        self,
        program: str,
        limits: Limits = _DEFAULT_LIMITS,
        *,
        files: Mapping[str, Content] = _NO_FILES,
        stdin: str | bytes = b"",
    ) -> SandboxResult:
        """Runs `program` as `__main__` in a new scratch folder. Cancelling the call ends the program.

        `files` fills the folder first: each relative name has text, bytes, the `Path` of a file to copy, or
        a `ScratchFile`. To run another command, let the program call `os.execvp`. Raises `SandboxError` if
        the sandbox is missing, fails its test or breaks. Whatever the program does is in the result.
        """
        backend = Command(self.command) if self.command else Native(self.python)
        cancel = Cancellation()

        def work() -> SandboxResult:
            given = {_inside(name): _scratch_file(content) for name, content in files.items()}
            _require_self_test(backend, cancel)
            return backend.run(_encoded(program), limits, given, _encoded(stdin), cancel)

        try:
            return await in_thread(work)
        finally:
            cancel.request()


def read_only_if_large(path: Path) -> ScratchFile:
    """A file for the scratch folder: a copy, unless copying it for each call would take too long."""
    return ScratchFile("read_only" if path.stat().st_size > _MAX_COPIED_BYTES else "copy", path)


def _scratch_file(content: Content) -> ScratchFile:
    if isinstance(content, Path):
        return ScratchFile("copy", content.absolute())
    return content if isinstance(content, ScratchFile) else ScratchFile("bytes", _encoded(content))


def _require_self_test(backend: Command | Native, cancel: Cancellation) -> None:
    """Runs the self-test once. A failed test is run again next time, as Docker may have started since."""
    # A forked child gets locks of its own.
    with _proof_locks.setdefault((os.getpid(), backend), threading.Lock()):
        if backend in _proven:
            return
        if fault := self_test.fault(
            lambda text: backend.run(text.encode(), _DEFAULT_LIMITS, {}, b"", cancel)
        ):
            raise SandboxError(f"The sandbox failed its test, so no code was run: {fault}. {backend.advice}")
        _proven.add(backend)


def _encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="backslashreplace")


def _inside(name: str) -> str:
    path = PurePath(name)
    if path.anchor or not path.parts or ".." in path.parts or "\0" in name:
        raise ValueError(
            f"The file name {name!r} is not in the scratch folder. Use a relative name without '..'."
        )
    return path.as_posix()
