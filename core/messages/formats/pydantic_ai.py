"""The requests and responses of pydantic-ai, as `all_messages()` and `all_messages_json()` give them."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import (
    Image,
    Other,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    as_json,
    json_or_text,
)

# pydantic-ai asks for a structured answer as a call of this tool, which the app never runs.
_OUTPUT_TOOL = "final_result"


def messages(raw: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Converts a response to one message, and each part of a request to a message of its own."""
    match raw:
        case {"kind": "response", "parts": list(parts)}:
            return [{"role": "assistant", "content": parts}]
        case {"kind": "request", "parts": list(parts)}:
            found = [message for entry in parts if (message := _request_message(entry))]
            # Every request of a run repeats the instructions.
            opens_run = any(isinstance(p, dict) and p.get("part_kind") == "user-prompt" for p in parts)
            has_instructions = opens_run and raw.get("instructions")
            return [{"role": "system", "content": raw["instructions"]}, *found] if has_instructions else found
    return None


def part(raw: dict[str, Any], parts: PartParser) -> Part | list[Part] | None:
    """Parses one part of a request or a response."""
    match raw:
        case {"part_kind": "text", "content": str(text)} | {"kind": "text-content", "content": str(text)}:
            return Text(text)
        case {"part_kind": "thinking" | "compaction"}:
            return Thinking(str(raw.get("content") or ""))
        case {"part_kind": "tool-call", "tool_name": name} if _is_output_tool(name):
            return Text(as_json(json_or_text(raw.get("args"))))
        case {"part_kind": "tool-call" | "builtin-tool-call", "tool_name": name}:
            return ToolCall.of(name, raw.get("args"), raw.get("tool_call_id"))
        case {"part_kind": "tool-return" | "builtin-tool-return" | "retry-prompt" as kind, "tool_name": name}:
            failed = kind == "retry-prompt" or raw.get("outcome", "success") != "success"
            return ToolResult.of(parts(raw.get("content")), raw.get("tool_call_id"), name, failed)
        case {"part_kind": "file", "content": dict(content)}:
            return parts(content)
        case {"kind": "image-url", "url": str(url)}:
            return Image(url)
        case {"kind": "binary", "media_type": str(kind), "data": str(data)} if kind.startswith("image/"):
            return Image.of(kind, data)
        case {"kind": "binary" | "audio-url" | "video-url" | "document-url"}:
            return Other({"attachments": [raw]})
    return None


def _is_output_tool(name: object) -> bool:
    """Whether this is `final_result`, or the tool for one output type, such as `final_result_City`."""
    return name == _OUTPUT_TOOL or str(name).startswith(f"{_OUTPUT_TOOL}_")


def _request_message(entry: object) -> dict[str, Any] | None:
    match entry:
        case {"part_kind": "tool-return", "tool_name": name} if _is_output_tool(name):
            return None
        case {"part_kind": "tool-return" | "retry-prompt", "tool_name": str(name)} if not _is_output_tool(
            name
        ):
            return {"role": "tool", "content": [entry]}
        case {"part_kind": "system-prompt" | "instruction", "content": content}:
            return {"role": "system", "content": content}
        case {"part_kind": "user-prompt", "content": content}:
            return {"role": "user", "content": content}
        case {"part_kind": "retry-prompt" | "retry-feedback", "content": content}:
            return {"role": "user", "content": content if isinstance(content, str) else as_json(content)}
    # The rest is what the framework tells the model, such as a change of its settings.
    return {"role": "system", "content": as_json(entry)}
