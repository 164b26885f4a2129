"""The requests and tokens that a judge used, and what each request is charged."""

from collections.abc import Collection
from typing import NamedTuple

from pydantic import BaseModel, Field


def _is_zero(count: int) -> bool:
    return not count


class Usage(BaseModel):
    """What was paid for. Replies that came from Amicus's own cache are not counted.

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
    """What one request counts for in a run's cost and budget. A later charge with its `id` replaces it.

    Until the provider has `confirmed` it by reporting the usage or refusing the request, it is the most
    that the request can take. `cost` is in dollars, or None if no price was known.
    """

    id: str
    item: str | None
    thread: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    confirmed: bool


def confirmed_cost(charges: Collection[Charge]) -> float | None:
    """In dollars. None if a price is unknown, or if no request reported its usage."""
    billed = [charge.cost for charge in charges if charge.confirmed and charge.input_tokens]
    if None in billed or (not billed and not all(charge.confirmed for charge in charges)):
        return None
    return sum(filter(None, billed), 0.0)
