"""The claims of a text: its sentences and their clauses, without marks, citations and asides."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from amicus.evidence import Span
from amicus.tools.text.citations import citations, leading_mark, without_citations
from amicus.tools.text.markdown import MarkdownBlock, blank, blocks, without_marks
from amicus.tools.text.non_claims import (
    has_figure,
    is_lead_in,
    is_non_claim,
    is_question,
    is_referral,
    is_refusal,
)
from amicus.tools.text.segments import WORD, sentences, words
from amicus.tools.text.unicode import normalize

_SUBJECT = r"(?:it|they|he|she|we|you|i|there|this|these|the|its|their)\b"
_JOINT = re.compile(
    rf"; (?:however, )?|, (?:but|while|whereas|although|though|yet|because|(?=which ))"
    rf"|, (?:and|so|as) (?={_SUBJECT})"
    rf"| (?:but|because) (?={_SUBJECT})"
    # These divide only beside an aside, so that it does not take a claim with it.
    rf"|(?P<weak>,? but |(?:[,:]| [-–—]| and) (?={_SUBJECT}|your\b)|(?P<comma>, ))",
    re.IGNORECASE,
)
_SUBORDINATE = re.compile(
    r"\W*(?:although|though|while|whilst|since|because|as|even though)\b", re.IGNORECASE
)
_OPENER = re.compile(
    r"^(?:(?:however|additionally|also|therefore|overall|finally|furthermore|moreover|in addition|in summary"
    r"|sure|yes"
    r"|in conclusion|for example|for instance|alternatively|on the other hand|unfortunately|so|thus"
    r"|certainly)[,!] "
    r"|note: |did you know (?:that )?"
    r"|(?:please )?(?:note|keep in mind) that |it(?:['’]s| is) (?:also )?"
    r"(?:important to note|worth noting) that )+",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[^:.,\n]{1,50}(?<!\d): +(?=\S)")
_BIBLIOGRAPHY = re.compile(
    r"\W*+(?i:sources?|references?|citations?)(?: used| cited)?\s*+"
    r"(?:(?P<heads>:?\W*$)|:\s*+(?!(?:the|an?|it) (?!pass|doc)))"
)
_FOOTNOTE = re.compile(r"\[\^?[\w-]{1,30}\]:")
_VERB = re.compile(r"\b(?:is|are|was|were|has|have|can|cannot|will|must|do|does|contains?|provides?)\b")
_TOPIC = re.compile(r"\W*(?:what|why|how|when|where|who|which)\b", re.IGNORECASE)
_BRACKETS = re.compile(r"\(([^()]{12,})\)")
_SHORTEST_CLAUSE = 3


class Claim(NamedTuple):
    """A sentence or clause of an output that a source could support.

    Attributes:
        span: Its place in the output.
        said: The cleaned text that a model reads.
        bare: The span's text, with spaces in place of markup and citations.
        cites: The numbers of the passages that it cites.
        label: The length of a leading label, such as "Price: ".
        clauses: Its clauses, if it has several.
    """

    span: Span
    said: str
    bare: str
    cites: frozenset[int] = frozenset()
    label: int = 0
    clauses: tuple["Claim", ...] = ()


def tidy(bare: str) -> str:
    """Normalises a text, and closes the gaps where its markup was replaced by spaces."""
    return " ".join(re.sub(r"(?<! ) {2,}+(?=[.,;:!?)])", "", normalize(bare)).split()).lstrip(",;: ")


@lru_cache(maxsize=256)
def prose(text: str) -> tuple[Span, ...]:
    """The sentences that are neither code, headings nor a table's rows."""
    kept = [block for block in blocks(text) if block.kind in ("paragraph", "entry")]
    return tuple(Span.of(text, *bounds) for block in kept for bounds in _sentences(text, block))


@lru_cache(maxsize=256)
def claims(text: str) -> tuple[Claim, ...]:
    found: list[Claim | None] = []
    has_refused = False
    read = list(_without_bibliography(text))
    for block in read:
        if block.kind == "row":
            found.append(_row(text, block))
        # A bold line with nothing under it is the answer, and heads nothing.
        elif block.kind != "heading" or block is read[-1] or _asserts(text[block.start : block.end]):
            for start, end in _sentences(text, block):
                has_refused = has_refused or is_refusal(text[start:end])
                found.append(_sentence(text, start, end, block.kind, has_refused))
    return tuple(filter(None, found))


def _asserts(heading: str) -> bool:
    said = tidy(without_marks(heading))
    return not _TOPIC.match(said) and (has_figure(said) or bool(_VERB.search(said)))


