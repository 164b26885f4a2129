"""Indexes a source, to find the facts and words of a claim that it lacks."""

import re
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import snowballstemmer

from amicus.evidence import Span
from amicus.tools.text.claims import Claim
from amicus.tools.text.facts import find_facts, fold, opens
from amicus.tools.text.numbers import Fact
from amicus.tools.text.segments import STOP_WORDS, words
from amicus.tools.text.source_numbers import SourceNumbers
from amicus.tools.text.unicode import Normalized, normalize

_EMPTY = STOP_WORDS | frozenset(
    "also may might could should must such other any each both into then them being while where well very "  # noqa: SIM905
    "include including includes through between however additionally like up out own just only use using "
    "make sure passage passages based given provided".split()
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHORT_FORM = re.compile(r"\b(?:[A-Z]{2,3}\b|[A-Z][a-z]{1,3}(?=\.))")
_LONG_NAME = re.compile(r"\b[A-Z]\w*+(?: (?:(?:of|and|for|the|on) ){0,2}[A-Z]\w*){1,6}")
_PARTITION = re.compile(r"[|:]| [-–—] ")
_DENIAL = re.compile(r"\b(?:not|never|cannot|rather than|instead of)\b|n['’]t\b", re.IGNORECASE)
_ENDS_WITH_NAME = re.compile(r" [a-z]?[A-Z]\w+ $")
_CODE = re.compile(r"`[^`\n]+`")


class MissingFact(NamedTuple):
    """A fact that the source lacks. It is `sure` unless something may explain it."""

    kind: str
    span: Span
    sure: bool
    note: str = "is not in the source"


@lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word[:40]))


def content_words(text: str) -> list[str]:
    """The stems of a text's words, without stop words and numbers."""
    return [_stem(word) for word in words(fold(text)) if word not in _EMPTY and not word.isdigit()]


class SourceIndex:
    """The words and values of a source."""

    def __init__(self, source: str) -> None:
        # A record in JSON has escapes in its strings, and keys such as `openingHours`.
        source = normalize(_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", source))
        dotted = {found.replace(".", "").lower() for found in re.findall(r"\b(?:[A-Z]\.){2,5}", source)}
        self._words = {*words(fold(source)), *words(fold(_HUMP.sub(" ", source))), *dotted}
        self._values = SourceNumbers(source)
        self._beginnings = {word[:4] for word in self._words}
        self._short_forms = {found.lower() for found in _SHORT_FORM.findall(source)}
        self.stems = frozenset(map(_stem, self._words))

    def new_words(self, text: str) -> list[str]:
        """The stems of a text's content words that the source lacks."""
        return [stem for stem in content_words(text) if stem not in self.stems]

    def gaps(self, claim: Claim, asked: "SourceIndex | None" = None) -> tuple[int, list[MissingFact]]:
        """How many facts the claim has, and those that the source lacks.

        An answer may name what the user `asked` about, and may repeat the user's figure to deny it.
        """
        normalized = Normalized(claim.bare)
        said, label = normalized.text, len(normalize(claim.bare[: claim.label]))
        # A label such as "Key Points:" has capitals and is no name.
        facts = [f for f in find_facts(said) if f.kind != "name" or f.start >= label]
        # Code is mostly an example.
        in_code = {at for code in _CODE.finditer(claim.span.text) for at in range(*code.span())}
        spelled_out = {
            at
            for name in _LONG_NAME.finditer(said)
            if _initials(name[0]) in self._words
            for at in range(*name.span())
        }
        found = []
        for fact in facts:
            written = normalized.span(fact.start, fact.end)
            at, text = (
                (claim.span.start or 0) + (written.start or 0),
                claim.span.text[written.start : written.end],
            )
            span, may_be_sure = Span(text=text, start=at, end=at + len(text)), written.start not in in_code
            if fact.kind == "name":
                if not self._has_name(fact, text):
                    is_new = fact.start not in spelled_out and self._is_new_name(fact, said)
                    is_new = is_new and not (asked and asked._has_name(fact, text))
                    found.append(MissingFact(fact.kind, span, may_be_sure and is_new))
            elif not self._values.has(fact, said):
                is_quoted = asked and asked._values.has(fact, said) and _is_only_mentioned(fact, said)
                is_new = not is_quoted and not self._values.may_follow(fact, said, facts)
                found.append(MissingFact(fact.kind, span, may_be_sure and is_new))
            elif self._values.has_other_unit(fact, said):
                found.append(MissingFact(fact.kind, span, may_be_sure, "has another unit in the source"))
        return len(facts), found

    def _has_name(self, fact: Fact, name: str) -> bool:
        parts = [str(part) for part in fact.readings[0]]
        return "".join(words(fold(name))) in self._words or all(
            _stem(part) in self.stems or self._values.has_word(part) for part in parts
        )

    def _is_new_name(self, fact: Fact, said: str) -> bool:
        """Whether a name is surely absent: no variant of a known name, and no ordinary first word."""
        name = said[fact.start : fact.end]
        parts = words(fold(name))
        if len(parts) <= opens(said, fact.start) or re.search(r"\b[A-Z]{2,}s?\b", name):
            return False
        # In a title or a table's cell, every word may have a capital.
        before = _PARTITION.split(said[max(fact.start - 80, 0) : fact.start])[-1]
        after = _PARTITION.split(said[fact.end : fact.end + 80])[0]
        if not re.search(r"\b[a-z]", f"{before} {after}") or _initials(name) in self._words:
            return False
        # "CA" may be California, and "Ltd." Limited.
        first, rest = parts[-1][0], parts[-1][1:12]
        shortened = (first + "".join(letters) for n in (1, 2) for letters in combinations(rest, n))
        # Titles and first names come and go, and "Chinese" follows from "China".
        return parts[-1][:4] not in self._beginnings and self._short_forms.isdisjoint(shortened)


def _is_only_mentioned(fact: Fact, said: str) -> bool:
    """Whether a figure is denied, or is part of a name, as in "Windows 10"."""
    before = re.split("[,;] ", said[max(fact.start - 80, 0) : fact.start])[-1]
    return bool(_DENIAL.search(before) or (fact.kind == "number" and _ENDS_WITH_NAME.search(before)))


def _initials(name: str) -> str | None:
    letters = "".join(filter(str.isupper, name.removeprefix("The "))).lower()
    # Initials such as "an" are a word of every source.
    return letters if len(letters) > 1 and letters not in STOP_WORDS else None


@lru_cache(maxsize=64)
def index_source(source: str) -> SourceIndex:
    """Builds a source's index, and caches it for all claims and tools."""
    return SourceIndex(source)
