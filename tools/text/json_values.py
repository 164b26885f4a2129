"""Lists the values in JSON data by their paths, for comparison and for messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from amicus.messages.model import as_json

JsonPath = tuple[str | int, ...]

_BRIEF = 120


@dataclass(frozen=True)
class Shape:
    """A placeholder for an object, a list or a boolean in a comparison, so that true does not equal 1."""

    words: str


def values_in(value: Any) -> Iterator[tuple[JsonPath, Any]]:
    """Every value inside `value`, by its path. Two values are equal just if these are, in any order."""
    waiting: list[tuple[JsonPath, Any]] = [((), value)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([((*path, key), entry) for key, entry in inner])
            yield path, Shape("an object" if isinstance(value, dict) else f"a list of {len(value)}")
        else:
            yield path, Shape(as_json(value)) if isinstance(value, bool) else value


def format_path(path: JsonPath) -> str:
    """Writes a path as `rows[0].id`."""
    written = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return brief(written.removeprefix(".")) or "the input"


def brief(text: str) -> str:
    """Shortens a text for a message."""
    return text if len(text) <= _BRIEF else f"{text[:_BRIEF]}…"
