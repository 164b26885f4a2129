"""Reads a LangChain message into a `Reply`, and puts the model's turn back as the model wrote it.

Providers sign a model's thinking, and refuse a tool's result if the call comes back without it. A reply
carries its turn in `echo`, as JSON, so that the turn survives the cache and a resume.
"""

import base64
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.logprobs import tokens_in
from amicus.events import Call, Reply
from amicus.usage import Usage

_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_KEY, _BYTES = "langchain", "$bytes"
# By these an integration tells its own blocks from another provider's.
_ORIGIN = ("model_provider", "model_name", "output_version")
_CALLS = ("tool_use", "tool_call", "function_call")


def completion_of(message: AIMessage) -> Completion:
    """The reply in a message. LangChain counts cached tokens as input, and thinking as output."""
    about = message.response_metadata
    counts: Mapping[str, Any] = message.usage_metadata or {}
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    thoughts = (
        block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"
    )
    reply = Reply(
        text=str(message.text),
        calls=[Call(id=c["id"] or "", name=c["name"] or "", arguments=c["args"] or {}) for c in calls],
        refusal=str(message.additional_kwargs.get("refusal") or ""),
        reasoning="".join(thoughts),
        thinking_tokens=_count(counts.get("output_token_details"), "reasoning"),
        echo=_echo_of(message) if calls else {},
        usage=_usage(counts),
        served_model=_once(about.get("model_name") or about.get("model") or ""),
        service_tier=_service_tier(about),
    )
    logprobs = about.get("logprobs")
    tokens = tokens_in({"content": logprobs} if isinstance(logprobs, list) else logprobs)
    return Completion(reply, tokens, about.get("headers", {}), _finish_reason(message))


def _usage(counts: Mapping[str, Any]) -> Usage:
    tokens = partial(_count, counts.get("input_token_details"))
    # Writes to the cache come as a total, by how long they are kept, or both.
    for_an_hour = tokens("ephemeral_1h_input_tokens")
    return Usage(
        requests=1,
        input_tokens=counts.get("input_tokens", 0),
        output_tokens=counts.get("output_tokens", 0),
        cache_read_tokens=tokens("cache_read"),
        cache_write_tokens=max(tokens("cache_creation"), tokens("ephemeral_5m_input_tokens") + for_an_hour),
        cache_write_1h_tokens=for_an_hour,
    )


def _count(details: Mapping[str, int | None] | None, name: str) -> int:
    """ChatOpenAI puts the service tier before the name, as in `flex_cache_read`."""
    return max((count or 0 for key, count in (details or {}).items() if key.endswith(name)), default=0)


def _service_tier(about: Mapping[str, Any]) -> str:
    """OpenAI, Anthropic and Bedrock each put it in another place."""
    tier = (
        about.get("service_tier")
        or (about.get("usage") or {}).get("service_tier")
        or about.get("serviceTier")
    )
    return _once((tier.get("type") if isinstance(tier, Mapping) else tier) or "")


def _once(name: object) -> str:
    """LangChain joins a name that several chunks of a stream repeat, as in "flexflex"."""
    return re.sub(r"^(.{3,}?)\1+$", r"\1", str(name))


def _finish_reason(message: AIMessage) -> str | None:
    about = message.additional_kwargs | message.response_metadata
    if (about.get("prompt_feedback") or {}).get("block_reason"):
        return "prompt_blocked"
    given = [about[key] for key in _FINISH_KEYS if key in about]
    reason = next(filter(None, given), "")
    # Some models give a member of their SDK's enum.
    return str(getattr(reason, "name", reason)) if given else None


def _echo_of(message: AIMessage) -> dict[str, Any]:
    """What `restored` needs."""
    origin = {key: value for key, value in message.response_metadata.items() if key in _ORIGIN}
    turn = {"content": message.content, "additional_kwargs": message.additional_kwargs}
    return {_KEY: _packed(turn | {"response_metadata": origin})}


def is_from_text(message: BaseMessage) -> bool:
    """Whether a turn holds calls that were read from the model's text, and so have no signature."""
    return isinstance(message, AIMessage) and bool(message.tool_calls) and not _turn(message)


def restored(message: BaseMessage) -> BaseMessage:
    """The turn with the model's own content blocks, less any calls that were not run."""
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
