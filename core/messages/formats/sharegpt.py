"""ShareGPT's turns."""

from typing import Any

from amicus.messages.formats.chat import ROLES
from amicus.messages.model import json_or_text


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the turns under `conversations`."""
    match raw:
        case {"conversations": list(turns)}:
            return turns
    return None


def message(raw: dict[str, Any]) -> dict[str, Any] | None:
    """Converts a turn that has `from` and `value`."""
    match raw:
        case {"from": "function_call" | "tool_call", "value": calls}:
            return {"role": "assistant", "tool_calls": json_or_text(calls)}
        case {"from": "function_response" | "tool_response", "value": result}:
            return {"role": "tool", "content": result}
        case {"from": "chatgpt" | "bing" | "bard", "value": text}:
            return {"role": "assistant", "content": text}
        case {"from": str(role), "value": text} if role.lower() in ROLES:
            return {"role": role, "content": text}
    return None
