"""`amicus agree` for a run of pairs: measures the agreement of its winners with people's choices."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import get_args

import numpy as np
from pydantic import BaseModel

from amicus.analysis.absolute_agreement import WinnerAgreement, winner_agreement
from amicus.analysis.agreement import LabelledScores, sample_warnings
from amicus.analysis.resamples import codes
from amicus.errors import InputError
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.studies.agreement.rows import DISAGREEMENTS
from amicus.eval_runs.studies.review.labels import bias_cautions
from amicus.eval_runs.studies.review.pair_labels import LabelledPair, pair_labels
from amicus.options import option
from amicus.pair import Winner


class PairDisagreement(BaseModel):
    """A pair on which the judge and people differ, with the judge's reason."""

    id: str
    winner: Winner
    p_a: float
    human: Winner
    reason: str


class ReviewerAgreement(BaseModel):
    """How often two reviewers make the same choice, on the `pairs` that have several reviews."""

    pairs: int
    agreement: float


class PairAgreement(WinnerAgreement):
    """The agreement of a run's winners with people's choices, on the `pairs` that have both.

    `unscored` pairs have a label and no winner, and `unlabelled` pairs have no label. `reviewed` counts the
    labels that come from reviews, and `reviewed_at_random` those among them that were drawn at random.
    """

    pairs: int
    unscored: int
    unlabelled: int
    reviewed: int
    reviewed_at_random: int
    reviewers: ReviewerAgreement | None
    disagreements: list[PairDisagreement]
    notes: list[str]


def agree_pairs(run: StoredRun, random_only: bool = False) -> PairAgreement:
    """Measures a run of pairs against its labels and reviews, or against its random reviews alone."""
    labelled = pair_labels(run, rows=not random_only, queue=not random_only)
    if not labelled and random_only:
        raise InputError(
            f"{run.folder} has no reviews of pairs drawn at random. Every fourth pair of `amicus review` is."
        )
    if not labelled:
        raise InputError(
            f'{run.folder} has no human labels. Give pairs a field such as "human": "a" (or "b", or "tie") '
            f"and compare them again with the same {option('out')}, or label them with `amicus review`."
        )
    if not (judged := [one for one in labelled if one.verdict.winner]):
        raise InputError(
            f"No labelled pair of {run.folder} has a winner. `amicus summary` says why they are unscored."
        )
    sample = LabelledScores(
        scores=np.array([get_args(Winner).index(one.verdict.winner) for one in judged], dtype=float),
        human=np.array([get_args(Winner).index(one.human) for one in judged], dtype=float),
        groups=codes([one.pair.group_key for one in judged]),
        systems=np.full(len(judged), -1),
    )
    return PairAgreement(
        **dict(winner_agreement(sample)),
        pairs=len(judged),
        unscored=len(labelled) - len(judged),
        unlabelled=sum(1 for _ in LatestInput.of(run)) - len(labelled),
        reviewed=sum(one.source != "row" for one in judged),
        reviewed_at_random=sum(one.source == "random" for one in judged),
        reviewers=_among_reviewers(judged),
        disagreements=_surest_disagreements(judged),
        notes=sample_warnings(sample) + bias_cautions([review for one in judged for review in one.reviews]),
    )


def _among_reviewers(labelled: Sequence[LabelledPair]) -> ReviewerAgreement | None:
    shares = [
        fmean(first.winner == second.winner for first, second in combinations(one.reviews, 2))
        for one in labelled
        if len(one.reviews) > 1
    ]
    return ReviewerAgreement(pairs=len(shares), agreement=fmean(shares)) if shares else None


def _surest_disagreements(judged: Sequence[LabelledPair]) -> list[PairDisagreement]:
    """Those where people chose a side come first, and among them those where the judge was surest."""
    found = [
        PairDisagreement.model_validate(dict(one.verdict) | {"human": one.human})
        for one in judged
        if one.verdict.winner != one.human
    ]
    return sorted(found, key=lambda one: (one.human == "tie", -abs(one.p_a - 0.5)))[:DISAGREEMENTS]
