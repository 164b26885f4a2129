"""The requests and tokens that a judge used, and what each request is charged."""

from collections.abc import Collection
from typing import NamedTuple

from pydantic import BaseModel, Field


def _is_zero(count: int) -> bool:
    return not count


class Usage(BaseModel):
    """The requests and tokens that were paid for. Replies from Amicus's own cache are not counted.

    `input_tokens` includes those that the provider read from its prompt cache or wrote to it, and
    `cache_write_tokens` includes those that it keeps for an hour. `output_tokens` includes thinking.
    """

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = Field(0, exclude_if=_is_zero)
    cache_write_tokens: int = Field(0, exclude_if=_is_zero)
    cache_write_1h_tokens: int = Field(0, exclude_if=_is_zero)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Charge(NamedTuple):
    """What one request adds to a run's cost and budget. A later charge with the same `id` replaces it.

    It is an upper bound until the provider has `confirmed` it, by reporting usage or refusing the request.
    `cost` is in dollars, or None if the price is unknown.
    """

    id: str
    item: str | None
    thread: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    confirmed: bool


def confirmed_cost(charges: Collection[Charge]) -> float | None:
    """Returns the confirmed cost in dollars, or None if a price is unknown or no usage was reported."""
    billed = [charge.cost for charge in charges if charge.confirmed and charge.input_tokens]
    if None in billed or (not billed and not all(charge.confirmed for charge in charges)):
        return None
    return sum(filter(None, billed), 0.0)
