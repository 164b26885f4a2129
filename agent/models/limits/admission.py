"""The interface of admission control: a request waits for the rate limits and the budget."""

from dataclasses import dataclass, field
from typing import Protocol

from amicus.agent.models.faults import FaultKind
from amicus.agent.models.provider import MaxTokensRule
from amicus.usage import Usage


@dataclass(frozen=True)
class Demand:
    """The tokens and dollars that a request may take.

    `prompt_tokens` is an estimate, and the fields that begin with `most` are upper bounds. `continuing` marks
    a request of an item in progress, which goes ahead of new items.
    """

    prompt_tokens: int
    most_prompt_tokens: int
    most_reply_tokens: int
    max_tokens_rule: MaxTokensRule = "unused is free"
    continuing: bool = False
    most_cost: float | None = None

    def counted_tokens(self, prompt: float, reply: float) -> float:
        """The tokens that the provider counts against its limit, for a prompt and a reply of these sizes."""
        if self.max_tokens_rule == "larger of the two":
            return max(prompt + reply, self.most_reply_tokens)
        return prompt + (self.most_reply_tokens if self.max_tokens_rule == "added" else reply)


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
        """The usage to pay for, which is zero for a refusal. None if it is unknown, as after a timeout."""
        if self.usage and self.usage.input_tokens:
            return self.usage
        return None if self.usage or self.fault in (None, FaultKind.TIMEOUT) else Usage()


class Admission(Protocol):
    """Admits one model's requests. Its arguments can be pickled, so one can serve a whole Ray cluster."""

    @property
    def concurrency(self) -> int:
        """How many requests may be in flight at once."""

    async def enter(self, demand: Demand) -> int:
        """Waits until the request may be sent, and returns its ticket. Raises `BudgetSpent`."""

    async def leave(self, ticket: int, outcome: RequestOutcome) -> None:
        """Reports how the request with this ticket ended, which frees what it had reserved."""
