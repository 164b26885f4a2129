"""OpenAI's chat completions, and the many logs and libraries that follow their shape."""

import re
from collections.abc import Iterator
from typing import Any, cast

from pydantic.alias_generators import to_snake

from amicus.messages.formats import PartParser, SeveralAnswers
from amicus.messages.model import (
    ATTACHED,
    UNREAD,
    Image,
    Message,
    Other,
    Part,
    Refusal,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "gpt", "bot", "chatbot"], "assistant"),
    **dict.fromkeys(["tool", "function", "ipython", "observation"], "tool"),
}
_CONTENT = ("content", "parts", "text", "message")
_CALLS = ("tool_calls", "toolCalls", "tools_called", "invalid_tool_calls")
_THINKING = ("reasoning_content", "reasoning", "thinking")
_LIKE_CALLS = re.compile(r"(?:^|_)(?:tool|call|invocation|function|action|step)s?(?:_|$)")
# These say what could be called or should have been, or count what was.
_NOT_CALLS = re.compile(r"^tools$|expected|reference|available|choice|definition|usage|count")


def envelope(raw: dict[str, Any]) -> list[Any] | None:
    """Returns the messages in a request or a response."""
    match raw:
        case {"messages": list(messages)}:
            system = [{"role": "system", "content": raw["system"]}] if raw.get("system") else []
            # LangChain logs a batch of one conversation.
            return system + (messages[0] if len(messages) == 1 and _is_batch(messages[0]) else messages)
        case {"choices": [{"message": dict()} | {"finish_reason": _}, _, *_]}:
            raise SeveralAnswers("holds several choices; name one by its path, such as choices.0.message")
        case {"choices": [{"message": dict(message)}]} | {"message": {"role": _} as message}:
            return [{"role": "assistant", **message}]
        case {"choices": [{"text": str(text), "finish_reason": _}]}:
            return [{"role": "assistant", "content": text}]
    return None


def read(raw: dict[str, Any], parts: PartParser) -> Message | None:
    """Parses a chat message, to which all formats convert. A record with a `role` but no content is None."""
    if "role" not in raw:
        return None
    role = ROLES.get(str(raw["role"]).lower(), str(raw["role"]))
    unread = _unread(raw) if role == "assistant" else {}
    if not unread and not raw.keys() & {*_CONTENT, *_CALLS, "function_call", "refusal", "audio"}:
        return None
    content = parts(next((raw[key] for key in _CONTENT if raw.get(key) is not None), None))
    if role == "tool" and not any(isinstance(part, ToolResult) for part in content):
        return Message(role, [_result(raw, content)])

    found: list[Part] = [Thinking(raw[key]) for key in _THINKING if isinstance(raw.get(key), str)]
    del found[1:]
    # DeepEval lists the calls that led to the answer, so they come before it.
    found += _calls({"tools_called": raw.get("tools_called")}, parts)
    found += content
    found += [Image.of(None, image) for image in raw.get("images") or () if isinstance(image, str)]
    found += parts((raw.get("audio") or {}).get("transcript")) if isinstance(raw.get("audio"), dict) else []
    found += [Refusal(str(raw["refusal"]))] if raw.get("refusal") else []
    # LangChain and others keep a call both as a part and in the list.
    known = {(part.id, part.name) for part in content if isinstance(part, ToolCall)}
    calls = _calls(raw | {"tools_called": None}, parts)
    found += [c for c in calls if not (isinstance(c, ToolCall) and (c.id, c.name) in known)]
    found += [Other({key: raw[key]}) for key in ATTACHED if raw.get(key)]
    # Beside calls that were read, such a field repeats them in the provider's own shape.
    found += [Other({UNREAD: unread})] if unread and not any(isinstance(p, ToolCall) for p in found) else []
    only_results = found and all(isinstance(part, ToolResult) for part in found)
    return Message("tool" if only_results else role, found, str(raw.get("name") or ""))


def part(raw: dict[str, Any], parts: PartParser) -> Part | None:
    """Parses one content part."""
    match raw:
        case {"type": "text", "text": str(text)}:
            return Text(text)
        case {"type": "refusal", "refusal": str(text)}:
            return Refusal(text)
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return Image(url)
    return None


def _unread(message: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields whose names suggest tool calls, but which no parser reads."""
    fields = {key: value for key, value in message.items() if key not in (*_CALLS, "function_call")}
    for holder in map(message.get, ("additional_kwargs", "metadata")):
        fields |= holder if isinstance(holder, dict) else {}
    names = {
        key: to_snake(str(key)) for key, value in fields.items() if value and isinstance(value, list | dict)
    }
    return {
        key: fields[key]
        for key, name in names.items()
        if _LIKE_CALLS.search(name) and not _NOT_CALLS.search(name)
    }


def _is_batch(entry: object) -> bool:
    return isinstance(entry, list) and all(isinstance(message, dict) for message in entry)


def _result(raw: dict[str, Any], content: list[Part]) -> ToolResult:
    error = raw.get("error")
    cause = [Text(error) if isinstance(error, str) else Other(error)] if error and error is not True else []
    return ToolResult.of(
        content + cause,
        raw.get("tool_call_id") or raw.get("toolCallId"),
        raw.get("name") or raw.get("tool_name") or raw.get("function"),
        error or raw.get("is_error") or raw.get("status") == "error",
    )


def _calls(raw: dict[str, Any], parts: PartParser) -> Iterator[Part]:
    listed = [raw[key] if isinstance(raw[key], list) else [raw[key]] for key in _CALLS if raw.get(key)]
    for entry in [*(call for calls in listed for call in calls), *filter(None, [raw.get("function_call")])]:
        if not (call := tool_call(entry)):
            yield Other(entry)
            continue
        yield call
        # The error of LangChain's invalid call is its parser's, and no tool ran.
        failed = entry.get("error") and "output" in entry
        if failed or entry.get("output") is not None:
            outcome = {"tool_call_id": call.id, "name": call.name, "error": entry.get("error")}
            yield _result(outcome, parts(entry.get("output")))


def tool_call(entry: object) -> ToolCall | None:
    """Parses an entry of a list of calls, as OpenAI, LangChain, Inspect or DeepEval writes it."""
    match entry:
        case {"function": {"name": name} as inner} | {"custom": {"name": name} as inner}:
            pass
        case {"name": name} | {"function": str(name)}:
            inner = entry
        case _:
            return None
    keys = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters", "kwargs")
    return ToolCall.of(
        name, next((inner[key] for key in keys if key in inner), None), cast(dict[str, Any], entry).get("id")
    )
