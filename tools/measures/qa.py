"""Questions that the output answers, answered again from the source, as in QAGS (Wang et al., 2020)."""

import asyncio
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from amicus.evidence import Evidence, Finding, Span, worst_first
from amicus.item import Item
from amicus.tools.base import Card, NoArguments
from amicus.tools.models import load
from amicus.tools.text.claims import Claim, claims
from amicus.tools.text.facts import find_facts
from amicus.tools.text.language import decline_non_english
from amicus.tools.text.segments import STOP_WORDS, passage_for, words
from amicus.tools.text.source_index import SourceIndex, index_source
from amicus.tools.text.sources import NO_SOURCE, source_sentences, supporting_sentences


def _agreement(first: str, second: str) -> float:
    """Shared words as a share of the shorter answer, so that "Lee" agrees with "Ann Lee"."""
    numbers = [
        {fact.readings[:1] for fact in find_facts(text) if fact.kind != "name"} for text in (first, second)
    ]
    if all(numbers):
        return float(numbers[0] <= numbers[1] or numbers[1] <= numbers[0])
    ours, theirs = (set(words(answer)) - STOP_WORDS or set(words(answer)) for answer in (first, second))
    return len(ours & theirs) / max(min(len(ours), len(theirs)), 1)


@dataclass(frozen=True)
class Qa:
    """Generates questions from the output, and compares its answers with the source's."""

    model: str = "distilbert/distilbert-base-cased-distilled-squad"
    question_model: str = "google/flan-t5-base"

    card: ClassVar = Card(
        name="qa",
        measures="Finds details that a long source gives otherwise than the output; slow.",
        reading="0 to 1, the agreement of the answers: below 0.6 suggests a wrong detail.",
        blind_spots="a reworded answer counts as different; it misses negations; English only.",
        cost="high",
        reads=(),
        needs=("input", "context", "reference"),
        uses_model=True,
        poor=0.3,
        good=1,
        version=3,
    )
    arguments: ClassVar = NoArguments

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        if not source_sentences(item):
            raise ValueError("the item has no words to answer from")
        if not (source := supporting_sentences(item)):
            return Evidence(note=NO_SOURCE, legend={})
        if self.model == Qa.model and (refusal := decline_non_english(item)):
            return refusal
        known = index_source("\n".join(sentence.text for sentence in source))
        asked = await asyncio.gather(
            *(self._examine(each, source, known) for each in claims(item.output_text))
        )
        results = [result for each in asked for result in each]
        if not results:
            return Evidence(note="No question could be asked of the output.")
        return Evidence(
            value=fmean(agreement for agreement, _ in results),
            details={"questions": len(results)},
            findings=worst_first(finding for agreement, finding in results if agreement <= 0.5),
            legend={"value": "of the answers agree", "questions": "questions"},
        )

    async def _examine(
        self, claim: Claim, source: list[Span], known: SourceIndex
    ) -> list[tuple[float, Finding]]:
        writer, reader = (
            await load("instruction_model", self.question_model),
            await load("extractive_qa", self.model),
        )
        answers = [claim.said[fact.start : fact.end] for fact in find_facts(claim.said)][:3]
        prompts = [
            f'Write a question about the text whose answer is "{a}".\nText: {claim.said}' for a in answers
        ]
        written = await writer.write(prompts or [f"Write a question about the text.\nText: {claim.said}"])
        questions = [question for question in dict.fromkeys(written) if question.endswith("?")]
        passage, nearest = passage_for(claim.said, source)
        found = await reader.answer(
            (question, text) for question in questions for text in (claim.said, passage)
        )
        results, lacking = [], [gap.span.text for gap in known.gaps(claim)[1] if gap.sure]
        for question, ours, theirs in zip(questions, found[::2], found[1::2], strict=True):
            agreement = _agreement(ours, theirs)
            note = f"{question} The output says '{ours}', the source '{theirs}'"
            # Two answers can differ and both be right, unless the source lacks one altogether.
            at = Finding.at if any(fact in ours for fact in lacking) else Finding.in_doubt
            results.append((agreement, at(claim.span, note, nearest)))
        return results
