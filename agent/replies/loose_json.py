"""Finds JSON objects in a reply, forgiving bad escapes and keeping each value's position."""

import contextlib
import json
import re
from dataclasses import dataclass

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{}\[\],:]|[^\s{}\[\],:"]+""", re.DOTALL)
_OPENING = re.compile(r"""\{\s*["']""")


@dataclass(frozen=True)
class Value:
    text: str
    start: int


@dataclass(frozen=True)
class Object:
    """`key` is the key that the object stands under, and `values` are its own scalars."""

    key: str
    values: dict[str, Value]


def objects(text: str) -> list[Object]:
    """Every object in the text, nested ones too, in the order in which they open. Keys are lowercased."""
    found: list[Object] = []
    position = 0
    while opening := _OPENING.search(text, position):
        stack: list[Object] = []
        key, previous = "", ""
        for token in _TOKEN.finditer(text, opening.start()):
            word, position = token.group(), token.end()
            if word == "{":
                stack.append(Object(key if previous == ":" else "", {}))
                found.append(stack[-1])
            elif word == "}":
                stack.pop()
                if not stack:
                    break
            elif word == ":":
                key = _unquote(previous).lower()
            elif previous == ":" and word not in "[],":
                stack[-1].values[key] = Value(_unquote(word), token.start() + (word[0] in "\"'"))
            previous = word
    return found


def _unquote(word: str) -> str:
    with contextlib.suppress(ValueError):
        if word.startswith('"'):
            return str(json.loads(word, strict=False))
    return word[1:-1] if word[:1] in "\"'" else word
