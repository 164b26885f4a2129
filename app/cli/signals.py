"""Graceful shutdown on SIGTERM and Ctrl-C, for `amicus serve` and `amicus score --follow`."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from amicus import event_loop

# How long pending items get after a signal. Container runtimes kill a process after ten seconds.
SHUTDOWN_SECONDS = 5


def until_stopped(work: Callable[[asyncio.Future[None]], Awaitable[None]]) -> bool:
    """Runs `work` on Amicus's event loop, and returns whether a signal stopped it.

    The first signal resolves the future that `work` is given. The second cancels `work`.
    """
    signalled: Future[None] = Future()
    signalled.set_running_or_notify_cancel()

    def on_signal(*_: object) -> None:
        if signalled.done():
            raise KeyboardInterrupt
        signalled.set_result(None)

    async def begin() -> None:
        await work(asyncio.wrap_future(signalled))

    # A full garbage collection stalls the event loop, and the burst after it can exceed a rate limit.
    gc.freeze()
    previous_handlers = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        event_loop.run(begin())
    except KeyboardInterrupt:
        pass
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    return signalled.done()
