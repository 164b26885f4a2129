"""Parses messages in any supported format. To add a format, write a module in `formats` and list it here."""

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
    serialised,
    sharegpt,
    vercel,
)
from amicus.messages.model import Message, Other, Part, Text, Thinking, json_or_text

_FORMATS = (
    chat,
    serialised,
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
    [getattr(module, reader) for module in _FORMATS if hasattr(module, reader)]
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
    """Returns the messages in plain data, or None if it holds none. Bare parts become a message by `role`."""
    if isinstance(raw, dict):
        if messages := _messages(raw):
            return messages
        inside = next(filter(None, (read(raw) for read in _ENVELOPES)), None)
        return read_messages(inside or next(filter(None, map(raw.get, _BODIES)), None), role)
    if not isinstance(raw, list) or not raw:
        return None
    found = [_messages(entry) for entry in raw]
    if any(found):
        read = (
            [_unknown_entry(entry, role)] if own is None else own
            for own, entry in zip(found, raw, strict=True)
        )
        return [message for own in read for message in own]
    parts = read_parts(raw)
    is_content = all(isinstance(entry, dict) for entry in raw) and not isinstance(parts[0], Other)
    return [_with_thinking_split(Message(role, parts))] if is_content and _is_typed(raw) else None


def text_message(text: str, role: str) -> Message:
    """Returns plain text as a message, with any <think> block split off as thinking."""
    return _with_thinking_split(Message(role, [Text(text)]))


def _is_typed(entries: list[dict[str, Any]]) -> bool:
    """Whether the entries are content parts. Records with a `text` and no `type` are a structured answer."""
    return any("type" in entry or "text" not in entry for entry in entries)


def _unknown_entry(entry: object, role: str) -> Message:
    return Message(role, read_parts([entry]))


def _messages(raw: object) -> list[Message] | None:
    """Returns the messages that one entry of a list holds, or None if it is not a message."""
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
    return message and _with_thinking_split(message)


def read_parts(content: object) -> list[Part]:
    """Parses the content of a message, or of a tool result, into parts."""
    if content is None or isinstance(content, str):
        return [Text(content)] if content else []
    entries = content if isinstance(content, list) else [content]
    known = [_part(entry) for entry in entries]
    if entries and not any(known):
        return [Other(content[0] if isinstance(content, list) and len(content) == 1 else content)]
    pairs = zip(known, entries, strict=True)
    return _with_citations([(part, entry) for parts, entry in pairs for part in parts or [Other(entry)]])


def _with_citations(parts: list[tuple[Part, Any]]) -> list[Part]:
    """Puts citations after their text. Anthropic splits text at each citation, so the pieces are rejoined."""
    found: list[Part] = []
    for is_text, run in groupby(parts, lambda pair: isinstance(pair[0], Text)):
        pieces, given = zip(*run, strict=True)
        cited = [source for entry in given for source in _citations(entry)] if is_text else []
        found += [Text("".join(p.text for p in pieces)), Other({"citations": cited})] if cited else pieces
    return found


def _citations(entry: object) -> Iterator[object]:
    match entry:
        case {"citations": [_, *_] as sources} | {"annotations": [_, *_] as sources}:
            for source in sources:
                if isinstance(source, dict):
                    source = {k: v for k, v in source.items() if v is not None and k != "encrypted_index"}
                yield source


def _part(raw: object) -> list[Part]:
    """Parses one content part. The list is empty if no format knows it."""
    if isinstance(raw, str):
        return [Text(raw)]
    read = (reader(raw, read_parts) for reader in _PARTS if isinstance(raw, dict))
    found: Part | list[Part] = next(filter(None, read), [])
    return found if isinstance(found, list) else [found]


def _with_thinking_split(message: Message) -> Message:
    if message.role != "assistant":
        return message
    return Message(
        message.role, [piece for part in message.parts for piece in _split_thinking(part)], message.name
    )


def _split_thinking(part: Part) -> Iterator[Part]:
    """Splits a text part into thinking and the answer, which is what follows the last closing tag.

    The opening tag may be missing, if a chat template wrote it, and so may the closing tag, if the reply was
    cut off. A model may also think twice, or close its thinking twice.
    """
    if not isinstance(part, Text):
        yield part
        return
    thoughts, answer = [], part.text
    while True:
        if opening := _OPENING.match(answer):
            thought, _, answer = answer[opening.end() :].partition(f"</{opening[1]}>")
        elif closing := _unmatched_closing_tag(answer):
            thought, answer = answer[: closing.start()], answer[closing.end() :]
        else:
            break
        thoughts.append(thought.strip())
    yield from (Thinking("\n".join(filter(None, thoughts))), Text(answer.lstrip())) if thoughts else (part,)


def _unmatched_closing_tag(text: str) -> re.Match[str] | None:
    """Finds the first closing tag that has no opening tag, ignoring tags that are quoted or mentioned."""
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
