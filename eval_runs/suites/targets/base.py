"""The interface of an app under test, and the rate limit and timeout on its calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol

from amicus.agent.models.faults import Fault, FaultKind
from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.rate_limiter import RateLimiter, RateLimits
from amicus.eval_runs.suites.schema import Target
from amicus.eval_runs.suites.templates import Values

# With a simulated user: a function's parameter, a template's field, and the item's field.
CONVERSATION_ID = "conversation_id"

_ONE_CALL = Demand(1, 1, 0)
_TRIES_IF_THROTTLED = 6


class AppFailure(Exception):
    """The app gave no output for one row. `reply` is what it gave instead, which the error quotes."""

    def __init__(self, cause: str, reply: str = "") -> None:
        super().__init__(cause)
        self.cause, self.reply = cause, reply


class AppReply(NamedTuple):
    """What the app returned, and how long it took, excluding waits for the rate limiter."""

    value: Any
    seconds: float


class App(Protocol):
    """An app under test.

    `identity` is everything besides the row that determines its outputs, and is stored only as a hash.
    `secrets` are redacted from what it returns.
    """

    identity: object
    secrets: list[str]

    async def answer(self, values: Values) -> AppReply:
        """Calls the app with a row's fields. Raises `AppFailure` if it gives no output."""


class CallLimiter:
    """Applies a target's concurrency, rate limit and timeout to its calls."""

    def __init__(self, target: Target) -> None:
        self._limiter, self._limits = RateLimiter(), RateLimits(target.concurrency, target.rpm)
        self._timeout = target.timeout

    async def call(self, work: Callable[[], Awaitable[Any]]) -> AppReply:
        """Makes one call. Only an HTTP 429 is retried, since other retries would hide the app's errors."""
        for _ in range(_TRIES_IF_THROTTLED):
            turn, outcome = await self._limiter.enter(_ONE_CALL, self._limits), RequestOutcome()
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._timeout):
                    return AppReply(await work(), time.monotonic() - began)
            except TimeoutError:
                raise AppFailure(f"it timed out after {self._timeout:g} s") from None
            except Fault as fault:
                cause, wait = fault.cause, fault.retry_after
                if wait and wait > self._timeout:
                    break
                outcome = RequestOutcome(fault=FaultKind.THROTTLED, retry_after=wait)
            finally:
                self._limiter.leave(turn, outcome)
        raise AppFailure("HTTP 429", cause)
