"""A sandbox that the user's own command starts, such as Docker. A Python program arrives on its stdin."""

import contextlib
import inspect
import json
import os
import secrets
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from amicus.tools.sandbox import launcher
from amicus.tools.sandbox.cancellation import Cancellation
from amicus.tools.sandbox.launcher import ScratchFile
from amicus.tools.sandbox.limits import Limits, SandboxError, SandboxResult

# What a container's client needs to find its daemon. Keys are never passed on.
_ENVIRONMENT = ("PATH", "HOME", "DOCKER_HOST", "DOCKER_CONTEXT", "XDG_RUNTIME_DIR", "SYSTEMROOT")
_START_SECONDS = 30
_MAX_SENT_MEGABYTES = 256


def split(command: str, windows: bool = os.name == "nt") -> list[str]:
    """The words of a command. On Windows a backslash is part of a path, and escapes nothing."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape = ""
    return list(words)


@dataclass(frozen=True)
class Command:
    """Runs programs through the user's command."""

    command: str

    advice = (
        "AMICUS_SANDBOX or `sandbox=` must name a command that runs the Python program on its stdin without "
        "this machine's files and network, such as "
        "`docker run --rm -i --network none python:3.13-slim python -`."
    )

    def run(
        self,
        program: bytes,
        limits: Limits,
        files: Mapping[str, ScratchFile],
        stdin: bytes,
        cancel: Cancellation,
    ) -> SandboxResult:
        """Blocks until the program ends."""
        mark = secrets.token_hex(16)
        bounds = asdict(limits) | {"wall_seconds": limits.wall_seconds}
        try:
            given = _contents(files)
            text = f"{inspect.getsource(launcher)}\nlaunch{(mark, program, given, stdin, bounds)!a}\n"
            said, status = self._start(text.encode(), limits, cancel)
        except (OSError, ValueError) as error:
            raise SandboxError(f"The sandbox command could not be started: {error}. {self.advice}") from error
        _, found, report = said.rpartition(f"\n{mark}")
        with contextlib.suppress(ValueError):
            if found:
                return SandboxResult(**json.loads(report.partition("\n")[0]))
        cause = f"status {status}: {said.strip()[-500:] or 'it printed nothing'}"
        raise SandboxError(f"The sandbox command did not run Python to its end ({cause}). {self.advice}")

    def _start(self, text: bytes, limits: Limits, cancel: Cancellation) -> tuple[str, int]:
        # JSON takes up to six characters for a byte of each of the two streams.
        most = 12 * limits.output_bytes + (1 << 16)
        with tempfile.TemporaryFile() as stdin:
            stdin.write(text)
            stdin.seek(0)
            process = subprocess.Popen(
                split(self.command),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
                start_new_session=True,
            )
        timer = threading.Timer(limits.wall_seconds + _START_SECONDS, _kill, [process])
        timer.daemon = True
        with process, cancel.calling(lambda: _kill(process)):
            timer.start()
            try:
                said = process.stdout.read(most) if process.stdout else b""
                if len(said) == most:
                    _kill(process)
                return said.decode(errors="replace"), process.wait()
            finally:
                timer.cancel()


def _contents(files: Mapping[str, ScratchFile]) -> dict[str, tuple[Any, ...]]:
    """The files as plain data, since the command cannot open this machine's."""
    paths = {name: file.source for name, file in files.items() if file.kind in ("copy", "read_only")}
    if sum(path.stat().st_size for path in paths.values()) > _MAX_SENT_MEGABYTES << 20:
        raise SandboxError(
            f"A sandbox command can be sent at most {_MAX_SENT_MEGABYTES} MB of files. "
            "Attach fewer, or use the built-in sandbox."
        )
    read = {
        name: ("bytes", path.read_bytes(), path.stat().st_mode & 0o777 | 0o600)
        for name, path in paths.items()
    }
    return {name: tuple(file) for name, file in files.items()} | read


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
