"""The limit on requests a minute, enforced by asyncio-throttle."""

import math
import time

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
        self._delay = self._delay_expires = 0.0

    async def acquire(self, rate: float) -> None:
        """Waits until one more request fits in `rate` requests a second, which may be infinite."""
        if rate == math.inf:
            return
        burst, second = self._each_burst, self._each_second
        burst.rate_limit = math.ceil(rate * _BURST_SECONDS)
        burst.period = burst.rate_limit / rate - _BURST_SLACK
        burst.retry_interval = max(_BURST_SLACK / 3, burst.period / 100)
        await burst.acquire()
        if time.monotonic() > self._delay_expires:
            self._delay = 0
        second.rate_limit = math.ceil(rate)
        second.period = second.rate_limit / rate * MARGIN + self._delay
        second.retry_interval = second.period / 400
        await second.acquire()

    def allow_for_delay(self, seconds: float) -> None:
        """Lengthens the current window, because a request in it reached the server this much later."""
        self._each_second.period += max(seconds - self._delay, 0)
        self._delay = max(self._delay, seconds)
        self._delay_expires = time.monotonic() + self._each_second.period
