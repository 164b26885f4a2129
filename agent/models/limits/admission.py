"""Admission control, which every request passes: the rate limiter and the budget."""

from dataclasses import dataclass, field
from typing import Protocol

from amicus.agent.models.faults import FaultKind
from amicus.agent.models.providers import MaxTokensRule
from amicus.usage import Usage


@dataclass(frozen=True)
class Demand:
    """What a request may take. `continuing` puts an item in progress ahead of new ones.

    `prompt_tokens` is an estimate, and `most_prompt_tokens` a bound. `most_cost` is a bound in dollars.
    """

    prompt_tokens: int
    most_prompt_tokens: int
    reply_room: int
    room_rule: MaxTokensRule = "unused is free"
    continuing: bool = False
    most_cost: float | None = None

    def charge(self, prompt: float, reply: float) -> float:
        """What the provider counts against the token limit."""
        if self.room_rule == "larger of the two":
            return max(prompt + reply, self.reply_room)
        return prompt + (self.reply_room if self.room_rule == "added" else reply)


@dataclass(frozen=True)
class RequestOutcome:
    """How a request ended. With neither usage nor fault, it was abandoned, and may have been billed.

    `cost` is that of the usage, in dollars.
    """

    usage: Usage | None = None
    fault: FaultKind | None = None
    retry_after: float | None = None
    headers: dict[str, str] = field(default_factory=dict)
    cost: float | None = None

    @property
    def billed(self) -> Usage | None:
        """A refusal is free. None for a request that timed out, was abandoned or reported no usage."""
        if self.usage and self.usage.input_tokens:
            return self.usage
        return None if self.usage or self.fault in (None, FaultKind.TIMEOUT) else Usage()


class Admission(Protocol):
    """All that crosses it can be pickled, so one can serve a whole cluster."""

    @property
    def concurrency(self) -> int: ...

    async def enter(self, demand: Demand) -> int:
        """Wait until the request may be sent, and return its ticket. Raises `RunStopped` at the budget."""

    async def leave(self, ticket: int, outcome: RequestOutcome) -> None: ...
