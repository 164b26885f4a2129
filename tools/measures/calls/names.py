"""Matches tool names against patterns, and detects misspelt ones."""

import re
from collections.abc import Collection, Iterable, Iterator
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_NAMESPACE = re.compile(r".*(?:__|[./:])")
_ALIKE = 0.8


def is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def unmatched(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """The patterns that fit none of the names."""
    return [pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in names)]


def misspelt(patterns: list[str], known: Collection[str], used: Collection[str]) -> Iterator[str]:
    """Says which patterns fit no `known` tool, and nearly fit a `used` one that the others leave out."""
    named = [pattern for pattern in patterns if pattern != "*"]
    others = sorted(name for name in used if not is_among(name, named))
    for pattern in unmatched(named, known):
        if meant := next((name for name in others if _nearly_fits(pattern, name)), None):
            yield f"'{pattern}' names no tool of this item. Did you mean '{meant}'?"


def words_in(name: str) -> list[str]:
    """Splits a name in snake case, camel case or any other into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def _nearly_fits(pattern: str, name: str) -> bool:
    """Whether a name matches apart from case, separators, a namespace, word order or one typo."""
    written = words_in(pattern if "*" in pattern else _NAMESPACE.sub("", pattern))
    for words in words_in(name), words_in(_NAMESPACE.sub("", name)):
        starts = range(len(words)) if pattern.startswith("*") else [0]
        ends = range(1, len(words) + 1) if pattern.endswith("*") else [len(words)]
        if any(_are_alike(written, words[start:end]) for start in starts for end in ends if start < end):
            return True
    return False


def _are_alike(ours: list[str], theirs: list[str]) -> bool:
    # Shared words would make `update_user_name` look like `update_user_mail`.
    one, other = ("".join(w for w in a if w not in b) for a, b in ((ours, theirs), (theirs, ours)))
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() > _ALIKE
