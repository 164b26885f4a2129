"""One turn of a judge, whatever model or server will answer it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from amicus.agent.models.logprobs import Token
from amicus.agent.models.messages import as_text, flatten, tools_as_text
from amicus.agent.models.reply_format import ReplyFormat
from amicus.events import Reply
from amicus.item import digest

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


@dataclass(frozen=True)
class Request:
    """What a model is asked.

    Attributes:
        form: The score lines that the reply must have. None if the reply is free text.
        tools: OpenAI function definitions.
        reply_tokens: The tokens that the reply needs, without any thinking.
        more_room: The last reply was cut short, so this one gets a higher limit.
        most_reply: The tokens that the prompt leaves in the context.
        whole: An empty or cut reply is not to be kept.
        native: The tools go as functions. Otherwise they are described in the prompt.
        repair: The last reply could not be parsed.
        draw: Tells apart requests that must not share a cached reply, such as samples.
        prose: The reply may follow the form, and need not.
        on_text: Asks for a stream, and gets its pieces.
        interpret: Adds to a reply the calls and probabilities that its text and tokens hold.
    """

    messages: Sequence["BaseMessage"]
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
        """The names of the tools that the reply may call."""
        return [tool["function"]["name"] for tool in self.tools] if self.may_call else []

    @property
    def in_text(self) -> list["BaseMessage"]:
        """The conversation for a model that takes no functions. Its first message describes the tools."""
        first, *rest = flatten(self.messages)
        if self.tools and isinstance(first.content, str):
            first = first.model_copy(update={"content": f"{first.content}\n\n{tools_as_text(self.tools)}"})
        return [first, *rest]

    @property
    def consulted(self) -> set[str]:
        """The tools that the judge has called so far."""
        return {call["name"] for message in self.messages for call in getattr(message, "tool_calls", ())}

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        """Each message's role and text."""
        return [(message.type, as_text(message)) for message in self.messages]

    @cached_property
    def images(self) -> list[dict[str, Any]]:
        """The image blocks of all messages."""
        contents = (message.content for message in self.messages if isinstance(message.content, list))
        return [b for blocks in contents for b in blocks if isinstance(b, dict) and b["type"] == "image_url"]

    def is_met_by(self, reply: Reply) -> bool:
        """Whether the reply may be kept, and used again."""
        return not self.whole or (bool(reply.text.rpartition("</think>")[2].strip()) and not reply.cut_short)

    def key(self, judge: str) -> str:
        """A digest for the cache. It leaves out the parameters sent, which change as refusals come in."""
        options = self.may_call, self.temperature, self.reply_tokens, self.more_room, self.logprobs, self.draw
        return digest(judge, self.texts, self.tools, self.form and self.form.template, options, *self.images)
