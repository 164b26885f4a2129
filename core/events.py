"""The events of a trace, which the store, the displays and users' hooks read."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from amicus.evidence import Evidence
from amicus.usage import Usage
from amicus.verdict import Verdict


class Call(BaseModel):
    """A tool call by the judge. `arguments` is text where the judge wrote no valid JSON object."""

    id: str = ""
    name: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Reply(BaseModel):
    """One response from the judge's model.

    `odds` holds the token probabilities at each score. `echo` holds provider fields that must be sent back
    with this message, such as Gemini's thought signatures. `thinking_tokens` are included in the output
    tokens. `served_model` and `service_tier` are as the provider reports them, and decide the price.
    """

    text: str = ""
    calls: list[Call] = []
    cut_short: bool = False
    refusal: str = ""
    odds: dict[str, dict[str, float]] = {}
    reasoning: str = ""
    thinking_tokens: int = Field(0, exclude_if=lambda tokens: not tokens)
    echo: dict[str, Any] = {}
    usage: Usage = Usage()
    served_model: str = Field("", exclude_if=lambda name: not name)
    service_tier: str = Field("", exclude_if=lambda name: not name)


class TextMessage(BaseModel):
    """A message of a prompt, as it is stored in a trace."""

    role: str
    content: str


class _Step(BaseModel):
    """The fields of every event.

    `item` is None for an event of the whole run. `thread` names one of the item's conversations with the
    judge.
    """

    item: str | None = None
    thread: str = ""
    at: float = Field(default_factory=time.time)


class Started(_Step):
    """A run begins or resumes, with `done` of its `total` items already scored."""

    kind: Literal["start"] = "start"
    total: int
    done: int


class Prompted(_Step):
    """A turn of the judge begins. `messages` are those added since its last turn."""

    kind: Literal["prompt"] = "prompt"
    model: str
    messages: list[TextMessage]
    tools: list[str] = []


class Replied(_Step):
    """The judge's model answered, or its reply was found in the cache."""

    kind: Literal["reply"] = "reply"
    key: str
    model: str
    reply: Reply
    seconds: float
    source: Literal["judge", "cache"] = "judge"


class Streamed(_Step):
    """A chunk of a streamed reply in a chat. A `retry` event discards the chunks since the last `prompt`."""

    kind: Literal["text"] = "text"
    text: str


class Retried(_Step):
    """A request failed, and will be sent again after `seconds`."""

    kind: Literal["retry"] = "retry"
    cause: str
    seconds: float


class Waited(_Step):
    """The rate limiter held a request back."""

    kind: Literal["wait"] = "wait"
    seconds: float


class ToolCalled(_Step):
    """A tool call began."""

    kind: Literal["tool_call"] = "tool_call"
    key: str
    call: Call


class ToolAnswered(_Step):
    """A tool call ended, with evidence or with an error."""

    kind: Literal["tool_result"] = "tool_result"
    key: str
    tool: str
    evidence: Evidence | None = None
    error: str | None = None
    seconds: float


class Decided(_Step):
    """An item got its verdict."""

    kind: Literal["verdict"] = "verdict"
    verdict: Verdict


Event = Started | Prompted | Replied | Streamed | Retried | Waited | ToolCalled | ToolAnswered | Decided
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
