"""OpenInference's messages, whose fields are spelled `message.role` or nested that way."""

from typing import Any

from amicus.messages.dotted_keys import unflatten


def message(raw: dict[str, Any]) -> dict[str, Any] | None:
    """Converts one message, with its contents and tool calls."""
    match unflatten(raw) if "message.role" in raw else raw:
        case {"message": {"role": _} as fields} as whole if len(whole) == 1:
            contents = [_content(_inside(entry, "message_content")) for entry in fields.get("contents") or ()]
            calls = [_inside(entry, "tool_call") for entry in fields.get("tool_calls") or ()]
            if name := fields.get("function_call_name"):
                calls.append({"name": name, "arguments": fields.get("function_call_arguments_json")})
            return {**fields, "content": contents or fields.get("content"), "tool_calls": calls}
    return None


def _inside(entry: object, key: str) -> object:
    return unflatten(entry).get(key, entry) if isinstance(entry, dict) else entry


def _content(entry: object) -> object:
    match entry:
        case {"image": {"image": {"url": url}} | {"url": url}}:
            return {"type": "image", "url": url}
    return entry
