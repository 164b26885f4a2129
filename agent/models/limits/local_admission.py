"""Admission control for one judge in this process: the endpoint's shared limiter, and the judge's budget."""

import itertools
import os
from weakref import WeakValueDictionary

from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.limits.rate_limiter import RateLimiter, RateLimits, Reservation

_limiters: WeakValueDictionary[object, RateLimiter] = WeakValueDictionary()


def shared_limiter(key: object) -> RateLimiter:
    return _limiters.setdefault((os.getpid(), key), RateLimiter())


class LocalAdmission:
    def __init__(self, limiter: RateLimiter | None, limits: RateLimits, budget: Budget | None) -> None:
        self.limits, self.budget = limits, budget
        self._limiter = limiter
        self._tickets = itertools.count()
        self._open: dict[int, tuple[Demand, float, Reservation | None]] = {}

    @property
    def concurrency(self) -> int:
        return self.limits.concurrency

    def for_batch_jobs(self) -> "LocalAdmission":
        """Jobs have no rate limit."""
        return LocalAdmission(None, self.limits, self.budget)

    async def enter(self, demand: Demand) -> int:
        most = self._most(demand)
        reserved = await self.budget.reserve(most, patient=self._limiter is not None) if self.budget else 0
        try:
            turn = await self._limiter.enter(demand, self.limits) if self._limiter else None
        except BaseException:
            if self.budget:
                self.budget.settle(reserved, 0, most)
            raise
        self._open[ticket := next(self._tickets)] = demand, reserved, turn
        return ticket

    async def leave(self, ticket: int, outcome: RequestOutcome) -> None:
        demand, reserved, turn = self._open.pop(ticket)
        if self._limiter and turn:
            self._limiter.leave(turn, outcome)
        if self.budget:
            cost = most = self._most(demand)
            if (usage := outcome.billed) is not None:
                cost = self.budget.amount(usage.input_tokens + usage.output_tokens, outcome.cost)
            self.budget.settle(reserved, cost, most)

    def _most(self, demand: Demand) -> float:
        tokens = demand.most_prompt_tokens + demand.reply_room
        return self.budget.amount(tokens, demand.most_cost) if self.budget else 0
