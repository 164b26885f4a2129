"""Runs functions in worker processes, which are killed at a limit of time or memory.

Neither engine can be interrupted inside one SQL function, and neither limits the memory that one takes.
"""

import asyncio
import contextlib
import os
import pickle
import queue
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from functools import partial
from threading import Event, Semaphore, Thread
from typing import TypeVar

import psutil

from amicus.process_state import per_process
from amicus.tools.files.sql.schema import SqlError
from amicus.tools.isolation import DaemonExecutor
from amicus.tools.timeout import timeout_paused

T = TypeVar("T")

_POLL_SECONDS = 0.02
_START_SECONDS = 60
_MAX_WORKERS = 4
_MAX_IDLE_BYTES = 400 << 20
_MAX_ERROR_CHARACTERS = 600


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._usage = psutil.Process(self._process.pid)

    @property
    def is_reusable(self) -> bool:
        """Whether it is alive, and has given back the memory of its last job."""
        return self._process.poll() is None and self._memory() < _MAX_IDLE_BYTES

    def _memory(self) -> int:
        try:
            return int(self._usage.memory_info().rss)
        except psutil.Error:
            return 0

    def _exchange(self, job: Callable[[], T]) -> T | SqlError:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            reply: T | SqlError = pickle.load(self._process.stdout)
            return reply
        except (OSError, EOFError, pickle.UnpicklingError):
            raise SqlError("the database engine crashed") from None

    def run(self, job: Callable[[], T], seconds: float, megabytes: int, stop: Event) -> T | SqlError:
        """Returns the job's result or its `SqlError`. At a limit, kills the process and raises one."""
        most = self._memory() + (megabytes << 20)
        reply, deadline = DaemonExecutor().submit(self._exchange, job), time.monotonic() + seconds
        try:
            while not wait([reply], _POLL_SECONDS).done:
                if stop.is_set() or time.monotonic() > deadline:
                    raise SqlError(f"it did not end within {seconds:g} s")
                if self._memory() > most:
                    raise SqlError(f"it needs more than {megabytes:,} MB of memory")
            return reply.result()
        except SqlError:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class _Pool:
    def __init__(self) -> None:
        self._slots = Semaphore(_MAX_WORKERS)
        self._idle: list[_Worker] = []

    @contextlib.contextmanager
    def worker(self) -> Iterator[_Worker]:
        with self._slots:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = _Worker()
                # The time that Python takes to start is not the first job's.
                worker.run(os.getpid, _START_SECONDS, sys.maxsize, Event())
            try:
                yield worker
            finally:
                if worker.is_reusable:
                    self._idle.append(worker)
                else:
                    worker.kill()


_pool = per_process(_Pool)


def run_job(job: Callable[[], T], seconds: float, megabytes: int, stop: Event | None = None) -> T:
    """Runs a picklable function in a worker, until it ends or `stop` is set. Any failure is a `SqlError`."""
    with _pool().worker() as worker:
        result = worker.run(job, seconds, megabytes, stop or Event())
    if isinstance(result, SqlError):
        raise result
    return result


async def in_worker(job: Callable[[], T], seconds: float, megabytes: int, is_query: bool = True) -> T:
    """Awaits `run_job`. The calling tool's timeout applies to a query, and not to the wait for a worker."""
    stop = Event()
    try:
        with timeout_paused() as limit:
            limited = partial(run_job, job, min(seconds, limit) if is_query else seconds, megabytes, stop)
            result: T = await asyncio.wrap_future(DaemonExecutor().submit(limited))
            return result
    finally:
        stop.set()


def _serve() -> None:
    jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
    # Nothing that an engine prints may mix with the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def receive() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            # The parent is gone, so a query that is still running has to end too.
            os._exit(0)

    Thread(target=receive, daemon=True).start()
    while True:
        try:
            reply = jobs.get()()
        except Exception as error:
            reply = SqlError(str(error)[:_MAX_ERROR_CHARACTERS].strip() or type(error).__name__)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
