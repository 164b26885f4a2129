"""Any dialect to messages. To add one, write a module in `dialects` and list it here."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from amicus.messages.formats import (
    anthropic,
    bedrock,
    chat,
    gemini,
    langchain,
    openinference,
    otel,
    pydantic_ai,
    responses,
    sharegpt,
    vercel,
    written,
)
from amicus.messages.model import Message, Other, Part, Text, Thinking, json_or_text

_DIALECTS = (
    chat,
    written,
    responses,
    anthropic,
    gemini,
    bedrock,
    otel,
    langchain,
    openinference,
    sharegpt,
    vercel,
    pydantic_ai,
)
_ENVELOPES, _MESSAGES, _SEVERAL, _PARTS = (
    [getattr(dialect, reader) for dialect in _DIALECTS if hasattr(dialect, reader)]
    for reader in ("envelope", "message", "messages", "part")
)
# Logs of HTTP calls keep the request or the response under one of these.
_BODIES = ("body", "inputBodyJson", "outputBodyJson")
_TAGS = re.compile(
    r"""
    ```(?s:.*?)``` | `[^`\n]*`                                   # code
    | ["'“‘]</think(?:ing)?>["'”’]                               # a tag in quotes
    | (?<=[\w,]\ )</think(?:ing)?>(?=\ [a-z]|[.,;:?!)])          # a tag as a word of a sentence
    | (?P<opening><think(?:ing)?>) | (?P<closing></think(?:ing)?>)
    """,
    re.VERBOSE,
)
_OPENING = re.compile(r"\s*<(think|thinking)>")


def read_messages(raw: object, role: str) -> list[Message] | None:
    """The messages in plain data, or None if it is something else. Bare parts are a message by `role`."""
    if isinstance(raw, dict):
        if messages := _messages(raw):
            return messages
        inside = next(filter(None, (read(raw) for read in _ENVELOPES)), None)
        return read_messages(inside or next(filter(None, map(raw.get, _BODIES)), None), role)
    if not isinstance(raw, list) or not raw:
        return None
    found = [_messages(entry) for entry in raw]
    if any(found):
        read = ([_stray(entry, role)] if own is None else own for own, entry in zip(found, raw, strict=True))
        return [message for own in read for message in own]
    parts = read_parts(raw)
    is_content = all(isinstance(entry, dict) for entry in raw) and not isinstance(parts[0], Other)
    return [_thought_apart(Message(role, parts))] if is_content and _is_typed(raw) else None


def text_message(text: str, role: str) -> Message:
    """Plain text as a message."""
    return _thought_apart(Message(role, [Text(text)]))


def _is_typed(entries: list[dict[str, Any]]) -> bool:
    """A list of records that each have a `text` is an answer in itself, and no list of parts."""
    return any("type" in entry or "text" not in entry for entry in entries)


def _stray(entry: object, role: str) -> Message:
    return Message(role, read_parts([entry]))


def _messages(raw: object) -> list[Message] | None:
    """What one entry of a list stands for. None if it is no message."""
    several = (read(raw) for read in _SEVERAL if isinstance(raw, dict))
    if (entries := next((found for found in several if found is not None), None)) is not None:
        return [message for entry in entries if (message := _message(entry))]
    return [message] if (message := _message(raw)) else None


def _message(raw: object) -> Message | None:
    match raw:
        case [str(role), str() | list() as content] if role in chat.ROLES:
            raw = {"role": role, "content": content}
    if not isinstance(raw, dict):
        return None
    message = chat.read(next(filter(None, (read(raw) for read in _MESSAGES)), raw), read_parts)
    return message and _thought_apart(message)


def read_parts(content: object) -> list[Part]:
    """The parts of a message's content, or of a tool's result."""
    if content is None or isinstance(content, str):
        return [Text(content)] if content else []
    entries = content if isinstance(content, list) else [content]
    known = [_part(entry) for entry in entries]
    if entries and not any(known):
        return [Other(content[0] if isinstance(content, list) and len(content) == 1 else content)]
    pairs = zip(known, entries, strict=True)
    return _with_sources([(part, entry) for parts, entry in pairs for part in parts or [Other(entry)]])


def _with_sources(parts: list[tuple[Part, Any]]) -> list[Part]:
    """What a text cites follows it. Anthropic cuts a sentence at each citation, so that is joined again."""
    found: list[Part] = []
    for is_text, run in groupby(parts, lambda pair: isinstance(pair[0], Text)):
        pieces, given = zip(*run, strict=True)
        cited = [source for entry in given for source in _sources(entry)] if is_text else []
        found += [Text("".join(p.text for p in pieces)), Other({"citations": cited})] if cited else pieces
    return found


def _sources(entry: object) -> Iterator[object]:
    match entry:
        case {"citations": [_, *_] as sources} | {"annotations": [_, *_] as sources}:
            for source in sources:
                if isinstance(source, dict):
                    source = {k: v for k, v in source.items() if v is not None and k != "encrypted_index"}
                yield source


def _part(raw: object) -> list[Part]:
    """Empty if no dialect knows it."""
    if isinstance(raw, str):
        return [Text(raw)]
    read = (reader(raw, read_parts) for reader in _PARTS if isinstance(raw, dict))
    found: Part | list[Part] = next(filter(None, read), [])
    return found if isinstance(found, list) else [found]


def _thought_apart(message: Message) -> Message:
    if message.role != "assistant":
        return message
    return Message(message.role, [piece for part in message.parts for piece in _split(part)], message.name)


def _split(part: Part) -> Iterator[Part]:
    """Thinking opens a text. A template may have written its first tag, and a limit may cut its last.

    A model may also think again, or close its thinking twice. What it says after the last tag is its answer.
    """
    if not isinstance(part, Text):
        yield part
        return
    thoughts, answer = [], part.text
    while True:
        if opening := _OPENING.match(answer):
            thought, _, answer = answer[opening.end() :].partition(f"</{opening[1]}>")
        elif closing := _lone_closing(answer):
            thought, answer = answer[: closing.start()], answer[closing.end() :]
        else:
            break
        thoughts.append(thought.strip())
    yield from (Thinking("\n".join(filter(None, thoughts))), Text(answer.lstrip())) if thoughts else (part,)


def _lone_closing(text: str) -> re.Match[str] | None:
    """The first closing tag that has no opening one, unless the text only quotes it or speaks of it."""
    if "</think" not in text or json_or_text(text) is not text:
        return None
    is_open = False
    for tag in _TAGS.finditer(text):
        if tag["opening"]:
            is_open = True
        elif tag["closing"] and not is_open:
            return tag
        elif tag["closing"]:
            is_open = False
    return None
