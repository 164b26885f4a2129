"""The budget: a hard stop that counts the requests in flight."""

import asyncio
import re
from collections.abc import Callable, Iterable

from amicus.errors import InputError, RunStopped
from amicus.usage import Charge

_AMOUNT = re.compile(
    r"\$?\s*((?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?<=\d)(?:e-?\d+)?)\s*([km]?)\s*(\$|usd|dollars?|t|tok|tokens?)?",
    re.IGNORECASE,
)


class BudgetSpent(RunStopped):
    """The budget cannot cover another request."""


class Budget:
    """A limit in dollars or tokens. Each request first reserves the most that it can cost."""

    def __init__(self, written: str | float) -> None:
        match = _AMOUNT.fullmatch(str(written).strip())
        self.in_tokens = bool(match and (match[3] or "").lower().startswith("t"))
        if not match or (match[2] and not match[3]):
            raise InputError(
                f"Write the budget '{written}' in dollars, as 2.50, or in tokens, as '500k tokens'."
            )
        self.limit = float(match[1].replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6}[match[2].lower()]
        self.spent = 0.0
        self._reserved = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()
        # The largest ratio of a real cost to its bound, at least 1. None until a request has been billed.
        self._overrun: float | None = None
        self._runs: set[object] = set()

    @staticmethod
    def of(given: "Budget | str | float | None") -> "Budget | None":
        """Parses a budget. A `Budget` is returned as it is, so that several judges can share it."""
        return given if given is None or isinstance(given, Budget) else Budget(given)

    def __str__(self) -> str:
        return f"{self.limit:,.0f} tokens" if self.in_tokens else f"${self.limit:g}"

    def amount(self, tokens: int, dollars: float | None) -> float:
        """The tokens or the dollars, whichever the budget counts."""
        return tokens if self.in_tokens else dollars or 0

    def resume(self, run: object, charges: Callable[[], Iterable[Charge]]) -> None:
        """Adds what a stored run has already been charged. Each run is counted only once."""
        if run not in self._runs:
            self._runs.add(run)
            self.spent += sum(self.amount(c.input_tokens + c.output_tokens, c.cost) for c in charges())

    async def reserve(self, most: float, first_goes_alone: bool = True) -> float:
        """Waits until `most` fits, and returns the amount reserved. Raises `BudgetSpent` if it never will.

        With `first_goes_alone`, other requests wait for the first one's bill, which shows whether the bounds
        hold.
        """
        while True:
            amount = most * (self._overrun or 1)
            fits = self.spent + self._reserved + amount <= self.limit
            if fits and not (first_goes_alone and self._in_flight and self._overrun is None):
                self._reserved += amount
                self._in_flight += 1
                return amount
            if not self._in_flight:
                spent = f"{self.spent:,.0f}" if self.in_tokens else f"${self.spent:.4f}"
                raise BudgetSpent(
                    f"The budget of {self} cannot cover another request ({spent} spent). Raise it."
                )
            self._settled.clear()
            await self._settled.wait()

    def settle(self, reserved: float, cost: float, most: float) -> None:
        """Replaces a reservation with what the request really cost."""
        self._reserved -= reserved
        self._in_flight -= 1
        self.spent += cost
        if cost or not most:
            # A server may add a prompt of its own, or ignore the limit on replies.
            self._overrun = max(self._overrun or 1, cost / most if most else 1)
        self._settled.set()
