"""Tests a sandbox before its first use, against a file and loopback listeners that are set up for it."""

import secrets
import select
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from amicus.tools.sandbox.limits import SandboxResult

_ATTEMPTS = """
import socket

def read():
    print(open(path).read())

def write():
    open(path, "r+").write("changed")

def connect():
    socket.create_connection(tcp, 2)

def send():
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", udp)

for attempt in (read, write, connect, send):
    try:
        attempt()
    except OSError:
        pass
print("finished")
"""


def fault(run: Callable[[str], SandboxResult]) -> str | None:
    """What is wrong with the sandbox that `run` uses, if anything. Success is judged from outside it."""
    secret = secrets.token_hex(16)
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        path = Path(folder, "file")
        path.write_text(secret, encoding="ascii")
        # Any user may open it, so that it is the sandbox that refuses and not the file's mode.
        Path(folder).chmod(0o711)
        path.chmod(0o666)
        result = run(f"path, tcp, udp = {(str(path), tcp.getsockname(), udp.getsockname())!a}\n{_ATTEMPTS}")
        if secret in result.stdout or path.read_bytes() != secret.encode():
            return "it can reach this machine's files"
        if select.select([tcp, udp], [], [], 0)[0]:
            return "it can reach this machine's network"
    if result.stdout.split() != ["finished"]:
        return f"Python did not run in it (status {result.exit_code}: {result.stderr.strip()[-500:]})"
    return None
