"""Admission control for one judge in this process: the endpoint's shared limiter, and the judge's budget."""

import itertools
import os
from collections.abc import Callable
from weakref import WeakValueDictionary

from amicus.agent.models.faults import Kind
from amicus.agent.models.limits.admission import Demand, Outcome
from amicus.agent.models.limits.budget import Budget, Price
from amicus.agent.models.limits.limiter import Limiter, Limits, Reservation
from amicus.usage import Usage

_limiters: WeakValueDictionary[object, Limiter] = WeakValueDictionary()


def shared_limiter(key: object) -> Limiter:
    return _limiters.setdefault((os.getpid(), key), Limiter())


class LocalAdmission:
    def __init__(
        self, limiter: Limiter | None, limits: Limits, budget: Budget | None, price: Price | None
    ) -> None:
        self.limits, self.budget, self.price = limits, budget, price
        self._limiter = limiter
        self._runs: set[object] = set()
        self._tickets = itertools.count()
        self._open: dict[int, tuple[Demand, float, Reservation | None]] = {}

    @property
    def concurrency(self) -> int:
        return self.limits.concurrency

    def for_batch_jobs(self) -> "LocalAdmission":
        """Jobs have no rate limit, and cost half."""
        half = self.price and self.price.in_batch_jobs()
        return LocalAdmission(None, self.limits, self.budget, half)

    def resume(self, run: object, spent: Callable[[], Usage]) -> None:
        """The budget is for the whole run, so count what it spent before this process took it up."""
        if self.budget and run not in self._runs:
            self._runs.add(run)
            usage = spent()
            self.budget.spent += self._cost(usage.input_tokens, usage.output_tokens)

    async def enter(self, demand: Demand) -> int:
        most = self._cost(demand.most_prompt_tokens, demand.reply_room)
        reserved = await self.budget.reserve(most, patient=self._limiter is not None) if self.budget else 0
        try:
            turn = await self._limiter.enter(demand, self.limits) if self._limiter else None
        except BaseException:
            if self.budget:
                self.budget.settle(reserved, 0, most)
            raise
        self._open[ticket := next(self._tickets)] = demand, reserved, turn
        return ticket

    async def leave(self, ticket: int, outcome: Outcome) -> None:
        demand, reserved, turn = self._open.pop(ticket)
        if self._limiter and turn:
            self._limiter.leave(turn, outcome)
        if self.budget:
            most = self._cost(demand.most_prompt_tokens, demand.reply_room)
            if (usage := outcome.charged or outcome.usage) and usage.input_tokens:
                cost = self._cost(usage.input_tokens, usage.output_tokens)
            else:
                # A refusal is free. A request that reported no usage, or never ended, may have cost all.
                cost = most if outcome.fault in (None, Kind.TIMEOUT) else 0
            self.budget.settle(reserved, cost, most)

    def _cost(self, input_tokens: int, output_tokens: int) -> float:
        if self.price is None or (self.budget and self.budget.in_tokens):
            return input_tokens + output_tokens
        return self.price.of(input_tokens, output_tokens)
