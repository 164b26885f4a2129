"""Has the judge reword one criterion, after reading the items where it disagreed with human labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from amicus.agent.grader import Grader
from amicus.criterion import Criterion, Example
from amicus.eval_runs.studies.review.examples import as_example
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list, excerpts
from amicus.eval_runs.studies.rubrics.tune.cases import LabelledCase
from amicus.eval_runs.studies.rubrics.tune.comparison import Verdicts, share_of
from amicus.field_types import TextField
from amicus.item import Item

_DISAGREEMENTS = 10
_AGREEMENTS = 4
_MOST_EXAMPLES = 2
# An example is never cut, and is sent with every item that is ever graded.
_LONGEST_EXAMPLE = 2000


class _ScoredCase(NamedTuple):
    """A case as the prompt shows it.

    `ours` is the judge's score and `theirs` the human label. `example` is None if the item cannot be used as
    an example.
    """

    item: Item
    ours: str
    theirs: str
    distance: float
    reason: str
    notes: str
    example: Example | None


class _ChosenExample(BaseModel):
    sample: int
    reason: str = ""


class _Rewrite(BaseModel):
    """The fields of a criterion that the judge may change. Any other field of its reply is ignored."""

    definition: str = Field(min_length=1)
    levels: dict[TextField, str] | None = None
    examples: list[_ChosenExample] | None = Field(None, max_length=_MOST_EXAMPLES)


async def rewrite(
    grader: Grader,
    first: Criterion,
    cases: Sequence[LabelledCase],
    verdicts: Verdicts,
    failed: Sequence[Criterion],
) -> Criterion:
    """Returns the criterion reworded, or unchanged if the judge agrees with every label.

    `first` is the user's original criterion, whose examples are kept. `failed` lists rewordings that did no
    better.
    """
    criterion = grader.rubric.by_name[first.name]
    samples = [
        _scored_case(grader, criterion, case, verdicts)
        for case in cases
        if criterion.name in case.labels and verdicts[case.stored.id].status == "scored"
    ]
    wrong = sorted((s for s in samples if s.ours != s.theirs), key=lambda sample: -sample.distance)
    if not wrong:
        return criterion
    shown = wrong[:_DISAGREEMENTS] + _varied([s for s in samples if s.ours == s.theirs])[:_AGREEMENTS]

    def read(entries: list[Any]) -> Criterion:
        if len(entries) != 1:
            raise ValueError("the list must hold exactly one criterion")
        found = _Rewrite.model_validate(entries[0])
        if found.definition.startswith("<"):
            raise ValueError("it repeats the form in place of filling it in")
        changes: dict[str, Any] = found.model_dump(include={"definition", "levels"}, exclude_none=True)
        if found.examples:
            changes["examples"] = [*first.examples, *(_example(pick, shown) for pick in found.examples)]
        return Criterion.model_validate(dict(criterion) | changes)

    prompt = grader.prompts.render(
        "tune",
        task=grader.rubric.task,
        criterion=criterion,
        samples=shown,
        ours=Counter(sample.ours for sample in samples),
        theirs=Counter(sample.theirs for sample in samples),
        failed=[tried for tried in failed if tried != criterion],
        most=_MOST_EXAMPLES,
    )
    return await ask_for_list(grader.client, prompt, "criteria", read)


def _scored_case(grader: Grader, criterion: Criterion, case: LabelledCase, verdicts: Verdicts) -> _ScoredCase:
    verdict, scale, label = verdicts[case.stored.id], criterion.scale, case.labels[criterion.name]
    score, item = verdict.scores.get(criterion.name), grader.rubric.subject(case.item)
    theirs = scale.nearest(scale.low + label * (scale.high - scale.low))
    example = as_example(item, theirs)
    # A label for the mean of passages or turns is not the score of any one of them.
    fits = (
        not (criterion.each or grader.spec.turns) and len(example.input + example.output) <= _LONGEST_EXAMPLE
    )
    return _ScoredCase(
        item=excerpts([item])[0],
        ours=scale.nearest(score.own) if score else "N/A",
        theirs=theirs,
        distance=float(np.nan_to_num(abs(share_of(verdict, criterion) - label), nan=1)),
        reason=score.reason if score else "",
        notes=case.notes,
        example=example if fits else None,
    )


def _varied(samples: Sequence[_ScoredCase]) -> list[_ScoredCase]:
    """Puts one case of each label first, so that rare labels are shown too."""
    firsts = list({sample.theirs: sample for sample in samples}.values())
    return firsts + [sample for sample in samples if sample not in firsts]


def _example(pick: _ChosenExample, shown: Sequence[_ScoredCase]) -> Example:
    """Builds an example from the chosen item's own text and label, so the judge cannot invent either."""
    if not 1 <= pick.sample <= len(shown) or not (example := shown[pick.sample - 1].example):
        raise ValueError(f"sample {pick.sample} cannot be an example")
    return example.model_copy(update={"reason": pick.reason})
