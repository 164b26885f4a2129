"""The client of the built-in sandbox. It sends each call to a supervisor process and waits for the result."""

import atexit
import contextlib
import importlib.util
import json
import os
import pickle
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amicus.tools.sandbox import interpreter
from amicus.tools.sandbox.cancellation import Cancellation
from amicus.tools.sandbox.launcher import ScratchFile
from amicus.tools.sandbox.limits import Limits, SandboxError, SandboxResult

_ADVICE = (
    "The built-in sandbox needs macOS, or Linux 5.13 or later with Landlock and seccomp. Elsewhere, set "
    "AMICUS_SANDBOX to a command that confines Python, such as "
    "`docker run --rm -i --network none python:3.13-slim python -`."
)
# Both packages are entered without running their parents' or their own __init__, which import pydantic.
# A supervisor forks for each call, and a small process forks faster.
_SERVER = """
import json, sys, types
path, packages = json.loads(sys.argv[1])
sys.path += path
for name, folders in packages.items():
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = folders
from sandbox.supervisor import serve
serve()
"""


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    """Both ends block, whatever default timeout the user's program has set."""
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(None)
    return pair


class _Server:
    """The process that forks supervisors. It starts on first use, and ends when this process does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._idle: list[socket.socket] = []

    def ask(self, request: dict[str, Any], cancel: Cancellation) -> dict[str, Any]:
        """Has a supervisor run one call. It is kept for the next, unless something went wrong."""
        with contextlib.ExitStack() as cleanup:
            connection = cleanup.enter_context(self._connect())
            with (
                cancel.calling(lambda: connection.shutdown(socket.SHUT_WR)),
                connection.makefile("rb") as stream,
            ):
                connection.sendall(pickle.dumps(request))
                reply: dict[str, Any] = json.loads(
                    stream.readline() or '{"error": "its supervisor ended early"}'
                )
            if "error" not in reply and not cancel.requested:
                cleanup.pop_all()
                self._idle.append(connection)
            return reply

    def _connect(self) -> socket.socket:
        """A connection to a supervisor that has no call."""
        with self._lock:
            while self._idle:
                connection = self._idle.pop()
                try:
                    connection.recv(1, socket.MSG_DONTWAIT)
                except BlockingIOError:
                    return connection
                # Someone ended its supervisor.
                connection.close()
            if not self._running or self._running[0].poll() is not None:
                self._running = self._start()
            ours, theirs = _socket_pair()
            with theirs:
                socket.send_fds(self._running[1], [b"\0"], [theirs.fileno()])
            return ours

    def forget(self) -> None:
        """Closes the connections to the server. A forked child calls this, and then starts its own server."""
        if self._running:
            self._running[1].close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._running[0].wait(1)
        while self._idle:
            self._idle.pop().close()
        self._lock, self._running = threading.Lock(), None

    @staticmethod
    def _start() -> tuple["subprocess.Popen[bytes]", socket.socket]:
        if not (nono := importlib.util.find_spec("nono_py")):
            raise OSError("the package nono-py is not installed")
        packages = {"sandbox": [str(Path(__file__).parent)], "nono_py": nono.submodule_search_locations}
        ours, theirs = _socket_pair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _SERVER, json.dumps([sys.path, packages], default=str)],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=interpreter.library_path(),
                start_new_session=True,
            )
        said = b""
        assert process.stdout
        with process.stdout:
            for said in process.stdout:
                if said == b"ready\n":
                    return process, ours
        ours.close()
        raise OSError(
            said.decode(errors="replace").strip() or f"its process ended with status {process.wait()}"
        )


_server = _Server()
atexit.register(_server.forget)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_server.forget)


@dataclass(frozen=True)
class Native:
    """Runs programs in `python`, or in this process's own, under Landlock and seccomp or under Seatbelt."""

    python: str

    advice = _ADVICE

    def run(
        self,
        program: bytes,
        limits: Limits,
        files: Mapping[str, ScratchFile],
        stdin: bytes,
        cancel: Cancellation,
    ) -> SandboxResult:
        """Blocks until the program's processes have ended and its folder is deleted."""
        if sys.platform not in ("linux", "darwin"):
            raise SandboxError(f"This system has no built-in sandbox, so no code was run. {_ADVICE}")
        try:
            python = interpreter.find(self.python, Path.cwd())
            in_place = [str(file.source) for file in files.values() if file.kind == "read_only"]
            request = {
                "folder": str(Path(tempfile.gettempdir()).resolve() / f"amicus-{secrets.token_hex(8)}"),
                "python": python.executable,
                "readable": [*python.readable, *in_place],
                "environment": python.environment,
                "program": program,
                "files": {name: tuple(file) for name, file in files.items()},
                "stdin": stdin,
                "limits": asdict(limits),
            }
            reply = _server.ask(request, cancel)
        except (OSError, ValueError) as error:
            reply = {"error": str(error)}
        if "error" in reply:
            raise SandboxError(f"The sandbox could not run the code: {reply['error']}. {_ADVICE}")
        return SandboxResult(**reply)
