"""Reassembles an answer from a streamed reply: server-sent events, JSON Lines or Vercel's data stream."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import httpx2

from amicus.eval_runs.datasets.json_paths import ABSENT, dotted, look_up
from amicus.eval_runs.suites.targets.base import AppFailure
from amicus.eval_runs.suites.targets.replies import check_reply, finish_reasons
from amicus.messages.model import json_or_text

_DONE = "[DONE]"
_SSE = "text/event-stream"
_SSE_START = re.compile(r"\s*(?:(?::|event:|id:|retry:).*\s+)*data:")
_SSE_LINE = re.compile(r"(?:data|event|id|retry|):|\s*$")
_JSON_LINES = re.compile(r"ndjson|jsonl|json-?lines|stream\+json")
# The data stream of Vercel's AI SDK has a code and a JSON value on each line.
_CODED_LINE = re.compile(r'([0-9a-k]):(["{\[].*)')
_CODED_EVENTS = {"0": "text", "3": "error", "d": "done"}
_ERROR_EVENT = re.compile(r"(.*[._-])?(error|exception|failed|failure|incomplete|aborted)", re.IGNORECASE)
_TEXT_EVENT = re.compile(
    r"((text|content|message|answer)[._-]?)?(message|token|delta|chunk|text|content|data|answer|output|final|)"
    r"|AIMessageChunk",
    re.IGNORECASE,
)
_LAST_EVENTS = ("done", "end", "message_stop", "response.completed")
_TEXT_PATHS = (
    "token.text",
    "token",
    "delta.content",
    "delta",
    "text",
    "content",
    "chunk",
    "output",
    "answer",
)
_TEXT_PATHS_OF_OLLAMA = ("message.content", "response")


class StreamEvent(NamedTuple):
    """One event of a stream. `data` is `text` parsed as JSON, or `text` itself if it is not JSON."""

    name: str
    text: str
    data: Any


def events_in(text: str, content_type: str = "") -> list[StreamEvent] | None:
    """Returns the events in a text, or None if it is not a stream.

    Servers often send the wrong content type, so the text itself is examined too.
    """
    lines = re.split(r"\r\n?|\n", text)
    has_sse_lines = _SSE_START.match(text) and all(map(_SSE_LINE.match, lines[:-1]))
    if _SSE in content_type or (has_sse_lines and re.search(r"\n\r?\n|data: ?[{\[]", text)):
        response = httpx2.Response(
            200, headers={"content-type": _SSE}, text=f"{text}\n\n", request=httpx2.Request("GET", "/")
        )
        sent = httpx2.EventSource(response, max_event_size=None)
        events = [StreamEvent(event.event, event.data, json_or_text(event.data)) for event in sent]
    elif "\n" in text and (coded := [_CODED_LINE.fullmatch(line) for line in lines if line]) and all(coded):
        events = [
            StreamEvent(_CODED_EVENTS.get(m[1], "other"), m[2], json_or_text(m[2]))
            for m in filter(None, coded)
        ]
    else:
        events = [StreamEvent("message", line, json_or_text(line)) for line in lines if line.strip()]
        has_json_lines = content_type and len(events) > 1 and isinstance(events[0].data, dict)
        if not (has_json_lines or _JSON_LINES.search(content_type)):
            return None
    if events and lines[-1] and isinstance(events[-1].data, str) and events[-1].text != _DONE:
        raise AppFailure("its stream was cut short, in the middle of an event", events[-1].text)
    return events


def check_stream(events: Sequence[StreamEvent]) -> None:
    """Raises `AppFailure` if the stream reports an error, or lacks its format's final event."""
    for event in events:
        if any(map(_ERROR_EVENT.fullmatch, _kinds(event))):
            raise AppFailure("its stream holds an error", event.text)
        check_reply(event.data)
    has_end = any(
        event.text == _DONE
        or finish_reasons(event.data)
        or _at(event, "done") is True
        or any(kind in _LAST_EVENTS for kind in _kinds(event))
        for event in events
    )
    requires_end = any(
        any(_at(event, name) is not ABSENT for name in ("choices", "candidates", "done"))
        or any(kind.startswith(("message_start", "content_block_", "response.")) for kind in _kinds(event))
        for event in events
    )
    if requires_end and not has_end:
        raise AppFailure("its stream was cut short, before its last event")


def values_at(events: Sequence[StreamEvent], path: str) -> list[Any]:
    """Returns the value at the path in each event that has one."""
    return [value for event in events if (value := _at(event, dotted(path))) not in (ABSENT, None)]


