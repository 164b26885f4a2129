"""What Amicus needs of a model, whoever serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from amicus.agent.models.faults import Fault
from amicus.agent.models.logprobs import Token
from amicus.agent.models.providers import Provider
from amicus.agent.models.request import Request
from amicus.agent.models.token_budget import ReplyBudget
from amicus.agent.notices import Notices
from amicus.events import Reply


@dataclass(frozen=True)
class Capabilities:
    """What the layers above may ask of a model. They never ask which kind of backend it is.

    A model that `reasons` can weigh findings, compare outputs and be taken at its word. One that is
    `in_process` is free, and found again by its name alone. `caveat` is shown to whoever chooses it.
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
    """Sends requests to one model. It needs a `name`, `quirks` and `complete`.

    `fixed` holds the parameters that the user set. They go with every request as they are, in place of
    what Amicus would choose, and one that is None is not sent. If one is refused, the run stops.
    """

    name: str
    quirks: ModelTraits
    url: str = ""
    fixed: Mapping[str, Any] = {}
    capabilities: Capabilities = Capabilities()

    async def complete(self, request: Request) -> Completion:
        """One request, with no retry. Whatever the server does wrong is raised as a `Fault`."""

    @property
    def identity(self) -> str:
        """Keys the cache, so it holds all that shapes a reply besides the request."""
        return f"{self.name} at {self.url}" if self.url else self.name

    @property
    def listed_name(self) -> str:
        """What lists of prices and context sizes call the model."""
        return self.name

    async def prepare(self) -> None:
        """Whatever must be ready before the first request's clock starts."""
        return

    async def context_size(self) -> int | None:
        """In tokens, if it can be found out."""
        return None

    def parameters(self, request: Request) -> dict[str, Any]:
        """The optional parameters that this request would carry now."""
        sends_tools = request.callable_tools and request.native and "tools" not in self.quirks.refused
        return {"tools": request.tools} if sends_tools else {}

    def adapt(self, fault: Fault, notices: Notices) -> bool:
        """Give up the parameter that a fault names. True if the request is worth sending again.

        Tools are not given up for one fault, so that is left to the sender.
        """
        ours = fault.sent.keys() - self.fixed.keys() - {"tools"}
        return any(self.refuse(name, notices) for name in fault.parameters if name in ours)

    def refuse(self, parameter: str, notices: Notices) -> bool:
        """Send this parameter no more."""
        self.quirks.refused.add(parameter)
        outcome = "it will ask for tools in text" if parameter == "tools" else "going on without it"
        notices.say(f"{self.name} does not take '{parameter}'; {outcome}.")
        return True
