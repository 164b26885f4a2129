"""Keeps a LangChain model's turn as JSON, and puts it back as the model wrote it.

Providers sign a model's thinking, and refuse a tool's result if the call comes back without it. A reply
carries its turn in `echo`, so that it also survives the cache and a resume.
"""

import base64
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

_KEY, _BYTES = "langchain", "$bytes"
# By these an integration tells its own blocks from another provider's.
_ORIGIN = ("model_provider", "model_name", "output_version")
_CALLS = ("tool_use", "tool_call", "function_call")


def echo_of(message: AIMessage) -> dict[str, Any]:
    """What `restored` needs."""
    origin = {key: value for key, value in message.response_metadata.items() if key in _ORIGIN}
    turn = {"content": message.content, "additional_kwargs": message.additional_kwargs}
    return {_KEY: _packed(turn | {"response_metadata": origin})}


def is_made_up(message: BaseMessage) -> bool:
    """Whether a turn holds calls that were read from the model's text, and so have no signature."""
    return isinstance(message, AIMessage) and bool(message.tool_calls) and not _turn(message)


def restored(message: BaseMessage) -> BaseMessage:
    """With the model's own blocks, less any calls that were not run."""
    if not (isinstance(message, AIMessage) and (packed := _turn(message))):
        return message
    turn, run = _unpacked(packed), {call["id"] for call in message.tool_calls}
    if isinstance(turn["content"], list):
        turn["content"] = [block for block in turn["content"] if not _is_other_call(block, run)]
    return message.model_copy(update=turn)


def _turn(message: AIMessage) -> Any:
    return message.additional_kwargs.get("echo", {}).get(_KEY)


def _is_other_call(block: object, ids: set[str | None]) -> bool:
    is_call = isinstance(block, dict) and block.get("type") in _CALLS
    return is_call and isinstance(block, dict) and block.get("call_id", block.get("id")) not in ids


def _packed(value: Any) -> Any:
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {str(key): _packed(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_packed, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_BYTES}:
            return base64.b64decode(value[_BYTES])
        return {key: _unpacked(inner) for key, inner in value.items()}
    return list(map(_unpacked, value)) if isinstance(value, list) else value
