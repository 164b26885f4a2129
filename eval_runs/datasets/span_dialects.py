"""Translates the span attributes of Vercel's AI SDK and of Traceloop to OpenTelemetry's GenAI names."""

from collections.abc import Mapping
from typing import Any

from amicus.messages.model import json_or_text

_VERCEL_OPERATIONS = {
    "toolCall": "execute_tool",
    **dict.fromkeys(["generateText", "streamText", "generateObject", "streamObject"], "invoke_agent"),
    **dict.fromkeys(["doGenerate", "doStream"], "chat"),
    **dict.fromkeys(["embed", "embedMany", "doEmbed"], "embeddings"),
    **dict.fromkeys(["rerank", "doRerank"], "reranker"),
}


def standard_attributes(attributes: Mapping[str, Any], span_name: str) -> dict[str, Any]:
    """Returns the standard attributes that a span's own stand for. Both have dotted keys."""
    found = _vercel(attributes, span_name) | _traceloop(attributes, span_name)
    return {key: value for key, value in found.items() if value not in (None, "", [])}


def _vercel(attributes: Mapping[str, Any], span_name: str) -> dict[str, Any]:
    def get(*names: str) -> Any:
        return next((attributes[f"ai.{name}"] for name in names if f"ai.{name}" in attributes), None)

    operation = "ai.toolCall" if get("toolCall.name") else str(get("operationId") or span_name)
    if not operation.startswith("ai."):
        return {}
    kind = _VERCEL_OPERATIONS.get(operation.rpartition(".")[2], operation)
    answer = get("response.text", "response.object", "result.text", "result.object")
    calls = json_or_text(get("response.toolCalls", "result.toolCalls")) or []
    parts = [{"type": "text", "text": answer}] if answer else []
    parts += [
        {**call, "type": "tool-call"} if isinstance(call, dict) else {"type": "other", "value": call}
        for call in (calls if isinstance(calls, list) else [calls])
    ]
    return {
        "gen_ai.operation.name": kind,
        "gen_ai.input.messages": get("prompt.messages") or _vercel_prompt(json_or_text(get("prompt"))),
        "gen_ai.output.messages": [{"role": "assistant", "content": parts}] if parts else None,
        "gen_ai.tool.name": get("toolCall.name"),
        "gen_ai.tool.call.id": get("toolCall.id"),
        "gen_ai.tool.call.arguments": get("toolCall.args", "toolCall.input"),
        "gen_ai.tool.call.result": get("toolCall.result", "toolCall.output"),
    }


def _vercel_prompt(prompt: object) -> object:
    """Converts the `system`, `prompt` and `messages` that the app passed to one list of messages."""
    if not isinstance(prompt, dict):
        return prompt
    system = [{"role": "system", "content": prompt["system"]}] if prompt.get("system") else []
    turns = prompt.get("messages") or prompt.get("prompt") or []
    return system + (turns if isinstance(turns, list) else [{"role": "user", "content": turns}])


def _traceloop(attributes: Mapping[str, Any], span_name: str) -> dict[str, Any]:
    kind = attributes.get("traceloop.span.kind")
    if kind not in ("tool", "workflow", "agent"):
        return {"gen_ai.operation.name": attributes.get("llm.request.type")}
    logged = json_or_text(attributes.get("traceloop.entity.input"))
    result = json_or_text(attributes.get("traceloop.entity.output"))
    match result:
        case {"output": returned, "kwargs": _} | {"outputs": returned, "kwargs": _}:
            result = returned
    if kind == "tool":
        return {
            "gen_ai.tool.name": attributes.get("traceloop.entity.name") or span_name.removesuffix(".tool"),
            "gen_ai.tool.call.arguments": _traceloop_tool_arguments(logged),
            "gen_ai.tool.call.result": result,
        }
    return {
        "gen_ai.operation.name": "invoke_agent",
        "input.value": _traceloop_arguments(logged),
        "output.value": result,
    }


def _traceloop_tool_arguments(logged: object) -> object:
    """Returns a tool's arguments by name or, if some have none, in the form of `ToolCall.positional`."""
    match logged, json_or_text(_traceloop_arguments(logged)):
        case {"args": [_, *_], "kwargs": _}, _:
            return logged
        case _, str(text) if text:
            return {"args": [text], "kwargs": {}}
        case _, arguments:
            return arguments


def _traceloop_arguments(logged: object) -> object:
    """Extracts a function's arguments from what Traceloop's decorators or its LangChain callbacks logged."""
    match logged:
        case {"args": [], "kwargs": keywords}:
            return keywords
        case {"args": [only], "kwargs": keywords} if not keywords:
            return only
        case {"inputs": inputs, "kwargs": _} if inputs:
            return inputs
        case {"input_str": text}:
            return text
    return logged
