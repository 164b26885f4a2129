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
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextvars import Context, ContextVar
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from amicus.process_state import per_process

T = TypeVar("T")

Errands = SimpleQueue[Callable[[], None] | None]

# Where the work came from: an async caller's loop, or the queue that a blocked caller serves.
_caller: ContextVar[asyncio.AbstractEventLoop | Errands | None] = ContextVar("caller", default=None)
_closers: Callable[[], list[Callable[[], Awaitable[object]]]] = per_process(list)
_starting = threading.Lock()
if hasattr(os, "fork"):
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release
    )


@per_process
def _start() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="amicus", daemon=True).start()
    return loop


def _home() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start()


class _Job(Generic[T]):
    """A coroutine on the home loop. `ended` resolves only when its clean-up is over."""

    def __init__(self, work: Coroutine[Any, Any, T], caller: asyncio.AbstractEventLoop | Errands) -> None:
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
    errands: Errands = SimpleQueue()
    job = _Job(work, errands)
    job.ended.add_done_callback(lambda _: errands.put(None))
    try:
        while not job.ended.done():
            # Windows delivers Ctrl-C only between waits.
            with contextlib.suppress(Empty):
                if errand := errands.get(timeout=0.5):
                    errand()
    except KeyboardInterrupt:
        job.cancel()
        job.ended.result()
        raise
    return job.ended.result().result()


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
    if not isinstance(loop, asyncio.AbstractEventLoop) or not loop.is_running():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def on_callers_thread(work: Callable[[], T]) -> T:
    """Run a user's code on the thread that they called from, to which a database cursor may be tied."""
    done: Future[T] = Future()

    def errand() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

    match _caller.get():
        case asyncio.AbstractEventLoop() as loop if loop.is_running():
            loop.call_soon_threadsafe(errand)
        case SimpleQueue() as errands:
            errands.put(errand)
        case _:
            errand()
    return await asyncio.wrap_future(done)


async def from_caller(values: Iterable[T]) -> AsyncIterator[T]:
    """Iterate on the caller's thread, a few values at a time."""
    left = await on_callers_thread(lambda: iter(values))
    while some := await on_callers_thread(lambda: list(itertools.islice(left, 100))):
        for value in some:
            yield value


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
    _closers().append(close)


@atexit.register
def _close_all() -> None:
    if _closers():
        run(gather(close() for close in _closers()))
