"""A tool's timeout, which pauses while the tool waits for a shared thread or model."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from amicus.options import option

T = TypeVar("T")

DEFAULT_TOOL_TIMEOUT = 60.0


class _Clock:
    def __init__(self, limit: float) -> None:
        self.limit, self._left = limit, limit
        self._since, self._waits = time.monotonic(), 0

    def left(self, waits: int = 0) -> float:
        """The seconds that remain, after adding `waits` to the count of pauses in progress."""
        now = time.monotonic()
        self._left -= 0 if self._waits else now - self._since
        self._since, self._waits = now, self._waits + waits
        return self._left


_clock: ContextVar[_Clock] = ContextVar("clock")


@contextmanager
def timeout_paused() -> Iterator[float]:
    """Pauses the calling tool's timeout. Yields its limit, for work that is timed elsewhere."""
    clock = _clock.get(_Clock(DEFAULT_TOOL_TIMEOUT))
    clock.left(+1)
    try:
        yield clock.limit
    finally:
        clock.left(-1)


async def with_timeout(seconds: float, work: Coroutine[Any, Any, T]) -> T:
    """Awaits work with a timeout. Unlike `asyncio.timeout`, it never waits for cancelled work to end."""
    clock, context = _Clock(seconds), copy_context()
    context.run(_clock.set, clock)
    task = asyncio.create_task(work, context=context)
    try:
        while not task.done():
            if (left := clock.left()) <= 0:
                raise TimeoutError(
                    f"it gave no result within {seconds:g} s; {option('tool_timeout')} sets the limit"
                )
            # A stopped clock with little left must not be read in a busy loop.
            await asyncio.wait([task], timeout=max(left, 0.05))
    finally:
        task.cancel()
    if task.cancelled():
        raise RuntimeError("it raised CancelledError")
    return task.result()
