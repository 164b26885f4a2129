"""Holds requests to a rate and a concurrency."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asyncio_throttle.throttler import Throttler


class Limiter:
    def __init__(self, concurrency: int, rpm: float | None) -> None:
        self.concurrency = concurrency
        self._open = asyncio.Semaphore(concurrency)
        self._turn = asyncio.Lock()
        self._throttler = Throttler(1, 60 / rpm, retry_interval=0.002) if rpm else None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[float]:
        began = time.monotonic()
        async with self._open:
            if self._throttler:
                # The lock keeps order, and leaves one waiter polling in place of all.
                async with self._turn:
                    await self._throttler.acquire()
            yield time.monotonic() - began
