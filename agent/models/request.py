"""One turn of a judge, whatever model or server will answer it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from amicus.agent.models.logprobs import Token
from amicus.agent.models.messages import as_text, flatten, tools_as_text
from amicus.agent.models.reply_format import ReplyFormat
from amicus.events import Reply
from amicus.item import digest


@dataclass(frozen=True)
class Request:
    """`tools` are OpenAI function definitions. `form` is None where the reply is free text.

    `draw` tells apart requests that must not share a reply, such as samples. `repair` marks a
    request that follows a reply that could not be read. With `prose` the reply may follow the form,
    and need not. `on_text` asks for a stream, and gets its pieces. `interpret` adds to a reply what
    its text and tokens hold. `most_reply` is the room that the prompt leaves in the context.
    A reply that must be `whole` is not kept if it is empty or cut. Unless the request is `native`, its
    tools are offered in text.
    """

    messages: Sequence[BaseMessage]
    form: ReplyFormat | None = None
    tools: Sequence[dict[str, Any]] = ()
    may_call: bool = True
    temperature: float = 0
    reply_tokens: int = 512
    more_room: bool = False
    most_reply: int | None = None
    whole: bool = False
    native: bool = True
    repair: bool = False
    logprobs: bool = True
    draw: str = ""
    prose: bool = False
    on_text: Callable[[str], None] | None = None
    interpret: Callable[["Request", Reply, Sequence[Token]], Reply] | None = None

    @property
    def callable_tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.tools] if self.may_call else []

    @property
    def in_text(self) -> list[BaseMessage]:
        """The conversation for a model that takes no functions. Its first message describes the tools."""
        first, *rest = flatten(self.messages)
        if self.tools and isinstance(first.content, str):
            first = first.model_copy(update={"content": f"{first.content}\n\n{tools_as_text(self.tools)}"})
        return [first, *rest]

    @property
    def consulted(self) -> set[str]:
        turns = (message for message in self.messages if isinstance(message, AIMessage))
        return {call["name"] for turn in turns for call in turn.tool_calls}

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        return [(message.type, as_text(message)) for message in self.messages]

    @cached_property
    def images(self) -> list[dict[str, Any]]:
        contents = (message.content for message in self.messages if isinstance(message.content, list))
        return [b for blocks in contents for b in blocks if isinstance(b, dict) and b["type"] == "image_url"]

    def is_met_by(self, reply: Reply) -> bool:
        """Whether the reply may be kept, and used again."""
        return not self.whole or (bool(reply.text.rpartition("</think>")[2].strip()) and not reply.cut_short)

    def key(self, judge: str) -> str:
        """Names what is asked, not how it goes over the wire, which changes as quirks are learned."""
        options = self.may_call, self.temperature, self.reply_tokens, self.more_room, self.logprobs, self.draw
        return digest(judge, self.texts, self.tools, self.form and self.form.template, options, *self.images)
