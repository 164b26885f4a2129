"""BARTScore (Yuan et al., 2021): how likely a summariser finds the output."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import Card, NoArguments
from amicus.tools.models import load
from amicus.tools.text.claims import claims
from amicus.tools.text.language import decline_non_english
from amicus.tools.text.segments import WORD
from amicus.tools.text.source_index import SourceIndex, index_source
from amicus.tools.text.sources import source_text

if TYPE_CHECKING:
    from amicus.tools.models.token_scorer import ScoredToken

_SURPRISING = math.log(0.005)


@dataclass(frozen=True)
class Likelihood:
    """Scores the output by the probability that a local summarisation model gives its tokens."""

    model: str = "facebook/bart-large-cnn"

    card: ClassVar = Card(
        name="likelihood",
        measures="How likely a summariser finds the output (BARTScore); "
        "points at words that the source does not lead to.",
        reading="Mean log-probability of a token: above -1 is close to the source, below -3 is far from it.",
        blind_spots="it rewards copying; English only.",
        cost="medium",
        reads=(),
        needs=("input", "context", "reference"),
        uses_model=True,
        poor=-4,
        good=-1,
        version=2,
    )
    arguments: ClassVar = NoArguments

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        if not item.output_text.strip():
            return Evidence(note="The output is empty.")
        if self.model == Likelihood.model and (refusal := decline_non_english(item)):
            return refusal
        scorer = await load("seq2seq_scorer", self.model)
        sources = [source_text(item), *item.texts("reference")]
        tokens, *from_references = await scorer.score((source, item.output_text) for source in sources)
        logprobs = [token.logprob for token in tokens]
        details = {
            "source": fmean(logprobs),
            "total": sum(logprobs),
            "worst": fmean(sorted(token.logprob for token in tokens if token.end > token.start)[:3]),
        }
        if from_references:
            details["reference"] = max(fmean(token.logprob for token in each) for each in from_references)
        return Evidence(
            value=details["source"],
            details=details,
            findings=_least_likely(item.output_text, tokens, index_source(sources[0])),
            legend={
                "value": "log-probability a token (above -1 is close to the source, below -3 far from it)"
            },
        )


def _least_likely(output: str, tokens: Sequence["ScoredToken"], known: SourceIndex) -> list[Finding]:
    """Up to three surprising words of claims that the source lacks, each with the word on either side."""
    found = [
        word
        for claim in claims(output)
        for word in WORD.finditer(output, claim.span.start or 0, claim.span.end or 0)
        if claim.bare[word.start() - (claim.span.start or 0)] != " "
    ]
    findings: list[Finding] = []
    taken: set[int] = set()
    for token in sorted(tokens, key=lambda token: token.logprob):
        if token.logprob > _SURPRISING or len(findings) == 3:
            break
        at = bisect_left(found, token.end, key=lambda word: word.end())
        is_in_word = at < len(found) and found[at].start() < token.end
        if is_in_word and at not in taken and known.new_words(found[at][0]):
            taken |= {at - 1, at, at + 1}
            start, end = found[max(at - 1, 0)].start(), found[min(at + 1, len(found) - 1)].end()
            note = f"'{found[at].group()}' is unlikely here"
            findings.append(Finding.in_doubt(Span.of(output, start, end), note))
    return findings
