"""Runs the `amicus` command as a user would, and measures the process from outside."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from endpoint import mark

AMICUS = Path(sys.executable).with_name("amicus")
CRITERION = "quality: The summary is faithful to its source."
ITEMS = "items.jsonl"
_SENTENCE = "The council met on Monday and agreed to mend the old bridge before winter. "


@dataclass(frozen=True)
class Cost:
    """Seconds of wall and CPU time, and peak resident memory."""

    wall: float
    cpu: float
    megabytes: float


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    made.add_argument("--deadline", type=float, default=3600, help="seconds after which a process is ended")
    return made


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


@contextmanager
def workspace(items: int) -> Iterator[Path]:
    """A fresh folder, and so a fresh cache, with a file of distinct items of uneven length."""
    rng = random.Random(0)
    with tempfile.TemporaryDirectory(prefix="amicus-benchmark-") as name:
        with Path(name, ITEMS).open("w", encoding="utf-8") as file:
            for number in range(items):
                source, summary = _SENTENCE * rng.randint(4, 20), f"{mark(number)} {_SENTENCE}"
                print(json.dumps({"id": str(number), "input": source, "output": summary}), file=file)
        yield Path(name)


def environment(folder: Path) -> dict[str, str]:
    """Returns a clean environment, without the caller's keys, proxies or settings."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "LD_LIBRARY_PATH") if name in os.environ}
    return kept | {"HOME": str(folder), "AMICUS_CACHE_DIR": str(folder / "cache"), "OMP_NUM_THREADS": "1"}


def score_command(url: str, *flags: object) -> list[str]:
    judge = ["--judge", "scripted", "--base-url", url, "--mode", "plain", "--criterion", CRITERION]
    return [str(AMICUS), "score", ITEMS, *judge, "--out", "run", *map(str, flags)]


def start(
    command: Sequence[str], folder: Path, variables: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    with (folder / "log").open("wb") as log:
        env = environment(folder) | dict(variables or {})
        return subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


def failure(what: str, folder: Path) -> SystemExit:
    return SystemExit(f"{what} Its last output:\n{(folder / 'log').read_text(encoding='utf-8')[-2000:]}")


def measure(
    command: Sequence[str],
    folder: Path,
    deadline: float,
    *,
    statuses: Sequence[int] = (0,),
    variables: Mapping[str, str] | None = None,
) -> Cost:
    began = time.monotonic()
    process = start(command, folder, variables)
    timer = threading.Timer(deadline, process.kill)
    timer.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    finally:
        timer.cancel()
        process.kill()
    wall = time.monotonic() - began
    if process.returncode not in statuses:
        raise failure(f"{command[0]} ended with status {process.returncode} after {wall:.0f} s.", folder)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def exported(folder: Path, deadline: float) -> Iterator[dict[str, Any]]:
    """Yields the run's verdicts. They are streamed, since a child's peak memory includes its parent's."""
    with tempfile.TemporaryFile() as lines:
        command = [AMICUS, "export", "run"]
        subprocess.run(
            command, cwd=folder, env=environment(folder), stdout=lines, timeout=deadline, check=True
        )
        lines.seek(0)
        yield from map(json.loads, lines)
