"""`amicus score --follow`: grades JSON Lines as they arrive, and prints each verdict as a line."""

import asyncio
import json
import sys
import threading
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import typer

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import JudgeOptions
from amicus.app.cli.run_folder import new_run_folder, resumable
from amicus.app.cli.signals import SHUTDOWN_SECONDS, until_stopped
from amicus.app.cli.terminal import err, plain, print_json, show_error
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Mapped
from amicus.eval_runs.datasets.stream_reader import lines_of
from amicus.eval_runs.judge import Judge, live_run, row_reader
from amicus.eval_runs.results.slices.fields import store_columns
from amicus.eval_runs.runners.live.follower import Follower, LineResult
from amicus.eval_runs.runners.live.run import LiveRun
from amicus.event_loop import on_callers_thread
from amicus.item_files import Origin


def follow_lines(
    source: Mapped, options: JudgeOptions, out: Path | None, limit: int | None, rate: float | None
) -> None:
    """Grades the lines of a file or of stdin until they end or a signal comes.

    Only verdicts go to stdout. A broken line is reported on stderr, and sets the exit status.
    """
    path, judge, counts = Path(str(source.source)), Judge(**options), Counter[str]()
    name, folder = "standard input" if str(path) == "-" else str(path), out or new_run_folder(path)
    if str(path) != "-" and not path.exists():
        raise InputError(f"{name} cannot be read: there is no such file.")
    reader = row_reader(judge, source.columns, Origin.of(path), folder)
    follower = Follower(reader, name, 1 if rate is None else rate, limit)

    @asynccontextmanager
    async def open_run() -> AsyncIterator[LiveRun]:
        async with live_run(judge, folder) as live:
            store_columns(folder, source.columns)
            err.print(plain(f"Verdicts are stored in {folder}.", "dim"))
            yield live

    async def work(stop: asyncio.Future[None]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                stop.add_done_callback(lambda _: _start_shutdown_timer(deadline))
                async with aclosing(follower.answers(open_run(), _read_lines(path, name, stop))) as answers:
                    async for answer in answers:
                        # Printing on the event loop would stall the requests in flight when the pipe is full.
                        await on_callers_thread(partial(_show, answer, counts))

    with resumable(folder):
        try:
            if until_stopped(work):
                raise KeyboardInterrupt
        finally:
            counts["skipped by sampling"] = follower.skipped
            kinds = ("scored", "unscored", "skipped by sampling", "broken")
            err.print(", ".join(f"{counts[kind]:,} {kind}" for kind in kinds) + ".")
    if counts["broken"] or counts["unscored"]:
        raise typer.Exit(ExitStatus.BAD_INPUT if counts["broken"] else ExitStatus.INCOMPLETE)


def _start_shutdown_timer(deadline: asyncio.Timeout) -> None:
    with suppress(RuntimeError):  # The work has ended already.
        deadline.reschedule(asyncio.get_running_loop().time() + SHUTDOWN_SECONDS)


def _show(answer: LineResult, counts: Counter[str]) -> None:
    if isinstance(result := answer.result, InputError):
        counts["broken"] += 1
        return show_error(result)
    counts[result.status] += 1
    print_json(json.dumps(result.model_dump(mode="json") | {"line": answer.line}))


async def _read_lines(path: Path, name: str, stop: asyncio.Future[None]) -> AsyncIterator[bytes | None]:
    """Yields lines until the input ends or `stop` resolves.

    A blocking read cannot be cancelled, so it runs on a daemon thread.
    """
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[bytes | InputError | None](1)

    def put(line: bytes | InputError | None) -> None:
        with suppress(CancelledError):
            asyncio.run_coroutine_threadsafe(queue.put(line), loop).result()

    def read() -> None:
        try:
            # Stdin is opened again, because Python aborts at exit if a thread holds the lock of `sys.stdin`.
            with (
                open(sys.stdin.fileno(), "rb", closefd=False) if str(path) == "-" else path.open("rb") as file
            ):
                for line in lines_of(file):
                    put(line)
            put(b"")
        except OSError as error:
            put(InputError(f"{name} cannot be read: {error.strerror or error}"))

    threading.Thread(target=read, daemon=True).start()
    while not stop.done():
        next_line = asyncio.create_task(queue.get())
        either: list[asyncio.Future[Any]] = [next_line, stop]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            next_line.cancel()
        if not next_line.done() or (line := next_line.result()) == b"":
            return
        if isinstance(line, InputError):
            raise line
        yield line
