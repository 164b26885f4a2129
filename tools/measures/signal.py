"""A number that came with the item, such as its latency or cost, for a check to bound."""

import contextlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.base import Card, NoArguments


class _SignalCard(Card):
    def runs_alone(self, item: Item) -> bool:
        return any(name in item.signals or item.has(name) for name in self.alone)


@dataclass(frozen=True)
class Signal:
    """Reads `name` in the item's `signals`, or else its own field of that name."""

    name: str

    arguments: ClassVar = NoArguments

    @cached_property
    def card(self) -> Card:
        return _SignalCard(name="signal", measures=self.name, reads=(self.name,), alone=(self.name,))

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        return self.measure_at_once(item, arguments)

    def measure_at_once(self, item: Item, arguments: NoArguments) -> Evidence:
        """Reads the number. Raises `ValueError` if it is none."""
        given = item.signals.get(self.name, (item.model_extra or {}).get(self.name))
        with contextlib.suppress(TypeError, ValueError):
            if given is not None and math.isfinite(value := float(given)):
                return Evidence(value=value, note=f"The item's {self.name} is {value:g}.")
        raise ValueError(f"the item's {self.name} is no number: {given!r}")
