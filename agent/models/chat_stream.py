"""Joins a streamed completion into the body that the same request would get without a stream."""

import json
from collections.abc import Callable
from typing import Any

import httpx2

from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.agent.models.finish_reasons import is_complete

_WHOLE = ("role", "id", "type", "name")


async def join_chunks(response: httpx2.Response, on_text: Callable[[str], None]) -> bytes:
    body: dict[str, Any] = {}
    message: dict[str, Any] = {}
    calls: dict[object, dict[str, Any]] = {}
    tokens: list[object] = []
    ending: dict[str, Any] = {}
    is_done = False
    async for event in httpx2.EventSource(response, max_event_size=None):
        if not (data := event.data.strip()):
            continue
        if data == "[DONE]":
            is_done = True
            break
        try:
            chunk = json.loads(data)
            choice = (chunk.get("choices") or [{}])[0]
            if chunk.get("error") or choice.get("error"):
                raise classify(200, json.dumps(chunk if chunk.get("error") else choice), response.headers)
            delta = choice.get("delta") or {}
            for call in delta.pop("tool_calls", None) or []:
                # Some servers send each call whole, with no index.
                _extend(calls.setdefault(call.pop("index", len(calls)), {}), call)
            _extend(message, delta)
            tokens += (choice.get("logprobs") or {}).get("content") or []
        except (ValueError, AttributeError, LookupError, TypeError):
            raise classify(200, data, response.headers) from None
        body |= {key: value for key, value in chunk.items() if value}
        # A gateway may close an interrupted reply with a "stop" of its own, which must not hide the cause.
        if "finish_reason" in choice and is_complete(str(ending.get("finish_reason") or "stop")):
            ending["finish_reason"] = choice["finish_reason"] or ending.get("finish_reason")
        if isinstance(text := delta.get("content"), str):
            on_text(text)
    if not (is_done or ending.get("finish_reason")):
        raise Fault(FaultKind.TRANSIENT, "the reply broke off")
    message["tool_calls"] = [{"id": "", **call} for call in calls.values()]
    choice = {"message": message, "logprobs": {"content": tokens}, **ending}
    return json.dumps(body | {"choices": [choice]}).encode()


def _extend(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, piece in delta.items():
        if isinstance(piece, dict):
            _extend(whole.setdefault(key, {}), piece)
        elif isinstance(piece, str | list) and key in whole and key not in _WHOLE:
            whole[key] += piece
        elif piece:
            whole[key] = piece
