"""Measures how well the judge's first wrong step agrees with the one that people name."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from amicus.analysis.absolute_agreement import StepAgreement, step_agreement
from amicus.analysis.agreement import LabelledScores, sample_warnings
from amicus.analysis.resamples import codes
from amicus.errors import InputError
from amicus.eval_runs.store.reviews import Review
from amicus.eval_runs.studies.agreement.rows import DISAGREEMENTS
from amicus.eval_runs.studies.review.labels import ReviewLabels, bias_cautions
from amicus.item import Item

# The name of the label in an item's `human`. In this module, step 0 means that none was wrong.
STEP_LABEL = "first_wrong_step"


class StepDisagreement(BaseModel):
    """An item on which the judge and people name different steps. None means that no step was wrong."""

    id: str
    step: int | None
    human: int | None
    reason: str


class StepReport(StepAgreement):
    """The agreement on the first wrong step. `unscored` items have a label, and no step from the judge."""

    items: int
    unscored: int
    reviewed: int
    reviewed_at_random: int
    disagreements: list[StepDisagreement]
    notes: list[str]


def agree_steps(labels: ReviewLabels) -> StepReport | None:
    """Compares the judge's steps with the labelled ones. Returns None if no item has such a label."""
    pairs, groups, used, unscored = [], [], [], 0
    for item, verdict in labels.entries:
        reviews = [review for review in labels.reviews_of(verdict) if review.first_wrong_step]
        if (human := _most_named(reviews) if reviews else _own_label(item)) is None:
            continue
        if not (judged := verdict.first_wrong_step):
            unscored += 1
            continue
        pairs.append(
            StepDisagreement(id=verdict.id, step=judged.step, human=human or None, reason=judged.reason)
        )
        groups.append(item.group_key)
        used += [reviews] if reviews else []
    if not (pairs or unscored):
        return None
    sample = LabelledScores(
        scores=np.array([pair.step or 0 for pair in pairs], dtype=float),
        human=np.array([pair.human or 0 for pair in pairs], dtype=float),
        groups=codes(groups),
        systems=np.full(len(pairs), -1),
    )
    return StepReport(
        **dict(step_agreement(sample)),
        items=len(pairs),
        unscored=unscored,
        reviewed=len(used),
        reviewed_at_random=sum(any(review.random for review in reviews) for reviews in used),
        disagreements=[pair for pair in pairs if pair.step != pair.human][:DISAGREEMENTS],
        notes=sample_warnings(sample) + bias_cautions([review for reviews in used for review in reviews]),
    )


def _most_named(reviews: Sequence[Review]) -> int:
    """Returns the step that most reviewers name and, of equally common ones, the earliest."""
    counts = Counter(review.first_wrong_step.step or 0 for review in reviews if review.first_wrong_step)
    return min(counts, key=lambda step: (-counts[step], step == 0, step))


def _own_label(item: Item) -> int | None:
    if (label := item.human.get(STEP_LABEL)) is None:
        return None
    if str(label).lower() == "none":
        return 0
    if isinstance(label, str) or label < 0 or label % 1:
        raise InputError(
            f"Item '{item.id}', field 'human.{STEP_LABEL}': {label!r} is no step. "
            "Give its number, counted from 1, or 'none'."
        )
    return int(label)