def _without_bibliography(text: str) -> Iterator[MarkdownBlock]:
    """The blocks, less the lines that only name sources."""
    lists_sources = False
    for block in blocks(text):
        start = at = block.start
        for line in text[block.start : block.end].split("\n"):
            said = without_marks(line).strip()
            opening = None if block.kind in ("entry", "row") else _BIBLIOGRAPHY.match(said)
            is_listed = block.kind == "entry" or said.startswith("[") or line[:1] != said[:1] or not said
            lists_sources = bool(opening["heads"] is not None if opening else lists_sources and is_listed)
            # "Sources" may also head a list of foods that have iron.
            if opening or _FOOTNOTE.match(said) or (lists_sources and not _VERB.search(said)):
                if start < at:
                    yield block._replace(start=start, end=at - 1)
                start = at + len(line) + 1
            at += len(line) + 1
        if start < block.end:
            yield block._replace(start=start)


def _sentences(text: str, block: MarkdownBlock) -> Iterator[tuple[int, int]]:
    # Emphasis can hide the end of a sentence, and an address can feign one.
    bounds: list[list[int]] = []
    for found in sentences(without_marks(text[block.start : block.end])):
        start, end = block.start + (found.start or 0), block.start + (found.end or 0)
        # A citation after the full stop belongs to the sentence before it.
        if bounds and (mark := leading_mark(found.text)):
            bounds[-1][1] = start + mark
            start = end - len(found.text[mark:].lstrip(". "))
        if start < end:
            bounds.append([start, end])
    for start, end in bounds:
        yield start - 2 * text.endswith("**", block.start, start), end + 2 * text.startswith("**", end)


def _cited(text: str) -> frozenset[int]:
    return frozenset(number for citation in citations(text) for number in citation.passages)


def _row(text: str, block: MarkdownBlock) -> Claim | None:
    span = Span.of(text, block.start, block.end)
    cells = [[tidy(without_citations(without_marks(part))) for part in cell] for cell in block.cells]
    said = "; ".join(f"{name}: {value}" if name else value for name, value in cells if WORD.search(value))
    marked = without_marks(span.text)
    # A first column that counts the rows is no claim.
    if cells and cells[0][0].lower() in ("#", "no", "no.", "step"):
        marked = re.sub(r"^\W*\d+", lambda found: " " * len(found[0]), marked)
    return Claim(span, f"{said}.", without_citations(marked), _cited(marked)) if said else None


def _sentence(text: str, start: int, end: int, kind: str, has_refused: bool) -> Claim | None:
    # "(Not in the passages)" admits that the rest of the sentence is an addition.
    marked = _BRACKETS.sub(lambda m: blank(m) if is_non_claim(m[1]) else m[0], without_marks(text[start:end]))
    bare = without_citations(marked)
    if is_question(tidy(bare)) or is_lead_in(tidy(bare)):
        return None
    found = _LABEL.match(bare)
    is_labelled = found and (kind == "entry" or text.startswith("**", start) or found[0].istitle())
    label = found.end() if found and is_labelled else 0
    clauses, cites = [], _cited(marked)
    for left, right in _clauses(bare):
        if (said := _stated(bare[left:right])) and not (
            is_non_claim(_OPENER.sub("", tidy(marked[left:right])))
            or is_non_claim(said)
            or (has_refused and is_referral(said))
        ):
            span = Span.of(text, start + left, start + right)
            said = re.sub(
                r"^which\b", "They" if re.match(r"which (?:are|were|have)\b", said) else "This", said
            )
            clauses.append(Claim(span, said, bare[left:right], cites, max(label - left, 0)))
        else:
            bare = bare[:left] + " " * (right - left) + bare[right:]
            marked = marked[:left] + " " * (right - left) + marked[right:]
    if len(clauses) < 2:
        return clauses[0]._replace(cites=_cited(marked)) if clauses else None
    return Claim(Span.of(text, start, end), _stated(bare), bare, _cited(marked), label, tuple(clauses))


def _stated(bare: str) -> str:
    said = _OPENER.sub("", tidy(bare))
    return said if WORD.search(said) else ""


def _clauses(bare: str) -> list[tuple[int, int]]:
    edges, last = [(0, 0)], 0
    for joint in _JOINT.finditer(bare):
        # A sentence has few words, but it may have any number of commas.
        if not WORD.search(bare, last, last := joint.end()):
            continue
        before, after = bare[edges[-1][1] : joint.start()], bare[joint.end() :]
        if joint["comma"] and not _SUBORDINATE.match(before):
            continue
        is_long = min(len(words(before)), len(words(after))) >= _SHORTEST_CLAUSE
        divides = (is_long and not joint["weak"]) or is_non_claim(before.strip())
        # A bare comma before a refusal only sets off its topic: "As for parking, the text does not say".
        divides = divides or (is_long and joint[0] not in (", ", ": ") and is_non_claim(after))
        if divides and before.count("(") <= before.count(")"):
            edges.append((joint.start(), len(bare) - len(after.lstrip())))
    return [(left, right) for (_, left), (right, _) in pairwise([*edges, (len(bare), 0)])]
