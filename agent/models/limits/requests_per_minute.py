"""The limit on requests a minute, enforced by asyncio-throttle."""

import asyncio
import math
import time
from collections import deque

from asyncio_throttle.throttler import Throttler

# The server may see requests a little closer together than they were sent, so limits keep this margin.
MARGIN = 1.03
# Requests start in bursts of about this many seconds' allowance.
_BURST_SECONDS = 0.05
# A `Throttler` polls, and so wakes late. Bursts may come this many seconds early to make up for that.
_BURST_SLACK = 0.012


class RequestRate:
    """Spreads a minute's requests evenly, since providers check the rate over as little as a second.

    A `Throttler` lets its whole allowance go at once, so there are two: one enforces the allowance of each
    second, and the other spaces the requests within it. Only one task may wait here at a time.
    """

    def __init__(self) -> None:
        self._each_second, self._each_burst = Throttler(1), Throttler(1)
        self._count = 0
        # The number and the time of each request that reached the server late.
        self._late: deque[tuple[int, float]] = deque()

    async def acquire(self, rate: float) -> int:
        """Waits until a request fits in `rate` a second, which may be infinite, and returns its number."""
        self._count += 1
        if rate == math.inf:
            self._late.clear()
            return self._count
        burst, second = self._each_burst, self._each_second
        burst.rate_limit = math.ceil(rate * _BURST_SECONDS)
        burst.period = burst.rate_limit / rate - _BURST_SLACK
        burst.retry_interval = max(_BURST_SLACK / 3, burst.period / 100)
        second.rate_limit = math.ceil(rate)
        second.period = second.rate_limit / rate * MARGIN
        second.retry_interval = second.period / 400
        while self._late and self._late[0][0] + second.rate_limit <= self._count:
            _, arrived = self._late.popleft()
            await asyncio.sleep(arrived + second.period - time.monotonic())
        await burst.acquire()
        await second.acquire()
        return self._count

    def record_late(self, number: int, arrived: float) -> None:
        """Keeps a request's place in the window for a whole period from when it reached the server."""
        self._late.append((number, arrived))
