"""A small process that forks supervisors. Each starts one program at a time, and watches it.

A supervisor is outside the sandbox and outside Amicus. When its connection closes, because the call was
cancelled or Amicus was killed, it ends the program's processes and deletes the scratch folder.

This module and those that it imports use relative imports, so that they load without the rest of Amicus.
"""

import contextlib
import gc
import json
import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

from . import broker, confinement, seccomp
from .launcher import environment, fill, python_arguments
from .limits import Limit, Limits
from .usage import Usage, folder_size

_MEASURE_EVERY = 0.1


def serve() -> None:
    """Takes a connection for each supervisor from the socket on stdin, until Amicus closes it."""
    confinement.drop_privileges()
    if confinement.LINUX:
        seccomp.program()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    gc.freeze()
    os.write(1, b"ready\n")
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            connection.set_inheritable(False)
            if os.fork() == 0:
                try:
                    requests.close()
                    os.close(0)
                    os.open(os.devnull, os.O_RDONLY)
                    _supervise(connection)
                finally:
                    os._exit(0)


def _supervise(connection: socket.socket) -> None:
    """Answers calls until the connection closes."""
    confinement.adopt_orphans()
    child_ended, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with connection.makefile("rb") as stream:
        while stream.peek():
            reply = _answer(pickle.load(stream), child_ended, connection.fileno())
            connection.sendall(json.dumps(reply).encode() + b"\n")


def _answer(request: dict[str, Any], child_ended: int, connection: int) -> dict[str, Any]:
    folder = Path(request["folder"])
    try:
        folder.mkdir(mode=0o700)
        try:
            with contextlib.ExitStack() as cleanup:
                return _run(request, folder, child_ended, connection, cleanup)
        finally:
            _delete(folder)
    except Exception as error:
        return {"error": str(error) or repr(error)}


def _delete(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # The program left folders that are read-only or very deep. Neither command follows links.
        subprocess.run(["chmod", "-R", "u+rwx", folder], check=False)
        subprocess.run(["rm", "-rf", folder], check=False)


def _fill(folder: Path, request: dict[str, Any]) -> int:
    """Creates the call's folders and files. Returns the size of the largest file that was given."""
    for name in ("scratch", "scratch/work", "scratch/home", "shm"):
        (folder / name).mkdir()
    (folder / "stdin").write_bytes(request["stdin"])
    return fill(folder / "scratch/work", request["files"])


def _run(
    request: dict[str, Any], folder: Path, child_ended: int, connection: int, cleanup: contextlib.ExitStack
) -> dict[str, Any]:
    limits = Limits(**request["limits"])
    room = limits.disk_megabytes << 20
    largest = _fill(folder, request)
    disk_bytes = folder_size(folder) + room
    (folder / "program").write_bytes(request["program"])
    program = os.open(folder / "program", os.O_RDONLY)
    (folder / "program").unlink()

    (stdout, child_stdout), (stderr, child_stderr) = os.pipe(), os.pipe()
    for descriptor in (program, stdout, stderr, child_stdout, child_stderr):
        cleanup.callback(os.close, descriptor)
    report, child_report = map(cleanup.enter_context, socket.socketpair())
    if (pid := os.fork()) == 0:
        _start(request, folder, limits, largest + room, program, (child_stdout, child_stderr), child_report)
    usage = Usage(pid, folder, disk_bytes, limits)
    output = {stdout: bytearray(), stderr: bytearray()}
    try:
        child_report.close()
        failure, listeners, _, _ = socket.recv_fds(report, 4096, 1)
        if failure := failure.lstrip(b"\0") or report.recv(4096):
            raise OSError(failure.decode(errors="replace"))
        for listener in listeners:
            arguments = (listener, folder / "scratch", folder / "shm")
            thread = threading.Thread(target=broker.serve, args=arguments)
            cleanup.callback(os.close, listener)
            thread.start()
            cleanup.callback(thread.join)
        limit = _watch(usage, output, child_ended, connection)
    finally:
        usage.end_all()
    for pipe, kept in output.items():
        os.set_blocking(pipe, False)
        with contextlib.suppress(BlockingIOError):
            while len(kept) <= limits.output_bytes:
                kept += os.read(pipe, 1 << 16)
    if any(len(kept) > limits.output_bytes for kept in output.values()):
        limit = limit or "output"
    out, err = (kept[: limits.output_bytes].decode(errors="replace") for kept in output.values())
    limit = limit or usage.exceeded(ended=True)
    return {"stdout": out, "stderr": err, "exit_code": usage.exit_code, "limit": limit}


def _start(
    request: dict[str, Any],
    folder: Path,
    limits: Limits,
    file_bytes: int,
    program: int,
    output: tuple[int, int],
    report: socket.socket,
) -> NoReturn:
    """Confines this process and executes the program in it. Any failure is reported, and no program runs."""
    try:
        os.setsid()
        for target, source in enumerate((os.open(f"{folder}/stdin", os.O_RDONLY), *output)):
            os.dup2(source, target)
        os.set_inheritable(program, True)
        os.chdir(f"{folder}/scratch/work")
        confinement.set_ceilings(limits, file_bytes)
        readable, writable = [*request["readable"], f"{folder}/stdin"], [f"{folder}/scratch", os.devnull]
        if listeners := confinement.confine(readable, writable):
            socket.send_fds(report, [b"\0"], listeners)
        variables = environment(f"{folder}/scratch/home") | request["environment"]
        os.execve(request["python"], python_arguments(request["python"], program), variables)
    except BaseException as error:
        report.sendall(f"{type(error).__name__}: {error}".encode(errors="replace"))
    finally:
        os._exit(1)


def _watch(usage: Usage, output: dict[int, bytearray], child_ended: int, connection: int) -> Limit | None:
    """Collects output until the program ends, goes over a limit, or is no longer wanted."""
    deadline = time.monotonic() + usage.limits.wall_seconds
    due = time.monotonic() + _MEASURE_EVERY
    while usage.exit_code is None:
        # The supervisor keeps the pipes' writing ends open, so they are ready only when they hold data.
        for ready in select.select(
            [connection, child_ended, *output], [], [], max(0, due - time.monotonic())
        )[0]:
            if ready == connection:
                raise ConnectionError("the call was cancelled")
            data = os.read(ready, 1 << 16)
            if ready == child_ended:
                usage.reap()
                continue
            output[ready] += data
            if len(output[ready]) > usage.limits.output_bytes:
                return "output"
        if usage.exit_code is None and time.monotonic() >= due:
            before = time.thread_time()
            if limit := usage.exceeded() or ("time" if due > deadline else None):
                return limit
            # Many files or processes take long to measure, so they are measured less often.
            due = time.monotonic() + max(_MEASURE_EVERY, 5 * (time.thread_time() - before))
    return None
