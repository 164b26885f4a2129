"""The model messages and UI messages of Vercel's AI SDK, from version 4 on."""

from typing import Any

from amicus.messages.formats import PartParser
from amicus.messages.model import Image, Other, Part, Thinking, ToolCall, ToolResult


def messages(raw: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Splits a UI message, which holds a whole turn, into a message for each step and for its results."""
    if _invocation(raw):
        raw = {"role": "assistant", "parts": [raw]}
    if raw.get("role") != "assistant":
        return None
    given = raw.get("parts") if isinstance(raw.get("parts"), list) else None
    if not any(map(_invocation, given or ())):
        if not isinstance(listed := raw.get("toolInvocations"), list) or not listed:
            return None
        calls = [{"type": "tool-invocation", "toolInvocation": entry} for entry in listed]
        given = [*calls, *(given or filter(None, [raw.get("content")]))]
    steps: list[tuple[list[Any], list[Any]]] = [([], [])]
    for entry in given or ():
        invocation = _invocation(entry)
        step_parts, results = steps[-1]
        last = step_parts[-1] if step_parts and isinstance(step_parts[-1], dict) else {}
        # Calls that follow each other within one step are parallel.
        if last.get("type") == "tool-call" and (not invocation or invocation.get("step") != last.get("step")):
            steps.append(([], []))
            step_parts, results = steps[-1]
        step_parts.append(invocation | {"type": "tool-call"} if invocation else entry)
        results += _result_parts(invocation) if invocation else ()
    turns = (turn for step in steps for turn in zip(("assistant", "tool"), step, strict=True))
    return [{"role": role, "content": content} for role, content in turns if content]


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one part of a model message or a UI message."""
    match raw:
        case {"type": "tool-call", "toolName": name}:
            arguments = next((raw[key] for key in ("input", "args", "rawInput") if raw.get(key)), None)
            return ToolCall.of(name, arguments, raw.get("toolCallId"))
        case {"type": "tool-result" | "tool-error", "toolCallId": id_}:
            value, failed = _result(raw)
            return ToolResult.of(parts(value), id_, raw.get("toolName"), failed)
        case {
            "type": "step-start" | "redacted-reasoning" | "tool-approval-request" | "tool-approval-response"
        }:
            # These parts have no content. A call that waits for approval is a separate part.
            return Thinking("")
        case {"type": "source" | "source-url" | "source-document"}:
            return Other({"citations": [raw]})
        case {"type": "file" | "media" | "image-data", "mediaType": str(kind)} | {
            "type": "file",
            "mimeType": str(kind),
        }:
            data = raw.get("url") or raw.get("data")
            return _image(kind, str(data)) if kind.startswith("image/") else Other({"attachments": [raw]})
        case {"type": "image-url", "url": str(url)}:
            return Image(url)
        case {"type": str(kind), "data": _} if kind.startswith("data-"):
            return Other({"attachments": [raw]})
    return None


def _image(kind: str, data: str) -> Image:
    return Image(data) if ":" in data else Image.of(kind, data)


def _invocation(entry: Any) -> dict[str, Any] | None:
    """A UI part that holds a call together with its result."""
    match entry:
        case {"type": "tool-invocation", "toolInvocation": {"toolName": _} as invocation}:
            return dict(invocation)
        case {"type": "dynamic-tool", "toolName": _} as invocation:
            return dict(invocation)
        case {"type": str(kind), "state": _} as invocation if kind.startswith("tool-"):
            return {"toolName": kind.removeprefix("tool-"), **invocation}
    return None


def _result_parts(invocation: dict[str, Any]) -> list[dict[str, Any]]:
    """The result as a model message has it, if the call has one yet."""
    names = {
        "type": "tool-result",
        "toolCallId": invocation.get("toolCallId"),
        "toolName": invocation["toolName"],
    }
    match invocation:
        case {"state": "output-error"}:
            return [names | {"result": invocation.get("errorText"), "isError": True}]
        case {"state": "output-denied"}:
            return [names | {"output": {"type": "execution-denied"}}]
        case {"state": "output-available", "output": value} | {"result": value}:
            return [names | {"result": value}]
    return []


def _result(raw: dict[str, Any]) -> tuple[object, bool]:
    """What a tool returned, and whether that is an error."""
    match raw:
        case {"type": "tool-error"}:
            return raw.get("error"), True
        case {
            "output": {
                "type": "text" | "json" | "content" | "error-text" | "error-json" as kind,
                "value": value,
            }
        }:
            return value, kind.startswith("error")
        case {"output": {"type": "execution-denied"} as denial}:
            return denial.get("reason") or "The call was denied.", True
    return raw.get("output", raw.get("result")), bool(raw.get("isError"))
