"""Requests and replies as OpenAI's Responses API writes them.

Nothing is kept at the provider, so each request holds the whole conversation, with its reasoning items.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import httpx2
import msgspec
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.agent.models.logprobs import Token, tokens_in
from amicus.agent.models.user_params import LENGTH_NAMES
from amicus.events import Call, Reply
from amicus.usage import Usage

_SHORTEST_LIMIT = 16
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def write_request(messages: Sequence[BaseMessage], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`parameters` may have the names of the chat API, so that a user's settings serve for both."""
    body = {"store": False, **parameters}
    for name in sorted(LENGTH_NAMES & body.keys()):
        limit = body.pop(name)
        body["max_output_tokens"] = _SHORTEST_LIMIT if limit == 1 else limit
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort} | body.get("reasoning", {})
    if verbosity := body.pop("verbosity", None):
        body["text"] = {"verbosity": verbosity} | body.get("text", {})
    wanted = {
        "reasoning.encrypted_content": body.pop("encrypted_content", False),
        "message.output_text.logprobs": body.pop("logprobs", False),
    }
    if included := [name for name, is_wanted in wanted.items() if is_wanted]:
        body.setdefault("include", included)
    if "tools" in body:
        # Here a schema is strict by default, which makes every argument a required one.
        body["tools"] = [{"type": "function", "strict": False, **tool["function"]} for tool in body["tools"]]
    return {"input": [item for message in messages for item in _items(message, body["store"])], **body}


def _items(message: BaseMessage, stored: bool) -> Iterator[dict[str, Any]]:
    if isinstance(message, ToolMessage):
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": str(message.text)}
    elif isinstance(message, AIMessage):
        yield from _turn(message, stored)
    else:
        content = message.content if isinstance(message.content, str) else list(map(_part, message.content))
        yield {"role": "user" if message.type == "human" else message.type, "content": content}


def _part(block: Any) -> dict[str, Any]:
    if isinstance(block, dict) and block["type"] == "image_url":
        image = block["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {"type": "input_text", "text": block if isinstance(block, str) else block["text"]}


def _turn(message: AIMessage, stored: bool) -> Iterator[dict[str, Any]]:
    """An item with an id must come with the reasoning that led to it, so it is all of them or none."""
    given = message.additional_kwargs.get("echo", {}).get("output", [])
    thoughts = [item for item in given if item["type"] == "reasoning"]
    if not (stored or all(item.get("encrypted_content") or item.get("content") for item in thoughts)):
        given = []
    calls = {
        call["id"]: {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": json.dumps(call["args"], ensure_ascii=False),
        }
        for call in message.tool_calls
    }
    if not any(item.get("call_id") in calls for item in given):
        yield from [{"role": "assistant", "content": str(message.text)}] * bool(message.text)
        given = []
    # The message is what counts: a long turn may have been shortened since.
    text = str(message.text)
    for item in given:
        if item["type"] == "reasoning":
            yield item
        elif item["type"] == "message" and text:
            yield item | {"content": [{"type": "output_text", "text": text, "annotations": []}]}
            text = ""
        elif item.get("call_id") in calls:
            yield item | calls.pop(item["call_id"])
    yield from calls.values()


def read_response(body: bytes, headers: Mapping[str, str]) -> tuple[Completion, Collection[str]]:
    """Also gives the body's keys. Raises a `Fault` if it holds no reply."""
    try:
        response = msgspec.json.decode(body)
        if response.get("error"):
            raise _failure(response["error"], headers)
        return completion_of(response, headers), response.keys()
    except (msgspec.MsgspecError, LookupError, ValueError, AttributeError, TypeError):
        raise classify(200, body.decode(errors="replace"), headers) from None


def completion_of(response: Mapping[str, Any], headers: Mapping[str, str]) -> Completion:
    output, usage = response["output"], response.get("usage") or {}
    text, refusal = "", ""
    tokens: list[Token] = []
    for message in (item for item in output if item["type"] == "message"):
        if text:
            text += "\n"
            tokens += [Token("\n")] * bool(tokens)
        for part in message.pop("content"):
            text, refusal = text + (part.get("text") or ""), refusal + (part.get("refusal") or "")
            tokens += tokens_in({"content": part.get("logprobs")})
    calls = [
        Call(id=item.get("call_id") or "", name=item.get("name") or "", arguments=item.get("arguments") or {})
        for item in output
        if item["type"] == "function_call"
    ]
    thoughts = (item.get("content") or item.get("summary") for item in output if item["type"] == "reasoning")
    finish = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
    cached = usage.get("input_tokens_details") or {}
    reply = Reply(
        text=text,
        calls=calls,
        refusal=refusal,
        reasoning="\n".join(part.get("text", "") for parts in thoughts for part in parts or ()),
        thinking_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
        echo={"output": output} if calls else {},
        usage=Usage(
            requests=1,
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=cached.get("cached_tokens") or 0,
            cache_write_tokens=cached.get("cache_write_tokens") or 0,
        ),
        served_model=str(response.get("model") or ""),
        service_tier=str(response.get("service_tier") or ""),
    )
    return Completion(reply, tokens, headers, finish)


async def join_events(response: httpx2.Response, on_text: Callable[[str], None]) -> bytes:
    """The last event of a stream holds the whole response."""
    async for event in httpx2.EventSource(response, max_event_size=None):
        if (data := event.data.strip()) in ("", "[DONE]"):
            continue
        try:
            said = json.loads(data)
            kind = said.get("type")
            if kind in _ENDINGS:
                return json.dumps(said["response"]).encode()
            if kind == "error" or said.get("error"):
                raise _failure(said.get("error") or said, response.headers)
            piece = said["delta"] if kind == "response.output_text.delta" else ""
        except (ValueError, AttributeError, LookupError):
            raise classify(200, data, response.headers) from None
        on_text(piece)
    raise Fault(FaultKind.TRANSIENT, "the reply broke off")


def _failure(error: Mapping[str, Any], headers: Mapping[str, str]) -> Fault:
    """An error inside a response has a code, and no status."""
    code = str(error.get("code") or "server_error")
    status = 429 if code == "rate_limit_exceeded" else 200 if code.startswith(("server", "5")) else 400
    return classify(status, json.dumps({"error": error}), headers)
