"""Whether the source supports each claim of the output."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, Field

from amicus.evidence import Evidence, Finding, Span, worst_first
from amicus.item import Item
from amicus.tools.base import Card
from amicus.tools.measures.nli.citations import check_citations
from amicus.tools.measures.nli.clauses import check_claims
from amicus.tools.measures.nli.inference import (
    LIKELY,
    MIN_OVERLAP,
    SURE,
    Inference,
    log_odds,
    nearest,
    supporting_sentence,
    word_overlap,
)
from amicus.tools.measures.nli.prefilter import SourceWords, prefilter
from amicus.tools.measures.nli.risk import RISK_MODEL, ClauseFeatures, clause_features
from amicus.tools.text.claims import Claim, claims
from amicus.tools.text.language import decline_non_english
from amicus.tools.text.sources import NO_SOURCE, source_sentences, supporting_sentences, user_text

_CARD = Card(
    name="nli",
    measures="Checks each claim and citation against the source.",
    reading="0 to 1, the mean probability of support. Of the claims that it faults, "
    "20% to 50% are really unsupported; a doubt is less likely. Finding nothing proves little.",
    blind_spots="claims that join distant passages; a small change to copied words; English only.",
    cost="low",
    reads=(),
    needs=("input", "context", "reference"),
    uses_model=True,
    poor=0.1,
    good=0.95,
    topics=("faithful", "factual", "consisten", "supported", "grounded", "entail", "backed", "accura"),
    version=4,
)
_CLEARED = "close to the source's wording, so the model did not read it"


class Arguments(BaseModel):
    claim: str = Field("", description="Check only this.")
    # Some providers refuse a schema that offers "", but judges send it all the same.
    against: Annotated[
        Literal["input", "context", "reference"] | None, BeforeValidator(lambda v: v or None)
    ] = None


@dataclass(frozen=True)
class Nli:
    """Checks the output's claims against the source with a natural language inference model.

    The value is the mean support of whole sentences, and findings are about single clauses. In a long output,
    claims that stay close to the source's wording are skipped, unless `every_claim` is set.
    """

    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    against: Literal["source", "input", "context", "reference"] = "source"
    every_claim: bool = False

    arguments: ClassVar = Arguments

    @property
    def card(self) -> Card:
        if self.against == "source":
            return _CARD
        measures = _CARD.measures.replace("source", self.against)
        return _CARD.model_copy(update={"measures": measures, "needs": (self.against,)})

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        field = arguments.against or self.against
        if not source_sentences(item, field):
            raise ValueError(f"the item has no text in its {field}")
        if not (source := supporting_sentences(item) if field == "source" else source_sentences(item, field)):
            return Evidence(note=NO_SOURCE, legend={})
        wording = SourceWords(source, user_text(item))
        if self.model == Nli.model and (refusal := decline_non_english(item, wording.text)):
            return refusal
        said = [_given(arguments.claim, item)] if arguments.claim else claims(item.output_text)
        if not said:
            return Evidence(
                details=RISK_MODEL.details([]), note="The output makes no claim to check.", legend={}
            )
        read, cleared = (said, []) if self.every_claim else prefilter(said, wording)
        wholes, checked = await check_claims(self.model, read, source)
        assessed = sorted(
            clause_features(checked, wording),
            key=lambda each: (not each.breaks_a_rule, -RISK_MODEL.risk(each)),
        )
        findings = await asyncio.gather(*(self._finding(each, wording) for each in assessed))
        miscited = (
            await check_citations(self.model, item, said, source) if field in ("source", "context") else []
        )
        findings += [Finding.at(c.span, _CLEARED, nearest(c.said, source), fault=False) for c in cleared]
        value, details = support_of(wholes, len(cleared))
        details |= RISK_MODEL.details(assessed, len(cleared), sum(each.fault for each in miscited))
        return Evidence(
            value=value,
            details=details,
            findings=worst_first([*findings, *miscited]),
            note=_tally(findings, miscited, len(cleared)),
            legend={},
        )

    async def _finding(self, assessed: ClauseFeatures, wording: SourceWords) -> Finding:
        clause, inference, sentence = assessed.checked
        note = f"contradicted by {sentence.place}" if inference.contradiction >= LIKELY else "unsupported"
        if RISK_MODEL.is_fault(assessed):
            return Finding.at(clause.span, note, sentence)
        if RISK_MODEL.is_doubt(assessed):
            return Finding.in_doubt(clause.span, note, sentence)
        if inference.support < LIKELY:
            return Finding.at(clause.span, "not confirmed, but close to the source", sentence, fault=False)
        # In a long source many sentences compete, and to ask about each costs more than the check.
        if wording.is_short or word_overlap(clause.said, sentence.text) <= MIN_OVERLAP:
            sentence = await supporting_sentence(self.model, clause.said, wording.source)
        return Finding.at(clause.span, f"supported by {sentence.place}", sentence, fault=False)


def support_of(wholes: Sequence[Inference], cleared: int) -> tuple[float, dict[str, float]]:
    """The mean and extreme support of the sentences. The `cleared` ones, never read, count as supported."""
    support = [whole.support for whole in wholes]
    return fmean(support + [SURE] * cleared), {
        "weakest": min(support),
        "weakest_log_odds": log_odds(min(support)),
        "contradiction": max(whole.contradiction for whole in wholes),
    }


def _tally(findings: Sequence[Finding], miscited: Sequence[Finding], cleared: int) -> str:
    faults, wrong = (sum(finding.fault for finding in found) for found in (findings, miscited))
    total = f"{len(findings)} claim{'s' * (len(findings) != 1)}"
    unsupported = f"{faults} of {total} {'is' if faults == 1 else 'are'} not supported by the source."
    return (
        (unsupported if faults else f"No fault was found in {total}.")
        + f" Wrong citations: {wrong}." * bool(wrong)
        + f" Cleared by their wording, without the model: {cleared}." * bool(cleared)
    )


def _given(claim: str, item: Item) -> Claim:
    """Makes one claim of a text that the judge supplied, without splitting or filtering it."""
    start, read = item.output_text.find(claim), claims(claim)
    span = Span(text=claim) if start < 0 else Span.of(item.output_text, start, start + len(claim))
    if len(read) == 1 and read[0].span.text == claim:
        return read[0]._replace(span=span, clauses=())
    return Claim(span, " ".join(each.said for each in read) or claim, claim)
