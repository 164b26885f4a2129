"""Whether a claim rests on the passages that it cites."""

import asyncio
import re
from collections.abc import Sequence

from amicus.evidence import Finding, Span
from amicus.item import Item
from amicus.tools.measures.nli.inference import LIKELY, SURE, Inference, infer, log_odds, supporting_sentence
from amicus.tools.text.citations import citations
from amicus.tools.text.claims import Claim, tidy
from amicus.tools.text.markdown import without_marks
from amicus.tools.text.segments import passage_for
from amicus.tools.text.source_index import content_words, index_source

_LINK = re.compile(r"^(?:and|but|while|whereas) ")
# In log-odds: as from a probability of 0.08 to one of 0.92.
_CLEAR_GAP = 5


async def check_citations(
    model: str, item: Item, said: Sequence[Claim], source: Sequence[Span]
) -> list[Finding]:
    """Citations of a passage that does not exist, or that does not support what another one does."""
    parts = [part for claim in said if claim.cites for part in _cited_parts(claim) if part.cites]
    if not _are_places(item, {number for part in parts for number in part.cites}):
        return []
    found = await asyncio.gather(*(_check(model, part, source, item.texts("context")) for part in parts))
    return [finding for finding in found if finding]


def _are_places(item: Item, cited: set[int]) -> bool:
    """Whether the citation numbers can be read as positions in the context, counted from 1.

    They cannot if the context is one text, or brings numbers of its own that are not its places.
    """
    passages = item.texts("context")
    is_marked = any(
        f"[{number}]" in text and not (number == place and text.startswith(f"[{number}]"))
        for number in cited
        for place, text in enumerate(passages, 1)
    )
    return len(passages) > 1 and 0 not in cited and not is_marked


def _cited_parts(claim: Claim) -> list[Claim]:
    """Splits "It opens at 10 [1] and is free [2]" into one claim for each citation."""
    text, marks = claim.span.text, citations(without_marks(claim.span.text))
    if any(text[mark.start] not in "[(【" for mark in marks if mark.passages):
        return [part for clause in claim.clauses for part in _cited_parts(clause)] or [
            claim._replace(cites=frozenset().union(*(mark.passages for mark in marks)))
        ]
    parts, start = list[Claim](), 0
    for mark in marks:
        bare = claim.bare[start : mark.end]
        if content_words(bare):
            left = mark.end - len(text[start : mark.end].lstrip(",; "))
            span = _within(claim.span, left, mark.end)
            parts.append(Claim(span, _LINK.sub("", tidy(bare)), claim.bare[left : mark.end], mark.passages))
            start = mark.end
        elif parts:
            parts[-1] = parts[-1]._replace(cites=parts[-1].cites | mark.passages)
    return parts if len(parts) > 1 else [claim]


def _within(span: Span, left: int, right: int) -> Span:
    place = {} if span.start is None else {"start": span.start + left, "end": span.start + right}
    return span.model_copy(update={"text": span.text[left:right], **place})


async def _check(model: str, claim: Claim, source: Sequence[Span], passages: Sequence[str]) -> Finding | None:
    if absent := frozenset(number for number in claim.cites if number > len(passages)):
        # Passages that came another way may have those numbers.
        at = Finding.in_doubt if any(sentence.field == "steps" for sentence in source) else Finding.at
        return at(claim.span, f"cites {_named(absent)}, but there are only {len(passages)}")
    cited = [s for s in source if s.field == "context" and s.index + 1 in claim.cites]
    others = [s for s in source if s.field == "context" and s.index + 1 not in claim.cites]
    if not others:
        return None
    lacking = _lacks(claim, " ".join(sentence.text for sentence in cited))
    # The model rejects many sound claims, so it is not asked if no other passage is as close.
    if not lacking or lacking < min(_lacks(claim, passages[i]) for i in {s.index for s in others}):
        return None
    here = await _infer_from(model, claim, cited)
    if here.support >= 1 - SURE:
        return None
    rival = await supporting_sentence(model, claim.said, others)
    there = await _infer_from(model, claim, [s for s in others if s.index == rival.index])
    if there.support < LIKELY:
        return None
    at = Finding.at if log_odds(there.support) - log_odds(here.support) >= _CLEAR_GAP else Finding.in_doubt
    return at(claim.span, f"cites {_named(claim.cites)}, but it is {rival.place} that supports it", rival)


async def _infer_from(model: str, claim: Claim, sentences: Sequence[Span]) -> Inference:
    premise = passage_for(claim.said, sentences)[0] if sentences else ""
    (inference,) = await infer(model, [(premise, claim.said)])
    return inference


def _lacks(claim: Claim, passage: str) -> int:
    known = index_source(passage)
    return len(known.new_words(claim.said)) + len(known.gaps(claim)[1])


def _named(cites: frozenset[int]) -> str:
    return f"passage{'s' * (len(cites) > 1)} {', '.join(map(str, sorted(cites)))}"
