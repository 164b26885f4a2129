"""Admission control, which every request passes: the rate limiter and the budget."""

from dataclasses import dataclass, field
from typing import Protocol

from amicus.agent.models.faults import Kind
from amicus.agent.models.providers import RoomRule
from amicus.usage import Usage


@dataclass(frozen=True)
class Demand:
    """What a request may take. `continuing` puts an item in progress ahead of new ones.

    `prompt_tokens` is an estimate, and `most_prompt_tokens` a bound.
    """

    prompt_tokens: int
    most_prompt_tokens: int
    reply_room: int
    room_rule: RoomRule = "unused is free"
    continuing: bool = False

    def charge(self, prompt: float, reply: float) -> float:
        """What the provider counts against the token limit."""
        if self.room_rule == "larger of the two":
            return max(prompt + reply, self.reply_room)
        return prompt + (self.reply_room if self.room_rule == "added" else reply)


@dataclass(frozen=True)
class Outcome:
    """How a request ended. With neither usage nor fault, it was abandoned, and may have been billed.

    A budget counts `charged` in place of the usage, if that is given.
    """

    usage: Usage | None = None
    fault: Kind | None = None
    retry_after: float | None = None
    headers: dict[str, str] = field(default_factory=dict)
    charged: Usage | None = None


class Admission(Protocol):
    """All that crosses it can be pickled, so one can serve a whole cluster."""

    @property
    def concurrency(self) -> int: ...

    async def enter(self, demand: Demand) -> int:
        """Wait until the request may be sent, and return its ticket. Raises `RunStopped` at the budget."""

    async def leave(self, ticket: int, outcome: Outcome) -> None: ...
