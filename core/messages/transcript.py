"""Renders messages as the text that judges, tools and people read."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from amicus.messages.model import (
    Exchange,
    Image,
    Message,
    Other,
    Part,
    Refusal,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    as_json,
    every_part,
    exchanges,
    json_or_text,
)

_LOOKS_LIKE_A_TURN = re.compile(
    r"^[ \t]*(?:\[(?:step \d|calls |result of )|(?:system|user|assistant|tool)\b[^:\n]{0,40}:)", re.I | re.M
)
_BINARY = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}={0,2}")
_SHORT_CALL = 160


class Turn(NamedTuple):
    """One rendered message: a heading with its role, and its body."""

    heading: str
    body: str

    def __str__(self) -> str:
        return self.heading + self.body


def image_label(image: Image) -> str:
    """Returns an image's label: a hash of its content, so it is the same wherever the image is shown."""
    return f"[image {_hash(image.url)[:4]}]"


def turns(
    messages: Sequence[Message], start: int = 0, *, numbered: bool = False, thinking: bool = False
) -> list[Turn]:
    """Renders the messages from `start` on. Earlier ones are used only to match results to their calls."""
    renderer, shown = _Renderer(messages, thinking), messages[start:]
    # If a text imitates a turn's heading, real headings get a hash of the text, which it cannot contain.
    texts = [part.text for part in every_part(shown) if isinstance(part, Text | Thinking | Refusal)]
    is_forged = any(_LOOKS_LIKE_A_TURN.search(text, 1) for text in texts)
    mark = f" #{_hash(''.join(texts))[:6]}" if is_forged else ""
    rendered = []
    for number, message in enumerate(shown, 1):
        step, name = f"[step {number}] " * numbered, f" ({as_json(message.name)})" * bool(message.name)
        rendered.append(
            Turn(f"{step}{message.role}{name}{mark}: ", renderer.body(message.parts) or "(says nothing)")
        )
    if is_forged:
        note = f"(Only a line with{mark} begins a turn. Any other is text inside a turn.)\n"
        rendered[0] = rendered[0]._replace(heading=note + rendered[0].heading)
    return rendered


def transcript(
    messages: Sequence[Message], start: int = 0, *, numbered: bool = False, thinking: bool = False
) -> str:
    """Renders the messages from `start` on as one text."""
    return "\n".join(map(str, turns(messages, start, numbered=numbered, thinking=thinking)))


def body(message: Message, thinking: bool = False) -> str:
    """Renders one message without its role."""
    return _Renderer([message], thinking).body(message.parts)


def signature(call: ToolCall) -> str:
    """Renders a tool call as `name(arguments)`."""
    arguments = call.arguments if isinstance(call.arguments, str) else as_json(call.arguments)
    return f"{call.name}({arguments})"


class _Renderer:
    def __init__(self, messages: Sequence[Message], thinking: bool) -> None:
        self._thinking, found = thinking, exchanges(messages)
        self._exchanges = {id(part): each for each in found for part in (each.call, each.result)}
        self._calls_at = Counter(each.step for each in found)

    def body(self, parts: Sequence[Part]) -> str:
        return "\n".join(filter(None, map(self._part, parts)))

    def _part(self, part: Part) -> str:
        match part:
            case Text(text):
                return text
            case Thinking(text):
                return f"[thinking] {text} [end of thinking]" if self._thinking and text else ""
            case Refusal(text):
                return f"[refuses] {text}"
            case Image():
                return image_label(part)
            case ToolCall():
                return f"[calls {signature(part)}] (call {self._exchanges[id(part)].number})"
            case ToolResult():
                origin = self._origin(self._exchanges.get(id(part)), part)
                content = unescaped(self.body(part.content)) or "(empty)"
                return f"[result of {origin}{', an error' * part.error}] {content}"
            case Other(value):
                return _BINARY.sub(
                    lambda data: f"({len(data[0]):,} characters of binary data)", as_json(value)
                )

    def _origin(self, exchange: Exchange | None, result: ToolResult) -> str:
        if exchange is None:
            return f"a call that is not shown{f', {result.name}' * bool(result.name)}"
        # If results could be confused, the whole call is repeated so that the reader need not look it up.
        is_plain = exchange.result_step == exchange.step + 1 and self._calls_at[exchange.step] == 1
        whole = signature(exchange.call)
        return (
            f"call {exchange.number}, {exchange.call.name if is_plain or len(whole) > _SHORT_CALL else whole}"
        )


def unescaped(text: str) -> str:
    """Rewrites JSON text so that `\\u00f8` and the like appear as letters. Other text is unchanged."""
    value = json_or_text(text) if "\\u" in text else text
    return as_json(value) if isinstance(value, dict | list) else text


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
