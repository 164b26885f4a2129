"""What Amicus needs of a model, whoever serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from amicus.agent.models.faults import Fault
from amicus.agent.models.logprobs import Token
from amicus.agent.models.provider import Provider
from amicus.agent.models.request import Request
from amicus.agent.models.token_budget import ReplyBudget
from amicus.agent.notices import Notices
from amicus.errors import InputError
from amicus.events import Reply


@dataclass(frozen=True)
class Capabilities:
    """What a model can do. Callers check this, and never the class of the backend.

    Attributes:
        reasons: It can weigh evidence, compare outputs and explain its scores.
        in_process: It runs in this process, so it is free and needs no URL or key.
        can_hang: Its requests need a timeout.
        concurrency: How many requests it gets at once by default.
        caveat: A warning for the user who chooses it.
    """

    images: bool = True
    reasons: bool = True
    in_process: bool = False
    can_hang: bool = True
    concurrency: int = 16
    caveat: str = ""


@dataclass
class ModelTraits:
    """What a model has shown in this process: the parameters it refuses, and what it does well."""

    provider: Provider = field(default_factory=Provider)
    refused: set[str] = field(default_factory=set)
    calls_natively: bool = False
    # Whether "whole" replies and "streamed" ones have a finish reason. Some servers give it only in one.
    finish_reason_in: set[str] = field(default_factory=set)
    tool_errors: int = 0
    room: ReplyBudget = field(default_factory=ReplyBudget)

    def reply_room(self, request: Request) -> int:
        """The most tokens that the reply may have, its thinking included."""
        return self.room.of(request)


class Completion(NamedTuple):
    """A reply, its tokens with their alternatives, and the rate-limit headers that came with it.

    `finish_reason` is in the provider's words. It is None if the reply has no such field.
    """

    reply: Reply
    tokens: Sequence[Token] = ()
    headers: Mapping[str, str] = {}
    finish_reason: str | None = None


class Backend(Protocol):
    """Sends requests to one model. A subclass sets `name` and `traits`, and defines `complete`.

    `fixed` holds the parameters that the user set. They go with every request as they are, in place of
    what Amicus would choose, and one that is None is not sent. If one is refused, the run stops.
    """

    name: str
    traits: ModelTraits
    url: str = ""
    fixed: Mapping[str, Any] = {}
    capabilities: Capabilities = Capabilities()

    async def complete(self, request: Request) -> Completion:
        """One request, with no retry. Whatever the server does wrong is raised as a `Fault`."""

    @property
    def identity(self) -> str:
        """The model's part of a cache key: all that shapes a reply, besides the request."""
        return f"{self.name} at {self.url}" if self.url else self.name

    @property
    def listed_name(self) -> str:
        """What lists of prices and context sizes call the model."""
        return self.name

    async def prepare(self) -> None:
        """Loads the model, if it needs loading, before the first request's timeout starts."""
        return

    async def context_size(self) -> int | None:
        """The size of the model's context in tokens, if it can be found out."""
        return None

    def parameters(self, request: Request) -> dict[str, Any]:
        """The optional parameters that this request would carry now."""
        return {}

    def adapt(self, fault: Fault, notices: Notices) -> bool:
        """Gives up a parameter that a fault names. True if the request is worth sending again."""
        return False

    def refuse(self, parameter: str, notices: Notices) -> bool:
        """Stops sending a parameter, and tells the user once."""
        self.traits.refused.add(parameter)
        outcome = "it will ask for tools in text" if parameter == "tools" else "going on without it"
        notices.say(f"{self.name} does not take '{parameter}'; {outcome}.")
        return True


class NoModelBackend(Backend):
    """The backend for a rubric that has only checks. It needs no key and loads nothing."""

    name = "checks alone"
    capabilities = Capabilities(in_process=True, can_hang=False)

    def __init__(self) -> None:
        self.traits = ModelTraits()

    async def complete(self, request: Request) -> Completion:
        raise InputError(
            "This rubric has only checks, so there is no judge to ask. Add a criterion without a check."
        )
