"""Finds JSON objects in a reply, with the position of each value. It tolerates bad quotes and escapes.

A JSON repair library would not do. Logprobs are matched to a score by its position, which a repair loses. A
repair also invents scores: it closes the truncated `{"score": 1`, keeps one of two equal keys, and reads
`3 or 4` as 3.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field

# A string that is never closed takes the rest of the text, so that no part is scanned twice.
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'|[{}\[\],:]|[^\s{}\[\],:"]+""", re.DOTALL)
_OPENING = re.compile(r"""\{\s*["']""")


@dataclass(frozen=True)
class JsonField:
    """A key and its scalar value, whose text begins at `start`."""

    key: str
    text: str
    start: int


@dataclass
class JsonObject:
    """An object and the `key` that it is nested under. `end` is 0 if it is never closed."""

    key: str
    start: int
    end: int = 0
    fields: list[JsonField] = field(default_factory=list)


def objects(text: str) -> list[JsonObject]:
    """Returns every object in the text, including nested ones, in the order in which they open."""
    found: list[JsonObject] = []
    position = 0
    while opening := _OPENING.search(text, position):
        position = _scan(text, opening.start(), found)
    return found


def _scan(text: str, start: int, found: list[JsonObject]) -> int:
    """Adds the object at `start` and those inside it to `found`, and returns where it stopped."""
    stack: list[JsonObject] = []
    key: str | None = None
    pending: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text, start):
        word = token.group()
        if word not in ("{", "}", "[", "]", ",", ":"):
            if word[0].isalpha() and text[token.start() - 1] == "\n":
                return token.start()  # The prose goes on, so this was only a fragment.
            pending.append(token)
            continue
        if word == ":":
            key = _unquote(pending[-1].group()) if pending else None
        else:
            if key is not None and pending:
                written = text[pending[0].start() : pending[-1].end()]
                value = _unquote(written)
                stack[-1].fields.append(JsonField(key, value, pending[0].start() + (value != written)))
            if word == "{":
                stack.append(JsonObject(key or "", token.start()))
                found.append(stack[-1])
            elif word == "}":
                stack.pop().end = token.end()
                if not stack:
                    return token.end()
            key = None
        pending = []
    return len(text)


def _unquote(word: str) -> str:
    if word[0] not in "\"'" or word[-1] != word[0]:
        return word
    with contextlib.suppress(ValueError):
        return str(json.loads(word, strict=False))
    return word[1:-1]
