"""Holds the requests to one model at one endpoint to its limits, for everyone in the process."""

import asyncio
import contextlib
import math
import time
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

from asyncio_throttle.throttler import Throttler

from amicus.agent.models.faults import FaultKind
from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.learned_limits import LearnedLimits, SentRequest

# The server's clock sees requests a little closer together than we sent them, so a second has margin.
_SECOND = 1.03
_WINDOW = 1.012
# Requests in flight are only estimates.
_TRUST = 0.992
_CATCH_UP = 0.02
_SENDING = 0.006
# This much of a stall fits in the margin.
_HARMLESS_STALL = 0.01
_FIRST_CONNECTION = 0.4


class RateLimits(NamedTuple):
    concurrency: int
    rpm: float | None = None
    tpm: float | None = None


@dataclass(eq=False, kw_only=True)
class Reservation(SentRequest):
    demand: Demand
    limits: RateLimits
    granted: asyncio.Future[None]


class RateLimiter:
    """First come, first served, with items in progress ahead of new ones.

    Requests are spread evenly. The tightest limits among those who are waiting or in flight apply.
    """

    def __init__(self) -> None:
        self._pace = LearnedLimits()
        self._queues: tuple[deque[Reservation], deque[Reservation]] = deque(), deque()
        self._limits: Counter[RateLimits] = Counter()
        self._open = 0
        self._changed = asyncio.Event()
        self._serving: asyncio.Task[None] | None = None
        self._throttler = Throttler(1, retry_interval=0.002)
        self._requests_due = self._tokens_due = 0.0
        self._last_second: deque[Reservation] = deque()
        self._was_refused = False
        self._prompt_factor = 1.25
        self._reply_tokens: float | None = None

    async def enter(self, demand: Demand, limits: RateLimits) -> Reservation:
        """Waits until the request may be sent. Those that continue an item go first."""
        turn = Reservation(demand=demand, limits=limits, granted=asyncio.get_running_loop().create_future())
        self._limits[limits] += 1
        self._queues[not demand.continuing].append(turn)
        self._changed.set()
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        try:
            await turn.granted
        except asyncio.CancelledError:
            self._release(turn)
            raise
        return turn

    def leave(self, turn: Reservation, outcome: RequestOutcome) -> None:
        """Frees the request's place, and learns the pace from how it ended."""
        if outcome.fault is FaultKind.THROTTLED:
            self._was_refused = True
            self._pace.refused(turn, time.monotonic(), outcome.retry_after)
        elif usage := outcome.usage:
            self._pace.served(outcome.headers)
            if usage.input_tokens:
                self._settle(turn, usage.input_tokens, usage.output_tokens)
        self._release(turn)

    def _release(self, turn: Reservation) -> None:
        self._open -= bool(turn.at)
        self._limits -= Counter([turn.limits])
        self._changed.set()

    def _settle(self, turn: Reservation, read: int, written: int) -> None:
        """Correct the reservation, and the estimates for the next ones, by what was really used."""
        weight = 1 if self._reply_tokens is None else 0.1
        self._prompt_factor += weight * (read / turn.demand.prompt_tokens - self._prompt_factor)
        self._reply_tokens = (1 - weight) * (self._reply_tokens or 0) + weight * written
        used = turn.demand.charge(read, written)
        self._tokens_due += (used - turn.tokens) * _SECOND / self._rates()[1]
        turn.tokens = used

    def _estimate(self, demand: Demand) -> float:
        reply = demand.reply_room / 4 if self._reply_tokens is None else self._reply_tokens
        return demand.charge(demand.prompt_tokens * self._prompt_factor, reply)

    def _rates(self) -> tuple[float, float]:
        """Requests and tokens a second. A limit that the user gave outranks one from the headers."""
        requests, tokens = (self._pace.stated.get(unit, math.inf) for unit in ("requests", "tokens"))
        requests = min((limits.rpm / 60 for limits in self._limits if limits.rpm), default=requests)
        tokens = min((limits.tpm / 60 for limits in self._limits if limits.tpm), default=tokens)
        return min(requests, self._pace.rate(time.monotonic())), tokens

    def _head(self) -> Reservation | None:
        for queue in self._queues:
            while queue and queue[0].granted.done():
                queue.popleft()
            if queue:
                return queue[0]
        return None

    def _due(self, turn: Reservation, now: float) -> float:
        if self._open >= min(limits.concurrency for limits in self._limits):
            return math.inf
        due = max(self._pace.paused_until, self._requests_due, self._tokens_due)
        while self._last_second and self._last_second[0].at < now - _WINDOW:
            self._last_second.popleft()
        # Fitting large requests into whole seconds wastes allowance, so do it only if the server insists.
        allowance, tokens = self._rates()[1], self._estimate(turn.demand)
        if self._last_second and (tokens < allowance / 8 or self._was_refused):
            excess = sum(sent.tokens for sent in self._last_second) + tokens - allowance * _TRUST
            due = max(due, self._last_second[0].at + _WINDOW) if excess > 0 else due
        return due

    async def _serve(self) -> None:
        while turn := self._head():
            now = time.monotonic()
            if (due := self._due(turn, now)) > now:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if due == math.inf else due - now):
                        await self._changed.wait()
                continue
            rate = self._rates()[0]
            if rate < math.inf:
                # The schedule may catch up after a stall; this window keeps any one second in bounds.
                self._throttler.rate_limit = math.ceil(rate)
                self._throttler.period = math.ceil(rate) / rate * _SECOND
                await self._throttler.acquire()
            if turn := self._head():
                self._grant(turn)

    def _grant(self, turn: Reservation) -> None:
        now, (requests, tokens) = time.monotonic(), self._rates()
        turn.at, turn.tokens = now, self._estimate(turn.demand)
        # The first request also opens the connection, so it arrives late.
        start = now + _FIRST_CONNECTION if not self._requests_due else now - _CATCH_UP
        self._requests_due = (
            max(self._requests_due, start) + _SECOND / requests if requests < math.inf else now
        )
        if tokens < math.inf:
            self._tokens_due = max(self._tokens_due, start) + turn.tokens * _SECOND / tokens
            self._last_second.append(turn)
        if min(requests, tokens) < math.inf:
            asyncio.get_running_loop().call_later(_SENDING, self._allow_for_stall, now + _SENDING)
        self._open += 1
        self._pace.sent(turn)
        turn.granted.set_result(None)

    def _allow_for_stall(self, expected: float) -> None:
        """If the loop stalled while a request was leaving, it left late, and so must those after it."""
        if (late := time.monotonic() - expected - _HARMLESS_STALL) > 0:
            self._requests_due += late
            self._tokens_due += late
