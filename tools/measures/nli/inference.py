"""Runs an NLI model on claims, and finds the source sentence that supports each."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from amicus.evidence import Span
from amicus.tools.models import load
from amicus.tools.text.non_claims import is_question
from amicus.tools.text.segments import closest
from amicus.tools.text.source_index import content_words
from amicus.tools.text.unicode import normalize

LIKELY = 0.5
SURE = 0.9
# The share of a claim's words above which they point to its sentence.
MIN_OVERLAP = 1 / 3
_CANDIDATES, _WITHOUT_A_CLUE = 4, 16


class Inference(NamedTuple):
    """An NLI model's probabilities."""

    support: float
    contradiction: float


def log_odds(probability: float) -> float:
    """Converts a probability to log odds, which separate values near 0 and 1."""
    return math.log(max(probability, 1e-6) / max(1 - probability, 1e-6))


async def infer(model: str, pairs: Iterable[tuple[str, str]]) -> list[Inference]:
    """For each premise and claim, the window of the premise that supports the claim best."""
    inferences = []
    normalized = [(normalize(premise), normalize(claim)) for premise, claim in pairs]
    for windows in await (await load("classifier", model)).classify(normalized):
        best = max(windows, key=lambda window: _class(window, "entail") or 0)
        if (support := _class(best, "entail")) is None:
            raise ValueError(f"{model} is not an NLI model: it has no 'entailment' label")
        inferences.append(Inference(support, _class(best, "contra") or 0.0))
    return inferences


def _class(probabilities: dict[str, float], stem: str) -> float | None:
    return next((p for label, p in probabilities.items() if label.lower().startswith(stem)), None)


def word_overlap(said: str, other: str) -> float:
    """The share of a text's words that another has."""
    stems = set(content_words(said))
    return len(stems & set(content_words(other))) / max(len(stems), 1)


def _candidates(said: str, source: Sequence[Span], count: int = _CANDIDATES) -> list[Span]:
    """The sentences that a claim may rest on. An answer echoes its request, so that comes last."""
    pool = [sentence for sentence in source if not is_question(sentence.text)] or source
    return sorted((pool[i] for i in closest(said, pool, count)), key=lambda found: found.field == "input")


def nearest(said: str, source: Sequence[Span]) -> Span:
    """The sentence that has most of a claim's words."""
    return max(_candidates(said, source), key=lambda sentence: word_overlap(said, sentence.text))


async def supporting_sentence(model: str, said: str, source: Sequence[Span]) -> Span:
    """The sentence that supports a claim. The model is asked only where shared words do not settle it."""
    has_clue = word_overlap(said, nearest(said, source).text) > MIN_OVERLAP
    found = _candidates(said, source, _CANDIDATES if has_clue else _WITHOUT_A_CLUE)
    shares = [word_overlap(said, sentence.text) for sentence in found]
    best = found[shares.index(max(shares))]
    rivals = [share for share, sentence in zip(shares, found, strict=True) if sentence.place != best.place]
    if not rivals or max(shares) > max(1 / 2, *rivals):
        return best
    support = [each.support for each in await infer(model, [(sentence.text, said) for sentence in found])]
    return found[support.index(max(support))] if max(support) >= LIKELY else best
