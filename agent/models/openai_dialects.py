"""OpenAI's two APIs. The choice of messages and parameters is the same for both."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import httpx2
from langchain_core.messages import BaseMessage

from amicus.agent.model_prefixes import CHAT_PREFIX
from amicus.agent.models import chat_stream, openai_responses, openai_wire
from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import Fault, FaultKind


class Dialect(NamedTuple):
    """`prefix` asks for it in a judge's name, and `streaming` is what a request for a stream adds."""

    prefix: str
    route: Literal["/v1/chat/completions", "/v1/responses"]
    streaming: Mapping[str, Any]
    write: Callable[[Sequence[BaseMessage], Mapping[str, Any]], dict[str, Any]]
    read: Callable[[bytes, Mapping[str, str]], tuple[Completion, Collection[str]]]
    join: Callable[[httpx2.Response, Callable[[str], None]], Awaitable[bytes]]

    async def read_stream(self, response: httpx2.Response, on_text: Callable[[str], None]) -> bytes:
        """The body that the same request would get without a stream."""
        try:
            if "event-stream" not in response.headers.get("content-type", ""):
                return await response.aread()
            return await self.join(response, on_text)
        except httpx2.HTTPError as error:
            raise Fault(FaultKind.TRANSIENT, f"the reply broke off ({type(error).__name__})") from None


CHAT = Dialect(
    "",
    "/v1/chat/completions",
    {"stream": True, "stream_options": {"include_usage": True}},
    openai_wire.write_request,
    openai_wire.read_completion,
    chat_stream.join_chunks,
)
RESPONSES = Dialect(
    "responses:",
    "/v1/responses",
    {"stream": True},
    openai_responses.write_request,
    openai_responses.read_response,
    openai_responses.join_events,
)
_BY_PREFIX = (RESPONSES, CHAT._replace(prefix=CHAT_PREFIX))


def dialect_of(judge: str) -> Dialect:
    """The one that the name asks for. What follows its prefix goes to the server as it is."""
    return next((dialect for dialect in _BY_PREFIX if judge.startswith(dialect.prefix)), CHAT)
