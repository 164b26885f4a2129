"""Pairs and lineups: several outputs for one input, to be compared."""

from typing import Literal

from pydantic import Field, field_validator

from amicus.field_types import OptionalText, Output
from amicus.item import Item, Row

Winner = Literal["a", "b", "tie"]


def winner_of(p_a: float) -> Winner:
    """Returns the winner, given the probability that `a` is better."""
    return "tie" if abs(p_a - 0.5) < 1e-9 else "a" if p_a > 0.5 else "b"


def answer_length(output: Output) -> int:
    """Returns the number of characters in an output's final answer."""
    return len(Item.model_construct(output=output).output_text)


class Pair(Row):
    """Two outputs for one input, and the systems that wrote them. Only the outputs are required.

    Each is text or messages, as in `Item`.
    """

    output_a: Output
    output_b: Output
    system_a: OptionalText = None
    system_b: OptionalText = None
    human: Winner | None = None

    @field_validator("human", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() or None if isinstance(value, str) else value

    @property
    def lengths(self) -> tuple[int, int]:
        """The number of characters in each of the two final answers."""
        return answer_length(self.output_a), answer_length(self.output_b)

    def sides(self) -> dict[str, Item]:
        """Both answers as items of their own, under `a` and `b`."""
        return {side: self.side(side) for side in "ab"}

    def side(self, side: str) -> Item:
        """The answer `a` or `b` as an item of its own, for the tools."""
        shared = self.blind().model_dump(exclude={"output_a", "output_b"}, exclude_defaults=True)
        return Item.model_validate(shared | {"output": getattr(self, f"output_{side}")}).with_files_of(self)


class Lineup(Row):
    """All the outputs of one group, to be ranked together. They are keyed by the ids of their items."""

    outputs: dict[str, Output]
    systems: dict[str, str] = Field(default_factory=dict)

    def sides(self) -> dict[str, Item]:
        """Each output as an item of its own, by its id."""
        shared = self.model_dump(exclude={"outputs", "systems"}, exclude_defaults=True)
        return {
            id_: Item.model_validate(shared | {"output": output}).with_files_of(self)
            for id_, output in self.outputs.items()
        }
