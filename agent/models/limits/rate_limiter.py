"""The queue in which requests to one model wait for its concurrency, request and token limits.

It decides which request goes next. `requests_per_minute` and `tokens_per_minute` each enforce one limit for
it, and `learned_limits` has the limits that headers and 429s reveal.
"""

import asyncio
import contextlib
import math
import time
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

from amicus.agent.models.faults import FaultKind
from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.learned_limits import LearnedLimits, SentRequest
from amicus.agent.models.limits.requests_per_minute import RequestRate
from amicus.agent.models.limits.tokens_per_minute import TokenRate

# In seconds: the time that a request takes to leave, the longest stall of the event loop that fits in the
# limits' margin, and the time that the first request takes to open its connection.
_SEND_TIME = 0.01
_HARMLESS_STALL = 0.01
_CONNECT_TIME = 0.4


class RateLimits(NamedTuple):
    """What the user allows: requests at once, requests a minute and tokens a minute."""

    concurrency: int
    rpm: float | None = None
    tpm: float | None = None


@dataclass(eq=False, kw_only=True)
class Reservation(SentRequest):
    """One request's place in the queue, and then among the requests in flight."""

    demand: Demand
    limits: RateLimits
    granted: asyncio.Future[None]


class RateLimiter:
    """Admits requests in order of arrival, with those of items in progress ahead of new ones.

    Judges that use one model share a limiter. The tightest limits among their current requests apply.
    """

    def __init__(self) -> None:
        self._requests, self._tokens, self._learned = RequestRate(), TokenRate(), LearnedLimits()
        self._queues: tuple[deque[Reservation], deque[Reservation]] = deque(), deque()
        self._limits: Counter[RateLimits] = Counter()
        self._in_flight = 0
        self._changed = asyncio.Event()
        self._dispatcher: asyncio.Task[None] | None = None

    async def enter(self, demand: Demand, limits: RateLimits) -> Reservation:
        """Waits until the request may be sent. Pass the result to `leave` when the request has ended."""
        granted = asyncio.get_running_loop().create_future()
        reservation = Reservation(demand=demand, limits=limits, granted=granted)
        self._limits[limits] += 1
        self._queues[not demand.continuing].append(reservation)
        self._changed.set()
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch())
        try:
            await granted
        except asyncio.CancelledError:
            self._release(reservation)
            raise
        return reservation

    def leave(self, reservation: Reservation, outcome: RequestOutcome) -> None:
        """Frees the request's place, and learns from its 429, or from its headers and usage."""
        if outcome.fault is FaultKind.THROTTLED:
            self._tokens.is_strict = True
            self._learned.record_refusal(reservation, time.monotonic(), outcome.retry_after)
        elif usage := outcome.usage:
            self._learned.record_success(outcome.headers)
            if usage.input_tokens:
                self._tokens.settle(reservation, reservation.demand, usage, self._token_rate())
        self._release(reservation)

    async def _dispatch(self) -> None:
        """Grants reservations one at a time, until none is waiting."""
        while first := self._first_waiting():
            if (wait := self._seconds_to_wait(first)) > 0:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if wait == math.inf else wait):
                        await self._changed.wait()
                continue
            number = await self._requests.acquire(self._request_rate())
            # Meanwhile the queue may have changed, or a 429 may have begun a pause.
            if (first := self._first_waiting()) and time.monotonic() >= self._learned.paused_until:
                self._grant(first, number)

    def _first_waiting(self) -> Reservation | None:
        for queue in self._queues:
            while queue and queue[0].granted.done():
                queue.popleft()
            if queue:
                return queue[0]
        return None

    def _seconds_to_wait(self, reservation: Reservation) -> float:
        """The wait for the concurrency limit, the token limit and the pause after a 429."""
        if self._in_flight >= min(limits.concurrency for limits in self._limits):
            return math.inf
        now = time.monotonic()
        start = self._tokens.earliest_start(reservation.demand, self._token_rate(), now)
        return max(start, self._learned.paused_until) - now

    def _grant(self, reservation: Reservation, number: int) -> None:
        reservation.at = time.monotonic()
        self._tokens.reserve(reservation, reservation.demand, self._token_rate())
        self._learned.record_sent(reservation)
        if min(self._request_rate(), self._token_rate()) < math.inf:
            if number == 1:
                self._record_late(reservation, number, _CONNECT_TIME)
            else:
                asyncio.get_running_loop().call_later(_SEND_TIME, self._check_for_stall, reservation, number)
        self._in_flight += 1
        reservation.granted.set_result(None)

    def _release(self, reservation: Reservation) -> None:
        self._in_flight -= bool(reservation.at)
        self._limits -= Counter([reservation.limits])
        self._changed.set()

    def _check_for_stall(self, reservation: Reservation, number: int) -> None:
        """If this runs late, the event loop stalled, and the request that was just granted left late."""
        if (late := time.monotonic() - reservation.at - _SEND_TIME) > _HARMLESS_STALL:
            self._record_late(reservation, number, late)

    def _record_late(self, reservation: Reservation, number: int, seconds: float) -> None:
        reservation.at += seconds
        self._requests.record_late(number, reservation.at)
        self._tokens.record_late(reservation, self._token_rate())

    def _request_rate(self) -> float:
        """Requests a second: the user's limit or else the headers', and no more than 429s have allowed."""
        given = (limits.rpm / 60 for limits in self._limits if limits.rpm)
        stated = min(given, default=self._learned.from_headers.get("requests", math.inf))
        return min(stated, self._learned.request_rate(time.monotonic()))

    def _token_rate(self) -> float:
        """Tokens a second: the user's limit, or else the headers'."""
        given = (limits.tpm / 60 for limits in self._limits if limits.tpm)
        return min(given, default=self._learned.from_headers.get("tokens", math.inf))
