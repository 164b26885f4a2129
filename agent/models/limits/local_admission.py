"""Admission control for one judge in this process: the endpoint's shared limiter, and the judge's budget."""

import itertools
import os
from weakref import WeakValueDictionary

from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.limits.rate_limiter import RateLimiter, RateLimits, Reservation

_limiters: WeakValueDictionary[object, RateLimiter] = WeakValueDictionary()


def shared_limiter(key: object) -> RateLimiter:
    """The one limiter that this process has for a model at an endpoint."""
    return _limiters.setdefault((os.getpid(), key), RateLimiter())


class LocalAdmission:
    """An `Admission` that checks the budget and then waits for the rate limiter, if it has them."""

    def __init__(self, limiter: RateLimiter | None, limits: RateLimits, budget: Budget | None) -> None:
        self.limits, self.budget = limits, budget
        self._limiter = limiter
        self._tickets = itertools.count()
        self._admitted: dict[int, tuple[Demand, float, Reservation | None]] = {}

    @property
    def concurrency(self) -> int:
        return self.limits.concurrency

    def for_batch_jobs(self) -> "LocalAdmission":
        """An admission with the same budget and no rate limit, which batch jobs do not have."""
        return LocalAdmission(None, self.limits, self.budget)

    async def enter(self, demand: Demand) -> int:
        most = self._most(demand)
        reserved = await self.budget.reserve(most, self._limiter is not None) if self.budget else 0
        try:
            reservation = await self._limiter.enter(demand, self.limits) if self._limiter else None
        except BaseException:
            if self.budget:
                self.budget.settle(reserved, 0, most)
            raise
        self._admitted[ticket := next(self._tickets)] = demand, reserved, reservation
        return ticket

    async def leave(self, ticket: int, outcome: RequestOutcome) -> None:
        demand, reserved, reservation = self._admitted.pop(ticket)
        if self._limiter and reservation:
            self._limiter.leave(reservation, outcome)
        if self.budget:
            cost = most = self._most(demand)
            if (usage := outcome.billed) is not None:
                cost = self.budget.amount(usage.input_tokens + usage.output_tokens, outcome.cost)
            self.budget.settle(reserved, cost, most)

    def _most(self, demand: Demand) -> float:
        tokens = demand.most_prompt_tokens + demand.most_reply_tokens
        return self.budget.amount(tokens, demand.most_cost) if self.budget else 0
