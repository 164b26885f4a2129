"""SIGTERM and Ctrl-C, for commands that run until they are told to stop."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from amicus import event_loop

# Within the ten seconds that container runtimes allow before they kill.
SHUTDOWN_SECONDS = 5


def until_stopped(work: Callable[[asyncio.Future[None]], Awaitable[None]]) -> bool:
    """Does the work on the home loop, and returns whether it was told to stop.

    The first signal resolves the future that the work is given. The second cancels the work.
    """
    asked: Future[None] = Future()
    asked.set_running_or_notify_cancel()

    def on_signal(*_: object) -> None:
        if asked.done():
            raise KeyboardInterrupt
        asked.set_result(None)

    async def begin() -> None:
        await work(asyncio.wrap_future(asked))

    # A full collection of the libraries' objects stalls the loop, and bunches requests past a rate limit.
    gc.freeze()
    earlier = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        event_loop.run(begin())
    except KeyboardInterrupt:
        pass
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return asked.done()
