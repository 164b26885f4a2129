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
    pass


class Budget:
    """Each request first reserves the most that it can cost."""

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
        self._open = 0
        self._settled = asyncio.Event()
        self._surprise: float | None = None
        self._runs: set[object] = set()

    @staticmethod
    def of(given: "Budget | str | float | None") -> "Budget | None":
        """Judges that are given the same `Budget` share it."""
        return given if given is None or isinstance(given, Budget) else Budget(given)

    def __str__(self) -> str:
        return f"{self.limit:,.0f} tokens" if self.in_tokens else f"${self.limit:g}"

    def amount(self, tokens: int, dollars: float | None) -> float:
        """In the budget's unit."""
        return tokens if self.in_tokens else dollars or 0

    def resume(self, run: object, charges: Callable[[], Iterable[Charge]]) -> None:
        """The budget is for the whole run, so it counts what earlier attempts were charged, once."""
        if run not in self._runs:
            self._runs.add(run)
            self.spent += sum(self.amount(c.input_tokens + c.output_tokens, c.cost) for c in charges())

    async def reserve(self, most: float, patient: bool = True) -> float:
        """Returns what was reserved. With `patient`, the first request goes alone, to test the bound."""
        while True:
            amount = most * (self._surprise or 1)
            fits = self.spent + self._reserved + amount <= self.limit
            if fits and not (patient and self._open and self._surprise is None):
                self._reserved += amount
                self._open += 1
                return amount
            if not self._open:
                spent = f"{self.spent:,.0f}" if self.in_tokens else f"${self.spent:.4f}"
                raise BudgetSpent(
                    f"The budget of {self} cannot cover another request ({spent} spent). Raise it."
                )
            self._settled.clear()
            await self._settled.wait()

    def settle(self, reserved: float, cost: float, most: float) -> None:
        """Replaces a reservation with what the request really cost."""
        self._reserved -= reserved
        self._open -= 1
        self.spent += cost
        if cost or not most:
            # A server may add a prompt of its own, or ignore the limit on replies.
            self._surprise = max(self._surprise or 1, cost / most if most else 1)
        self._settled.set()
