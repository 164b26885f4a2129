"""The background event loop on which Amicus runs, and helpers for concurrent tasks.

Every judge in a process shares connections, rate limiters and model batches, and asyncio objects belong to
one loop. So they all live on one loop in a background thread, and both sync and async callers submit work to
it. The caller's own loop is never patched or blocked.
"""

import asyncio
import atexit
import contextlib
import itertools
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextvars import Context, ContextVar
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from amicus.process_state import per_process

T = TypeVar("T")

_CallbackQueue = SimpleQueue[Callable[[], None] | None]

# Where the work came from: an async caller's loop, or the queue that a blocked caller is waiting on.
_caller: ContextVar[asyncio.AbstractEventLoop | _CallbackQueue | None] = ContextVar("caller", default=None)
_closers: Callable[[], list[Callable[[], Awaitable[object]]]] = per_process(list)
_start_lock = threading.Lock()
if hasattr(os, "fork"):
    os.register_at_fork(
        before=_start_lock.acquire, after_in_parent=_start_lock.release, after_in_child=_start_lock.release
    )


@per_process
def _start() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="amicus", daemon=True).start()
    return loop


def _background_loop() -> asyncio.AbstractEventLoop:
    with _start_lock:
        return _start()


class _Job(Generic[T]):
    """A coroutine that runs on the background loop. `ended` resolves once its clean-up has finished."""

    def __init__(
        self, work: Coroutine[Any, Any, T], caller: asyncio.AbstractEventLoop | _CallbackQueue
    ) -> None:
        self.ended: Future[asyncio.Task[T]] = Future()
        self.ended.set_running_or_notify_cancel()
        # The context is new, or a caller inside LangGraph would pass on its checkpointer and callbacks.
        context = Context()
        context.run(_caller.set, caller)
        _background_loop().call_soon_threadsafe(self._begin, work, context=context)

    def _begin(self, work: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self.ended.set_result)

    def cancel(self) -> None:
        _background_loop().call_soon_threadsafe(lambda: self._task.cancel())


def run(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on the background loop and blocks until it ends. Ctrl-C cancels it cleanly."""
    if threading.current_thread().name == "amicus":
        work.close()
        raise RuntimeError("A blocking Amicus call cannot be made from a hook; use its async twin.")
    callbacks: _CallbackQueue = SimpleQueue()
    job = _Job(work, callbacks)
    job.ended.add_done_callback(lambda _: callbacks.put(None))
    try:
        while not job.ended.done():
            # Windows delivers Ctrl-C only between waits.
            with contextlib.suppress(Empty):
                if callback := callbacks.get(timeout=0.5):
                    callback()
    except KeyboardInterrupt:
        job.cancel()
        job.ended.result()
        raise
    return job.ended.result().result()


async def arun(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on the background loop, and awaits it from any loop."""
    here = asyncio.get_running_loop()
    if here is _background_loop():
        return await work
    job = _Job(work, here)
    try:
        return (await asyncio.wrap_future(job.ended)).result()
    except asyncio.CancelledError:
        job.cancel()
        await asyncio.wrap_future(job.ended)
        raise


async def relay(source: AsyncGenerator[T]) -> AsyncGenerator[T]:
    """Iterates, from any loop, over an async generator that runs on the background loop."""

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
    """Runs a user's coroutine on the loop that called Amicus, to which their own clients are bound."""
    loop = _caller.get()
    if not isinstance(loop, asyncio.AbstractEventLoop) or not loop.is_running():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def on_callers_thread(work: Callable[[], T]) -> T:
    """Runs a user's function on the thread that called Amicus, to which a database cursor may be bound."""
    done: Future[T] = Future()

    def callback() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

    match _caller.get():
        case asyncio.AbstractEventLoop() as loop if loop.is_running():
            loop.call_soon_threadsafe(callback)
        case SimpleQueue() as callbacks:
            callbacks.put(callback)
        case _:
            callback()
    return await asyncio.wrap_future(done)


async def from_caller(values: Iterable[T]) -> AsyncIterator[T]:
    """Iterates over a user's iterable on the thread that called Amicus, 100 values at a time."""
    iterator = await on_callers_thread(lambda: iter(values))
    while chunk := await on_callers_thread(lambda: list(itertools.islice(iterator, 100))):
        for value in chunk:
            yield value


async def gather(works: Iterable[Awaitable[T]]) -> list[T]:
    """Awaits all the awaitables as `asyncio.gather` does, but the first error cancels the rest."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def as_finished(works: Iterable[Coroutine[Any, Any, T]], window: int) -> AsyncGenerator[T]:
    """Runs up to `window` coroutines at once, and yields their results as they finish.

    The first error cancels the rest, and so does closing the generator.
    """
    finished: asyncio.Queue[asyncio.Task[T]] = asyncio.Queue()
    running: set[asyncio.Task[T]] = set()
    waiting = iter(works)

    def start_more() -> None:
        for work in itertools.islice(waiting, window - len(running)):
            task = asyncio.create_task(work)
            task.add_done_callback(finished.put_nowait)
            running.add(task)

    try:
        start_more()
        while running:
            task = await finished.get()
            running.remove(task)
            result = task.result()
            start_more()
            yield result
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def close_at_exit(close: Callable[[], Awaitable[object]]) -> None:
    """Registers an async function to run on the background loop when the process exits."""
    _closers().append(close)


@atexit.register
def _close_all() -> None:
    if _closers():
        run(gather(close() for close in _closers()))
