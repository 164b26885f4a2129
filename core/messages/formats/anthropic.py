"""Anthropic's content blocks."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Image, Part, Text, Thinking, ToolCall, ToolResult


def part(raw: dict[str, Any], parts: PartParser) -> Part | list[Part] | None:
    """Parses one content block."""
    match raw:
        case {"type": "tool_use", "name": name, "arguments": arguments, "result": result}:
            # Inspect keeps the result of a provider's own tool with its call.
            call, error = ToolCall.of(name, arguments, raw.get("id")), raw.get("error")
            return [call, ToolResult.of(parts(error or result), call.id, name, error)]
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use", "name": name}:
            return ToolCall.of(name, raw.get("input"), raw.get("id"))
        case {"tool_use_id": id_}:
            return ToolResult.of(parts(raw.get("content")), id_, error=raw.get("is_error"))
        case {"type": "thinking", "thinking": str(text)}:
            return Thinking(text)
        case {"type": "redacted_thinking"}:
            return Thinking("")
        case {"type": "image", "source": {"data": str(data)} as source}:
            return Image.of(source.get("media_type"), data)
        case {"type": "image", "source": dict(source)}:
            return Image(str(source.get("url") or source.get("file_id")))
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return Text("\n".join(filter(None, [raw.get("title"), raw.get("context"), text])))
    return None
