"""The one event loop on which Amicus works.

Connections, rate limits and model batches are shared by every judge in the process, and asyncio
objects belong to one loop. So they all live on a loop in a thread of its own, and callers, sync or
async, hand work to it. The caller's loop is never patched or blocked.
"""

import asyncio
import atexit
import contextlib
import itertools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextvars import Context, ContextVar
from functools import cache
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_caller: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("caller", default=None)
_closers: list[Callable[[], Awaitable[object]]] = []
_starting = threading.Lock()


@cache
def _start(pid: int) -> asyncio.AbstractEventLoop:
    """Keyed by process id, because a forked child does not inherit the thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="amicus", daemon=True).start()
    return loop


def _home() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start(os.getpid())


class _Job(Generic[T]):
    """A coroutine on the home loop. `ended` resolves only when its clean-up is over."""

    def __init__(self, work: Coroutine[Any, Any, T], caller: asyncio.AbstractEventLoop | None) -> None:
        self.ended: Future[asyncio.Task[T]] = Future()
        self.ended.set_running_or_notify_cancel()
        # A fresh context, or a caller inside LangGraph would lend us its checkpointer and callbacks.
        context = Context()
        context.run(_caller.set, caller)
        _home().call_soon_threadsafe(self._begin, work, context=context)

    def _begin(self, work: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self.ended.set_result)

    def cancel(self) -> None:
        _home().call_soon_threadsafe(lambda: self._task.cancel())


def run(work: Coroutine[Any, Any, T]) -> T:
    """Do the work on the home loop and block until it ends. Ctrl-C cancels it in good order."""
    if threading.current_thread().name == "amicus":
        work.close()
        raise RuntimeError("A blocking Amicus call cannot be made from a hook; use its async twin.")
    job = _Job(work, None)
    try:
        while True:
            # Windows delivers Ctrl-C only between waits.
            with contextlib.suppress(TimeoutError):
                task = job.ended.result(timeout=0.5)
                break
    except KeyboardInterrupt:
        job.cancel()
        job.ended.result()
        raise
    return task.result()


async def arun(work: Coroutine[Any, Any, T]) -> T:
    """Do the work on the home loop, from any loop."""
    here = asyncio.get_running_loop()
    if here is _home():
        return await work
    job = _Job(work, here)
    try:
        return (await asyncio.wrap_future(job.ended)).result()
    except asyncio.CancelledError:
        job.cancel()
        await asyncio.wrap_future(job.ended)
        raise


async def relay(source: AsyncGenerator[T]) -> AsyncGenerator[T]:
    """Iterate, from any loop, over a generator that works on the home loop."""

    async def step() -> list[T]:
        async for value in source:
            return [value]
        return []

    try:
        while values := await arun(step()):
            yield values[0]
    finally:
        await arun(source.aclose())


async def on_callers_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a user's coroutine on the loop that they called from, where their own clients live."""
    loop = _caller.get()
    if loop is None or not loop.is_running():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def gather(works: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error cancels the rest."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def as_finished(works: Iterable[Coroutine[Any, Any, T]], window: int) -> AsyncGenerator[T]:
    """Keeps `window` works going. The first error, or closing the generator, cancels the rest."""
    finished: asyncio.Queue[asyncio.Task[T]] = asyncio.Queue()
    running: set[asyncio.Task[T]] = set()
    waiting = iter(works)

    def top_up() -> None:
        for work in itertools.islice(waiting, window - len(running)):
            task = asyncio.create_task(work)
            task.add_done_callback(finished.put_nowait)
            running.add(task)

    try:
        top_up()
        while running:
            task = await finished.get()
            running.remove(task)
            result = task.result()
            top_up()
            yield result
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def close_at_exit(close: Callable[[], Awaitable[object]]) -> None:
    _closers.append(close)


@atexit.register
def _close_all() -> None:
    if _closers:
        run(gather(close() for close in _closers))
