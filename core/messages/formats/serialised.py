"""Amicus's own format: the parts that `Message.written` serialises."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Other, Part, Refusal, Thinking, ToolResult


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one serialised part that the other formats do not cover."""
    match raw:
        case {"type": "thinking", "text": str(text)}:
            return Thinking(text)
        case {"type": "refusal", "text": str(text)}:
            return Refusal(text)
        case {"type": "tool_result", "content": content, "id": id_}:
            return ToolResult.of(parts(content), id_, raw.get("name"), raw.get("error"))
        case {"type": "other", "value": value}:
            return Other(value)
    return None