def answer_in(events: Sequence[StreamEvent], path: str | None = None) -> Any:
    """Returns the streamed text, or a message if tools were called. `path` locates each event's chunk."""
    if path:
        found = values_at(events, path)
        answer = _joined(found) if all(isinstance(piece, str) for piece in found) else found[-1]
    elif whole := [event for event in events if "response.completed" in _kinds(event)]:
        answer = _at(whole[-1], "response.output") if values_at(whole, "response.output.0") else None
        answer = answer or _joined(list(_pieces(events)))
    else:
        answer = _joined(list(_pieces(events)))
        if calls := _tool_calls(events):
            answer = [{"role": "assistant", "content": answer, "tool_calls": calls}]
    if answer == "":
        where = f"at '{path}'" if path else "that Amicus can find, so name its path with 'output'"
        raise AppFailure(f"its stream has no text {where}", " ".join(event.text for event in events))
    return answer


def _pieces(events: Sequence[StreamEvent]) -> Iterator[str]:
    """Yields each event's chunk of the answer, skipping thinking, progress and the like."""
    events = [event for event in events if event.text != _DONE]
    # In a plain stream, a piece such as 42 or "Hi" only happens to be JSON.
    text_events = [event for event in events if _TEXT_EVENT.fullmatch(event.name) and event.text]
    is_json = all(
        event.text.lstrip().startswith(("{", '"')) and event.data != event.text for event in text_events
    )
    for event in events:
        match event.data:
            case {"choices": [{"delta": {"content": str(text)}} | {"text": str(text)}, *_]}:
                yield from [text] * (_at(event, "choices.0.index") in (0, ABSENT))
            case {"type": "content_block_delta", "delta": {"text": str(text)}}:
                yield text
            case {"type": "response.output_text.delta", "delta": str(text)}:
                yield text
            case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:
                yield from (
                    str(p.get("text", "")) for p in parts if isinstance(p, dict) and not p.get("thought")
                )
            case dict() if all(map(_TEXT_EVENT.fullmatch, _kinds(event))):
                found = (_at(event, path) for path in (*_TEXT_PATHS, *_TEXT_PATHS_OF_OLLAMA))
                yield from [text for text in found if isinstance(text, str)][:1]
            case dict():
                pass
            case _ if _TEXT_EVENT.fullmatch(event.name):
                yield event.data if is_json else event.text


def _joined(pieces: list[str]) -> str:
    """Joins the chunks. Some apps repeat the whole text at the end, or send all the text so far each time."""
    pieces = list(filter(None, pieces))
    grows = all(later.startswith(earlier) for earlier, later in pairwise(pieces)) and len(set(pieces)) > 2
    is_repeated = len(pieces) > 2 and "".join(pieces[:-1]) == pieces[-1]
    return pieces[-1] if grows or is_repeated else "".join(pieces)


def _tool_calls(events: Sequence[StreamEvent]) -> list[dict[str, str]]:
    """Reassembles tool calls, whose arguments OpenAI and Anthropic stream in chunks after the name."""
    calls: dict[str, dict[str, str]] = defaultdict(lambda: {"id": "", "name": "", "arguments": ""})

    def add(index: object, **pieces: object) -> None:
        for name, piece in pieces.items():
            calls[str(index)][name] += piece if isinstance(piece, str) else ""

    for event in events:
        match event.data:
            case {"choices": [{"delta": {"tool_calls": list(entries)}}, *_]}:
                for entry in entries:
                    name, arguments = (look_up(entry, f"function.{key}") for key in ("name", "arguments"))
                    add(look_up(entry, "index"), id=look_up(entry, "id"), name=name, arguments=arguments)
            case {"index": index, "content_block": {"type": "tool_use", "id": id_, "name": name}}:
                add(index, id=id_, name=name)
            case {"index": index, "delta": {"partial_json": arguments}}:
                add(index, arguments=arguments)
    return [call | {"arguments": call["arguments"] or "{}"} for call in calls.values() if call["name"]]


def _kinds(event: StreamEvent) -> list[str]:
    """Returns the event's types: its SSE name, and the `type` and `event` fields of its data."""
    return [kind for kind in (event.name, _at(event, "type"), _at(event, "event")) if isinstance(kind, str)]


def _at(event: StreamEvent, path: str) -> Any:
    return look_up(event.data, path) if isinstance(event.data, dict | list) else ABSENT
