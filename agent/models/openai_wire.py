"""Messages and completions as OpenAI's chat API writes them.

A reply is read from raw bytes. The SDK builds an object for every alternative of every token, and
LangChain drops the fields that some providers need back.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import classify
from amicus.agent.models.finish_reasons import is_complete
from amicus.agent.models.logprobs import tokens_in
from amicus.events import Call, Reply
from amicus.usage import Usage

_ROLES = {"human": "user", "ai": "assistant"}
_ECHOED = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")


class _Choice(msgspec.Struct):
    message: dict[str, Any] | None = None
    finish_reason: str | msgspec.UnsetType | None = msgspec.UNSET
    logprobs: msgspec.Raw = msgspec.Raw(b"null")
    error: Any = None


def write_request(messages: Sequence[BaseMessage], parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {"messages": list(map(written, messages)), **parameters}


def written(message: BaseMessage) -> dict[str, Any]:
    """A message of a request."""
    sent: dict[str, Any] = {"role": _ROLES.get(message.type, message.type), "content": message.content}
    if isinstance(message, ToolMessage):
        sent["tool_call_id"] = message.tool_call_id
    echo = message.additional_kwargs.get("echo", {})
    sent |= {key: echo[key] for key in _ECHOED if key in echo}
    if isinstance(message, AIMessage) and message.tool_calls:
        sent |= {
            "content": message.content or None,
            "tool_calls": list(map(_written_call, message.tool_calls)),
        }
        for call, extra in zip(sent["tool_calls"], echo.get("calls", []), strict=False):
            call |= {"extra_content": extra} if extra else {}
    return sent


def _written_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
    return {"type": "function", "id": call["id"], "function": function}


def read_completion(body: bytes, headers: Mapping[str, str]) -> tuple[Completion, Collection[str]]:
    """Also gives the body's keys, which tell some servers apart. Raises a `Fault` if it holds no reply."""
    try:
        parts = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        choice = msgspec.json.decode(parts["choices"], type=list[_Choice])[0]
        usage = msgspec.json.decode(parts.get("usage", b"null"), type=dict[str, Any] | None)
        reply = _reply(choice, usage or {})
        model, tier = (msgspec.json.decode(parts.get(key, b"null")) for key in ("model", "service_tier"))
        reply.served_model = str(model or "")
        reply.service_tier = str(tier or (usage or {}).get("service_tier") or "")
    except (msgspec.MsgspecError, LookupError, ValueError, AttributeError, TypeError):
        raise classify(200, body.decode(errors="replace"), headers) from None
    if choice.error:
        raise classify(200, json.dumps({"error": choice.error}), headers)
    finish = None if choice.finish_reason is msgspec.UNSET else choice.finish_reason or ""
    return Completion(reply, tokens_in(choice.logprobs), headers, finish), parts.keys()


def _reply(choice: _Choice, usage: Mapping[str, Any]) -> Reply:
    if choice.message is None and is_complete(choice.finish_reason or "stop"):
        raise ValueError("no message")
    said, read = choice.message or {}, usage.get("prompt_tokens") or 0
    listed = usage.get("completion_tokens") or 0
    # Gemini counts thinking only in the total.
    unlisted = max((usage.get("total_tokens") or 0) - read - listed, 0) if read else 0
    thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    content, calls = said.get("content") or "", said.get("tool_calls") or []
    echo = {key: said[key] for key in _ECHOED if said.get(key)}
    cached = usage.get("prompt_tokens_details") or {}
    return Reply(
        text=content if isinstance(content, str) else str(AIMessage(content).text),
        calls=list(map(_call, calls)),
        refusal=str(said.get("refusal") or ""),
        reasoning=str(said.get("reasoning_content") or said.get("reasoning") or ""),
        thinking_tokens=max(thought, unlisted),
        echo=echo | {"calls": [call.get("extra_content") for call in calls]} if calls else {},
        usage=Usage(
            requests=1,
            input_tokens=read,
            output_tokens=listed + unlisted,
            cache_read_tokens=cached.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
            cache_write_tokens=cached.get("cache_write_tokens")
            or usage.get("cache_creation_input_tokens")
            or 0,
        ),
    )


def _call(call: Mapping[str, Any]) -> Call:
    function = call.get("function") or {}
    given = function.get("arguments") or {}
    arguments = given if isinstance(given, dict | str) else json.dumps(given)
    return Call(id=str(call.get("id") or ""), name=function.get("name") or "", arguments=arguments)
