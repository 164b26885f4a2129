"""LangChain's messages, as objects, as a LangGraph state or a LangSmith run dumps them, and as pairs."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import NO_IMAGE, Image, Part, Thinking, ToolCall, ToolResult

_TYPES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_TYPES |= {role: role for role in ("system", "tool", "function")}


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the message in a model's result."""
    match raw:
        case {"generations": [[dict(only)]] | [dict(only)]} if only.keys() & {"message", "text"}:
            return [only.get("message") or {"role": "assistant", "content": only["text"]}]
    return None


def message(raw: dict[str, Any]) -> dict[str, Any] | None:
    """Converts a dumped message to OpenAI's chat format."""
    match raw:
        case {"lc": 1, "id": [*_, str(kind)], "kwargs": dict(fields)} if "Message" in kind:
            from langchain_core.messages import convert_to_messages

            return _flat(convert_to_messages([raw])[0].model_dump() | fields)
        case {"type": str(kind), "data": {"content": _} as fields} if kind in _TYPES:
            return _flat(fields | {"type": kind})
        case {"type": str(kind), "content": _} if kind in _TYPES:
            return _flat(raw)
        case {"type": str(kind), "additional_kwargs": dict()} if kind in _TYPES:
            return _flat({"content": ""} | raw)
        case {"role": role, "additional_kwargs": dict()}:
            return _flat({"content": None} | raw | {"type": str(role)})
    return None


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """Merges in `additional_kwargs`, the provider's own fields, unless LangChain has parsed them already."""
    own = {name: value for name, value in fields.items() if value or name == "content"}
    provided = dict(fields.get("additional_kwargs") or {})
    if own.keys() & {"tool_calls", "invalid_tool_calls"}:
        provided |= {"tool_calls": None, "function_call": None}
    return {"role": _TYPES.get(fields["type"], fields["type"]), **provided, **own}


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one content block."""
    match raw:
        case {"type": "tool_call" | "function_call" | "server_tool_call", "name": name}:
            arguments = raw.get("args", raw.get("arguments"))
            return ToolCall.of(name, arguments, raw.get("call_id") or raw.get("id"))
        case {"type": "server_tool_result"}:
            failed = raw.get("status") == "error"
            return ToolResult.of(parts(raw.get("output")), raw.get("tool_call_id"), error=failed)
        case {"type": "reasoning"}:
            return Thinking(str(raw.get("reasoning") or raw.get("text") or raw.get("content") or ""))
        case {"type": "reasoning_content", "reasoning_content": dict(reasoning)}:
            return Thinking(str(reasoning.get("text", "")))
        case {"type": "image", "base64": str(data)} | {"type": "image", "data": str(data)}:
            return Image.of(raw.get("mime_type") or raw.get("mimeType"), data)
        case {"type": "image"}:
            return Image(str(raw.get("url") or raw.get("image") or raw.get("file_id") or NO_IMAGE.url))
    return None
