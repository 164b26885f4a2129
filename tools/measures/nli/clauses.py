"""Checks each clause of an output against its source, with an NLI model."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from amicus.evidence import Span
from amicus.tools.measures.nli.inference import SURE, Inference, infer, nearest, word_overlap
from amicus.tools.text.claims import Claim
from amicus.tools.text.segments import passage_for
from amicus.tools.text.source_index import content_words


class CheckedClause(NamedTuple):
    """A clause, what the model says of it, and the sentence of the source that is most like it."""

    clause: Claim
    inference: Inference
    nearest: Span


async def check_claims(
    model: str, said: Sequence[Claim], source: Sequence[Span]
) -> tuple[list[Inference], list[CheckedClause]]:
    """Runs the NLI model on each whole sentence and on each clause."""
    wholes = await infer(model, [(passage_for(claim.said, source)[0], claim.said) for claim in said])
    checks = [
        _check(model, clause, whole, source, is_part=bool(claim.clauses))
        for claim, whole in zip(said, wholes, strict=True)
        for clause in claim.clauses or [claim]
    ]
    return wholes, await asyncio.gather(*checks)


async def _check(
    model: str, clause: Claim, whole: Inference, source: Sequence[Span], is_part: bool
) -> CheckedClause:
    """A long premise misleads the model, as when step 3 "contradicts" step 2, so it looks again."""
    sentence, premises = nearest(clause.said, source), []
    if whole.support < SURE:
        premises += [passage_for(clause.said, source)[0]] * is_part
        # Any sentence that has its one word would support "It is Sydney".
        if word_overlap(clause.said, sentence.text) and len(content_words(clause.said)) > 1:
            premises.append(sentence.text)
    inferences = await infer(model, [(premise, clause.said) for premise in premises])
    support = max(inference.support for inference in [whole, *inferences])
    # A sentence may be contradicted for another of its clauses, or a clause only for want of its subject.
    contradiction = min(inference.contradiction for inference in [whole, *inferences])
    return CheckedClause(clause, Inference(support, contradiction), sentence)
