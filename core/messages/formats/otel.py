"""The parts of OpenTelemetry's GenAI messages."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Image, Part, Text, ToolCall, ToolResult


def are_choices(messages: list[Any]) -> bool:
    """Whether the messages are alternative choices, each with its own finish reason."""
    return len(messages) > 1 and all(
        isinstance(m, dict) and m.get("role") == "assistant" and m.keys() >= {"parts", "finish_reason"}
        for m in messages
    )


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one part of a message."""
    match raw:
        case {"type": "text", "content": str(text)}:
            return Text(text)
        case {"type": "server_tool_call", "name": name, "server_tool_call": arguments}:
            return ToolCall.of(name, arguments, raw.get("id"))
        case {"type": "server_tool_call_response", "server_tool_call_response": response}:
            return ToolResult.of(parts(response), raw.get("id"))
        case {"type": "tool_call_response"}:
            return ToolResult.of(
                parts(raw.get("response", raw.get("result"))), raw.get("id"), raw.get("name")
            )
        case {"type": "blob", "modality": "image", "content": str(data)}:
            return Image.of(raw.get("mime_type"), data)
        case {"type": "uri" | "file", "modality": "image"}:
            return Image(str(raw.get("uri") or raw.get("file_id")))
    return None
