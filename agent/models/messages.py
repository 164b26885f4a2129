"""Writes a conversation as plain turns, for models and servers that have no native tool calls.

LangChain is imported inside the functions, since a rubric of checks alone does not need it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from amicus.agent.models.reply_format import CALL
from amicus.errors import Unscorable
from amicus.item import Item
from amicus.messages.transcript import image_label

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, HumanMessage


def with_images(text: str, items: Iterable[Item]) -> HumanMessage:
    """A user message with the items' images. Raises `Unscorable` for an image that is only named."""
    from langchain_core.messages import HumanMessage

    blocks: list[str | dict[str, Any]] = []
    for image in dict.fromkeys(image for item in items for image in item.images):
        if not image.can_be_sent:
            raise Unscorable(f"the item's image {image.url[:80]!r} is neither a data URL nor a web address")
        blocks.append({"type": "text", "text": f"\n{image_label(image)} is this image:"})
        blocks.append({"type": "image_url", "image_url": {"url": image.url}})
    return HumanMessage([{"type": "text", "text": text}, *blocks] if blocks else text)


def as_text(message: BaseMessage) -> str:
    """A message's text, with a line for each tool call."""
    calls = getattr(message, "tool_calls", ())
    lines = [
        f"{CALL}{call['name']} {json.dumps(call['args'], ensure_ascii=False) if call['args'] else ''}".strip()
        for call in calls
    ]
    return "\n".join(filter(None, [message.text, *lines]))


def tools_as_text(tools: Sequence[dict[str, Any]]) -> str:
    """Describes the tools, and how to call them in text."""
    lines = ["# Tools"]
    for function in (tool["function"] for tool in tools):
        schema = function["parameters"]
        arguments = json.dumps(schema["properties"], ensure_ascii=False) if schema.get("properties") else ""
        required = ", ".join(schema.get("required", ())) or "none"
        lines.append(f"- {function['name']}: {function['description']}")
        lines += [f"  Arguments (required: {required}): {arguments}"] * bool(arguments)
    lines.append(
        f"To call tools, reply with only a line `{CALL}NAME` or `{CALL}NAME {{JSON}}` for each, and wait."
    )
    return "\n".join(lines)


def flatten(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The conversation without the tool role, and with turns that alternate, as any template takes."""
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    flat: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, AIMessage):
            flat.append(AIMessage(as_text(message)) if message.tool_calls else message)
        elif flat and isinstance(flat[-1], HumanMessage):
            flat[-1] = HumanMessage(_joined(flat[-1], message))
        else:
            flat.append(HumanMessage(message.text) if isinstance(message, ToolMessage) else message)
    return flat


def _joined(first: BaseMessage, second: BaseMessage) -> str | list[str | dict[str, Any]]:
    if isinstance(first.content, str) and isinstance(second.content, str):
        return f"{first.content}\n{second.content}"
    contents = (message.content for message in (first, second))
    return [b for c in contents for b in ([{"type": "text", "text": c}] if isinstance(c, str) else c)]


def without_system(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Moves the system message to the start of the first user message."""
    from langchain_core.messages import HumanMessage

    if messages[0].type != "system":
        return list(messages)
    return [*flatten([HumanMessage(messages[0].text), messages[1]]), *messages[2:]]


def greeting() -> list[BaseMessage]:
    """The shortest prompt, for a request that only probes the server."""
    from langchain_core.messages import HumanMessage

    return [HumanMessage("Hello.")]
