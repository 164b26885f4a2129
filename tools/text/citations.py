"""Finds citations, such as "[2]" and "according to passage 2"."""

import re
from typing import NamedTuple

_KIND = r"(?:passage|document|doc|source|context|excerpt|snippet|chunk|reference|ref|result)s?"
_NUMBERS = (
    rf"\d{{1,3}}(?!\d|[.,]\d{{3}}|\.\d)(?:(?:,? and |,? & |[,;] ?| ?[-–] ?| or )"
    rf"(?:{_KIND} ?)?\d{{1,2}}\b){{0,9}}"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_GIVEN = r"(?:given|provided|above|available|supplied|retrieved)"
_NUMBERED = (
    rf"(?:(?:the )?(?!results? |ref|context){_KIND} ?#?\[?{_NUMBERS}\]?"
    rf"|the (?:{'|'.join(_ORDINALS)}) (?:passage|document|source|excerpt))"
)
SOURCES = (
    rf"(?:(?:both )?{_NUMBERED}|(?:(?:the|these|this|those|both|all|your|all the) )?(?:{_GIVEN} )?"
    rf"(?:three |two )?"
    rf"(?:passages?|context|excerpts?|search results)(?: {_GIVEN})?(?! (?:of|to|through)\b)"
    rf"|(?:the|these|this|your) (?:{_GIVEN} )?(?:documents?|sources?|texts?|articles?|materials?"
    rf"|information)(?: {_GIVEN})?)"
)
_SAYS = (
    r"(?:say|state|mention|note|explain|suggest|indicate|show|confirm|report|add|highlight|recommend|advise"
    r"|emphasi[sz]e)"
)
_SAID = (
    r"(?:stated|mentioned|noted|described|explained|shown|outlined|indicated|suggested|provided|given|seen)"
)
# By a key, a file, a page or an author, none of which gives a place in the context.
_KEY = r"(?:[a-z]{1,12}(?:[-_:#.]{1,2} ?)?|(?:id|pages?|section) )\d[\w-]{0,36}"
_FILE = r"[\w -]{1,60}\.(?:pdf|md|txt|docx?|html?|csv|json)(?:, [\w. ]{1,15})?"
_BY_NAME = (
    rf"[\[【](?:{_KEY}(?:[,;] ?(?:{_KEY}|\d+)){{0,9}}|\^[\w-]{{1,30}}|{_FILE})[\]】]"
    rf"|\((?:{_FILE}|(?:pp?\.|pages?) ?\d+(?:[-–]\d+)?"
    rf"|[\w-]{{1,30}} (?:et al\.?|& [\w-]{{1,30}}),? \d{{4}}[a-z]?)\)"
)
_CITATION = re.compile(
    rf"\[\[{_NUMBERS}\]\]|[\[【]\^?(?:{_KIND}[ _:#]{{0,2}})?{_NUMBERS}"
    rf"(?:(?::\d+)?†[^\]】\n]{{0,80}}|, pp?\. ?[\d–-]+)?[\]】]"
    rf"|(?P<unnumbered>{_BY_NAME})"
    rf"|[(\[](?:(?:see|from|per|sources?:|according to|as {_SAID} in) )?(?:{_NUMBERED}|{_KIND}:? ?{_NUMBERS})"
    r"(?:,[^()\[\]\n]{1,30})?[)\]]"
    r"|[(\[]sources?: [^()\[\]\n]{1,80}[)\]]|(?<=[.,])[¹²³⁴-⁹]+"
    rf"|\b(?:according to|based (?:solely |only )?(?:on|upon)|(?:as )?per|as {_SAID} (?:in|by)) "
    rf"(?:the (?:information|details|steps) (?:{_SAID} )?(?:in|from) )?(?:{SOURCES}\b|\[{_NUMBERS}\])\]?,?"
    rf"|\b{SOURCES} (?:also |both |all |further |only )?{_SAYS}s?\b(?: that\b|:)?"
    rf"|\b(?:(?:in|from) )?{_NUMBERED}(?!\w)[:,]?",
    re.IGNORECASE,
)
_NUMBER = re.compile(rf"(\d+)(?: ?[-–] ?(\d+))?|({'|'.join(_ORDINALS)})", re.IGNORECASE)


class Citation(NamedTuple):
    """A citation and the `passages` that it names, counted from 1. "The text says" names none."""

    start: int
    end: int
    passages: frozenset[int]


def citations(text: str) -> list[Citation]:
    return [
        Citation(*found.span(), frozenset() if found["unnumbered"] else _passages(found[0]))
        for found in _CITATION.finditer(text)
    ]


def leading_mark(text: str) -> int:
    """The length of the citation in brackets with which a text begins, if it does."""
    found = _CITATION.match(text) if text.startswith(("(", "[", "【")) else None
    return found.end() if found else 0


def without_citations(text: str) -> str:
    return _CITATION.sub(lambda found: " " * len(found[0]), text)


def _passages(mark: str) -> frozenset[int]:
    # These number a file or a page, and not a passage.
    if "†" in mark or re.match(r".sources?: (?!\d|passage|doc)", mark, re.IGNORECASE):
        return frozenset()
    numbers: set[int] = set()
    for first, last, ordinal in _NUMBER.findall(re.split(r", ?(?!and|passage|doc|source)[a-z]", mark)[0]):
        start = _ORDINALS.index(ordinal.lower()) + 1 if ordinal else int(first)
        numbers.update(range(start, min(int(last or start), start + 20) + 1))
    return frozenset(numbers)
