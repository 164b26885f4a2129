"""Runs a tool's code so that it cannot block or stop the event loop, or delay the process's exit."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

from amicus.event_loop import on_callers_loop
from amicus.tools.timeout import timeout_paused

T = TypeVar("T")


def _failure(error: BaseException) -> RuntimeError:
    return RuntimeError(f"it raised {error!r}")


class DaemonExecutor(ThreadPoolExecutor):
    """Runs each call in a daemon thread, so that a call that hangs does not delay the exit."""

    def __init__(self) -> None:
        super().__init__(max_workers=1)  # It has no pool, but the default would count the CPUs each time.

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*args, **kwargs))
            except BaseException as error:
                # An asyncio future refuses StopIteration, and would never resolve.
                passes = isinstance(error, Exception) and not isinstance(error, StopIteration)
                future.set_exception(error if passes else _failure(error))

        threading.Thread(target=run, name="amicus-tool", daemon=True).start()
        return future


@cache
def _turns(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(min(32, (os.cpu_count() or 1) + 4))


async def in_thread(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Runs a function in a thread. The tool's timeout is paused while it waits for a free one."""
    loop = asyncio.get_running_loop()
    with timeout_paused():
        await _turns(loop).acquire()
    try:
        return await loop.run_in_executor(DaemonExecutor(), partial(work, *args, **kwargs))
    finally:
        _turns(loop).release()


async def catch_exits(work: Coroutine[Any, Any, T]) -> T:
    """Turns SystemExit and its like, which would stop the task's loop, into ordinary errors."""
    try:
        return await work
    except (Exception, asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise
        raise _failure(error) from error


@cache
def _spare_loop(pid: int) -> asyncio.AbstractEventLoop:
    """The event loop that async tools share when the caller has none. Each process has its own."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(DaemonExecutor())

    def serve() -> None:
        while True:
            # A task that a tool starts is not contained.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name="amicus-tools", daemon=True).start()
    return loop


def _replace_if_blocked(loop: asyncio.AbstractEventLoop, answer: Future[None]) -> None:
    if not answer.done() and loop is _spare_loop(os.getpid()):
        _spare_loop.cache_clear()


async def run_user_coroutine(work: Coroutine[Any, Any, T]) -> T:
    """Awaits a user's coroutine on the loop that they called from, or else on a spare one."""
    home = asyncio.get_running_loop()

    async def away() -> T:
        if asyncio.get_running_loop() is not home:
            return await catch_exits(work)
        spare = _spare_loop(os.getpid())
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(catch_exits(work), spare))
        except asyncio.CancelledError:
            # A tool that blocks the loop for good must not fail the calls of all later items.
            answer = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), spare)
            home.call_later(0.5, _replace_if_blocked, spare, answer)
            raise

    return await on_callers_loop(away())
