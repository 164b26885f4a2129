"""Starts a program in a fresh interpreter.

The text of this file is also what a user's sandbox command gets on its stdin, followed by a call of `launch`.
So it uses only the standard library, and runs on older versions of Python too.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple


class ScratchFile(NamedTuple):
    """An entry of a scratch folder.

    `source` is the content for `bytes`, the path for `copy` and `read_only`, and the target for `link`.
    The built-in sandbox reads a `read_only` file where it is, through a link.
    """

    kind: Literal["bytes", "copy", "read_only", "link", "folder"]
    source: Any = None
    mode: int = 0o644


def fill(folder: Path, files: dict[str, Any]) -> int:
    """Creates each `ScratchFile` in a folder. Returns the size of the largest that can be written to."""
    largest = 0
    # Links come last, so that nothing is written through one.
    for name in sorted(files, key=lambda name: files[name][0] in ("link", "read_only")):
        (kind, source, mode), path = files[name], folder / name
        (path if kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if kind in ("link", "read_only"):
            path.symlink_to(source)
        elif kind == "bytes":
            path.write_bytes(source)
            path.chmod(mode)
            largest = max(largest, len(source))
        elif kind == "copy":
            shutil.copyfile(source, path)
            path.chmod((status := source.stat()).st_mode & 0o777 | 0o600)
            largest = max(largest, status.st_size)
    return largest


def python_arguments(python: str, descriptor: int) -> list[str]:
    """The command line that runs the program in `descriptor` as `__main__`, and closes the descriptor."""
    source = f"(lambda file: (file.read(), file.close())[0])(open({descriptor}, 'rb'))"
    return [python, "-c", f"exec(compile({source}, '<program>', 'exec'))"]


def environment(home: str) -> dict[str, str]:
    """The variables that make a run repeatable, and keep it in its own folder."""
    return {
        "HOME": home,
        "TMPDIR": home,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        # Numerical libraries would start a thread, with its buffers, for each core.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def launch(mark: str, program: bytes, files: dict[str, Any], stdin: bytes, limits: dict[str, Any]) -> None:
    """Runs the program under the limits that one process can be given, and prints the result after `mark`."""
    import resource

    try:
        home = tempfile.mkdtemp()
    except OSError:
        # A command with nowhere to write can still run a program that needs no files.
        home = "."
    work = tempfile.mkdtemp(dir=home) if home != "." else home
    largest = fill(Path(work), files)

    def set_limits() -> None:
        for kind, value in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_CPU, int(limits["seconds"]) + 2),
            (resource.RLIMIT_DATA, limits["megabytes"] << 20),
            (resource.RLIMIT_FSIZE, (limits["disk_megabytes"] << 20) + largest),
        ):
            with contextlib.suppress(ValueError):
                resource.setrlimit(kind, (value, value))

    source, sink = os.pipe()
    process = subprocess.Popen(
        python_arguments(sys.executable, source),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=work,
        env={**os.environ, **environment(home)},
        pass_fds=[source],
        start_new_session=True,
        preexec_fn=set_limits,
    )
    result: dict[str, Any] = {"limit": None}
    output = {"stdout": bytearray(), "stderr": bytearray()}

    def stop(limit: str | None) -> None:
        result["limit"] = result["limit"] or limit
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)

    def write(stream: IO[bytes], data: bytes) -> None:
        with contextlib.suppress(OSError), stream:
            stream.write(data)

    def read(name: str) -> None:
        for data in iter(getattr(process, name).read1, b""):
            output[name] += data
            if len(output[name]) > limits["output_bytes"]:
                return stop("output")

    readers = [threading.Thread(target=read, args=[name]) for name in output]
    pipes = ((os.fdopen(sink, "wb"), program), (process.stdin, stdin))
    for thread in readers + [threading.Thread(target=write, args=pipe) for pipe in pipes]:
        thread.start()
    try:
        process.wait(limits["wall_seconds"])
    except subprocess.TimeoutExpired:
        stop("time")
    result["exit_code"] = process.wait()
    stop("time" if sum(os.times()[2:4]) > limits["seconds"] else None)
    for thread in readers:
        # A process that left the group may hold the pipe open.
        thread.join(1)
    result.update(
        {name: kept[: limits["output_bytes"]].decode(errors="replace") for name, kept in output.items()}
    )
    if home != ".":
        shutil.rmtree(home, ignore_errors=True)
    print("\n" + mark + json.dumps(result), flush=True)
    os._exit(0)
