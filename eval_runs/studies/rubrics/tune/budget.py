"""Limits what the search for a better rubric spends, so that the budget still covers the final test."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from amicus.agent.grader import Grader
from amicus.agent.models.limits.budget import Budget, BudgetSpent
from amicus.eval_runs.estimate import Work, estimate
from amicus.eval_runs.studies.rubrics.tune.cases import LabelledCase

_MARGIN = 1.25
# Input and output tokens. The budget admits a request only if its longest possible reply would fit.
_LAST_REQUEST = 2000, 2000


class SearchBudget:
    """Estimates and reserves costs, in the budget's unit. Without a budget, every cost is 0."""

    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget
        self._overrun = 1.0

    @property
    def spent(self) -> float:
        """The amount spent so far."""
        return self._budget.spent if self._budget else 0

    def cost(self, grader: Grader, cases: Sequence[LabelledCase]) -> float:
        """Estimates the cost of grading the cases, with a safety margin."""
        return _MARGIN * self._overrun * self._estimate(grader, cases)

    def request_cost(self, grader: Grader) -> float:
        """Estimates the cost of one long request."""
        return self._priced(grader, *_LAST_REQUEST)

    def record_cost(self, grader: Grader, cases: Sequence[LabelledCase], paid: float) -> None:
        """Raises later estimates if grading cost more than expected, as with a reasoning model."""
        if expected := self._estimate(grader, cases):
            self._overrun = max(self._overrun, paid / expected)

    def require(self, amount: float) -> None:
        """Raises `BudgetSpent` unless `amount` is left."""
        if (budget := self._budget) and budget.spent + amount > budget.limit:
            needed = f"{amount:,.0f} tokens" if budget.in_tokens else f"${amount:.4f}"
            raise BudgetSpent(f"The budget of {budget} cannot cover a round and the test (about {needed}).")

    @contextmanager
    def reserve(self, amount: float) -> Iterator[None]:
        """Withholds `amount` of the budget from all requests inside the block."""
        if not (budget := self._budget):
            yield
            return
        whole, budget.limit = budget.limit, budget.limit - amount
        try:
            yield
        finally:
            budget.limit = whole

    def _estimate(self, grader: Grader, cases: Sequence[LabelledCase]) -> float:
        if not self._budget:
            return 0
        found = estimate([grader], (Work(case.item) for case in cases))
        return self._priced(grader, found.input_tokens, found.output_tokens)

    def _priced(self, grader: Grader, read: int, written: int) -> float:
        if not self._budget:
            return 0
        price = None if self._budget.in_tokens else grader.client.pricing.price
        return price.of(read, written) if price else read + written
