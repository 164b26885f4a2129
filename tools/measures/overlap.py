"""Word overlap between the output and its source or reference."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from amicus.evidence import Evidence, Finding
from amicus.item import Item
from amicus.tools.base import Card, NoArguments
from amicus.tools.isolation import in_thread
from amicus.tools.text.claims import claims, prose
from amicus.tools.text.language import non_english_part
from amicus.tools.text.segments import STOP_WORDS, closest, closest_to_each, ngrams, sentences, words
from amicus.tools.text.source_index import content_words, index_source
from amicus.tools.text.sources import earlier_turns, parts_of, source_sentences, source_text
from amicus.tools.text.unicode import normalize

_LEAST_NEW_WORDS = 4


def f_measure(precision: float, recall: float) -> float:
    """The harmonic mean of precision and recall."""
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def rouge_n(output: Sequence[str], target: Sequence[str], n: int) -> float:
    """The ROUGE-N F-measure of two lists of words."""
    ours, theirs = Counter(ngrams(output, n)), Counter(ngrams(target, n))
    shared = (ours & theirs).total()
    return f_measure(shared / max(ours.total(), 1), shared / max(theirs.total(), 1))


def rouge_l(output: Sequence[str], target: Sequence[str]) -> float:
    """The ROUGE-L F-measure, by a bit-parallel longest common subsequence, which is quick on long texts."""
    places: dict[str, int] = {}
    for place, word in enumerate(output):
        places[word] = places.get(word, 0) | 1 << place
    row = ones = (1 << len(output)) - 1
    for word in target:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & ones
    shared = len(output) - row.bit_count()
    return f_measure(shared / max(len(output), 1), shared / max(len(target), 1))


def _share_found(output: Sequence[str], source: Sequence[str], n: int) -> float:
    ours, theirs = ngrams(output, min(n, len(output))), set(ngrams(source, min(n, len(output))))
    return fmean(gram in theirs for gram in ours)


def _chrf(output: str, target: str) -> float:
    from sacrebleu.metrics.chrf import CHRF

    return float(CHRF().sentence_score(normalize(output), [normalize(target)]).score) / 100


def _smart(output: str, target: str) -> float:
    """SMART-1 (Amplayo et al., 2022) with chrF, matching each sentence among its three closest."""

    def matched(ours: str, theirs: str) -> float:
        said, pool = sentences(ours), sentences(theirs)
        best = [
            max((_chrf(sentence.text, pool[i].text) for i in nearest), default=0.0)
            for sentence, nearest in zip(said, closest_to_each(said, pool, 3), strict=True)
        ]
        return fmean(best or [0.0])

    return f_measure(matched(output, target), matched(target, output))


@dataclass(frozen=True)
class Overlap:
    """Computes ROUGE, chrF and SMART against the reference, and the share copied from the source."""

    card: ClassVar = Card(
        name="overlap",
        measures="Measures wording copied from the source or shared with the reference, and repetition.",
        reading="0 to 1: ROUGE-L with the reference (0.3 is high), or else the share of word triples "
        "copied from the source (above 0.8 is copying, below 0.2 is rewording or invention).",
        blind_spots="meaning; it marks down a paraphrase and misses an added 'not'.",
        cost="none",
        reads=(),
        version=2,
    )
    arguments: ClassVar = NoArguments

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        return await in_thread(self._measure, item)

    def _measure(self, item: Item) -> Evidence:
        output, source = words(item.output_text), words(source_text(item))
        if not output:
            return Evidence(details={"words": 0}, note="The output has no words.", legend={})
        triples = ngrams(output, 3)
        details = {"words": len(output), "repeated": 1 - len(set(triples)) / len(triples) if triples else 0}
        details["questions"] = sum(
            sentence.text.endswith(("?", "？")) for sentence in sentences(item.output_text)
        )
        findings = self._repeats(item)
        if source:
            details["copied"] = _share_found(output, source, 3)
            details["novel"] = 1 - _share_found(output, source, 1)
            details["log_novel_words"] = math.log1p(details["novel"] * len(output))
            findings = (self._echoes(item) or self._reworded(item)) + findings
        if context := words(" ".join(part.text for part in parts_of(item, "context"))):
            details["from_context"] = _share_found(output, context, 2)
            # What the output brings in from the context, as against repeating the input.
            details["context_words"] = len(
                (set(output) & set(context)) - set(words(item.input_text)) - STOP_WORDS
            )
        if references := item.texts("reference"):
            targets = [words(reference) for reference in references]
            details["rouge1"] = max(rouge_n(output, target, 1) for target in targets)
            details["rouge2"] = max(rouge_n(output, target, 2) for target in targets)
            details["rougeL"] = max(rouge_l(output, target) for target in targets)
            details["chrf"] = max(_chrf(item.output_text, reference) for reference in references)
            details["smart"] = max(_smart(item.output_text, reference) for reference in references)
        value = details.get("rougeL", details.get("copied"))
        note = "There is no source or reference to compare with." if value is None else ""
        meaning = (
            "ROUGE-L with the reference (0.3 is high)" if references else "of its word triples are copied"
        )
        return Evidence(value=value, details=details, findings=findings, note=note, legend={"value": meaning})

    @staticmethod
    def _repeats(item: Item) -> list[Finding]:
        seen: set[tuple[str, ...]] = set()
        findings = []
        for sentence in prose(item.output_text):
            triples = set(ngrams(words(sentence.text), 3))
            if len(triples & seen) > len(triples) / 2:
                findings.append(Finding.in_doubt(sentence, "repeats earlier wording"))
            seen |= triples
        return findings

    @staticmethod
    def _echoes(item: Item) -> list[Finding]:
        """Reports claims whose words come from the graded model's earlier turns and not from the source."""
        if not (own := set(content_words(earlier_turns(item)))) or non_english_part(item):
            return []
        known = index_source(source_text(item))
        return [
            Finding.in_doubt(claim.span, "the writer said this earlier, but the source does not")
            for claim in claims(item.output_text)
            if (echoed := sum(word in own for word in known.new_words(claim.said)))
            and echoed >= len(content_words(claim.said)) / 2
        ]

    @staticmethod
    def _reworded(item: Item) -> list[Finding]:
        """The claim that has least wording in common with the source, if most of it is new.

        A short one must be all new.
        """
        known, pool = index_source(source_text(item)), source_sentences(item)
        shares = [
            (len(new) / len(content_words(claim.said)), claim)
            for claim in claims(item.output_text)
            if len(new := known.new_words(claim.said)) >= _LEAST_NEW_WORDS
            or 1 < len(new) == len(content_words(claim.said))
        ]
        share, claim = max(shares, key=lambda entry: entry[0], default=(0, None))
        if claim is None or share <= 2 / 3 or not pool or non_english_part(item):
            return []
        passage = pool[closest(claim.said, pool, 1)[0]]
        return [Finding.in_doubt(claim.span, "most of its words are not in the source", passage)]
