"""Amazon Bedrock's Converse API."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Image, Other, Part, Thinking, ToolCall, ToolResult


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the message in a Converse response."""
    match raw:
        case {"output": {"message": {"role": _} as message}}:
            return [message]
    return None


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one content block."""
    match raw:
        case {"toolUse": {"name": name} as call}:
            return ToolCall.of(name, call.get("input"), call.get("toolUseId"))
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            return ToolResult.of(parts(result.get("content")), result.get("toolUseId"), error=failed)
        case {"reasoningContent": {"reasoningText": {"text": str(text)}}}:
            return Thinking(text)
        case {"reasoningContent": _}:
            return Thinking("")
        case {"image": {"format": kind, "source": dict(source)}}:
            data = source.get("bytes")
            return Image.of(f"image/{kind}", data) if isinstance(data, str) else Image(str(source))
        case {"json": value} if len(raw) == 1:
            return Other(value)
    return None
