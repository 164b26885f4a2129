"""Absolute agreement of scores with human labels on one scale: kappa, errors and the confusion matrix."""

from collections.abc import Callable
from typing import get_args

import numpy as np
from pydantic import BaseModel

from amicus.analysis.agreement import LabelledScores, Statistic
from amicus.analysis.correlation import ratio
from amicus.analysis.resamples import Floats
from amicus.pair import Winner


class Confusion(BaseModel):
    """The confusion matrix for pass/fail. A false pass is an item that the judge passed and people failed."""

    true_pass: int
    false_pass: int
    false_fail: int
    true_fail: int


class AbsoluteAgreement(BaseModel):
    """Measures of absolute agreement.

    `bias` is the mean of score minus label. `confusion` and `balanced_accuracy` need a scale with two points.
    """

    kappa: Statistic
    mae: Statistic
    rmse: Statistic
    bias: Statistic
    confusion: Confusion | None = None
    balanced_accuracy: Statistic | None = None


def absolute_agreement(
    sample: LabelledScores, points: Floats | None, lower_is_better: bool = False, given: Floats | None = None
) -> AbsoluteAgreement:
    """Computes the measures with their intervals.

    Kappa has quadratic weights, and uses values rounded to the nearest of `points`, or to whole numbers.
    Halfway between only two points is the worse one, as it is in a pass rate. `given` has the points that
    the scores stand for, if those may not be the nearest.
    """
    error = sample.scores - sample.human
    ties_go_down = points is not None and len(points) == 2 and not lower_is_better
    x = _nearest(sample.scores if given is None else given, points, ties_go_down)
    y = _nearest(sample.human, points, ties_go_down)
    found = AbsoluteAgreement(
        kappa=_from_means(sample, _kappa, (x - y) ** 2, x - y[0], y - y[0], (x - y[0]) * (y - y[0])),
        mae=_from_means(sample, np.asarray, np.abs(error)),
        rmse=_from_means(sample, np.sqrt, error**2),
        bias=_from_means(sample, np.asarray, error),
    )
    if points is not None and len(points) == 2:
        passed, good = x == points.max(), y == points.max()
        cells = passed & good, passed & ~good, ~passed & good, ~passed & ~good
        found.confusion = Confusion(
            **dict(zip(Confusion.model_fields, map(np.count_nonzero, cells), strict=True))
        )
        found.balanced_accuracy = _from_means(sample, _balanced_accuracy, *(cell * 1.0 for cell in cells))
    return found


class WinnerAgreement(BaseModel):
    """Measures of agreement on the winners of pairs.

    `agreement` is the share of pairs with the same choice among a, b and tie, and `kappa` is Cohen's.
    `accuracy` is on the pairs where people chose a side, and the judge's tie counts half. `recall` is that
    accuracy by the side that they chose. `confusion` counts pairs by the judge's choice, then by people's.
    """

    agreement: Statistic
    kappa: Statistic
    accuracy: Statistic
    recall: dict[str, Statistic]
    confusion: dict[str, dict[str, int]]


def winner_agreement(sample: LabelledScores) -> WinnerAgreement:
    """Computes the measures with their intervals. Scores and labels are 0 for a, 1 for b and 2 for a tie."""
    judge, people = (np.eye(3)[choices.astype(int)].T for choices in (sample.scores, sample.human))
    same, decided = (judge * people).sum(axis=0), 1 - people[2]
    credit = (same + judge[2] / 2) * decided
    names, counts = get_args(Winner), (judge @ people.T).astype(int).tolist()
    return WinnerAgreement(
        agreement=_from_means(sample, np.asarray, same),
        kappa=_from_means(sample, _cohen_kappa, same, *judge, *people),
        accuracy=_from_means(sample, ratio, credit, decided),
        recall={names[n]: _from_means(sample, ratio, credit * people[n], people[n]) for n in (0, 1)},
        confusion={name: dict(zip(names, row, strict=True)) for name, row in zip(names, counts, strict=True)},
    )


class StepAgreement(BaseModel):
    """Measures of agreement on the first wrong step of runs.

    `same` is the share of runs with the same step, or with none from both. `same_where_wrong` is that share
    among the runs in which people found a wrong step. The others are counted by how the judge differs: it
    names an `earlier` or a `later` step, it `missed` a wrong step, or it raised `false_alarms`.
    """

    same: Statistic
    same_where_wrong: Statistic
    earlier: int
    later: int
    missed: int
    false_alarms: int


def step_agreement(sample: LabelledScores) -> StepAgreement:
    """Computes the measures with their intervals. Scores and labels are steps, and 0 means none."""
    judge, people = sample.scores, sample.human
    same, found, wrong = judge == people, judge > 0, people > 0
    return StepAgreement(
        same=_from_means(sample, np.asarray, same * 1.0) if len(same) else Statistic(),
        same_where_wrong=_from_means(sample, ratio, (same & wrong) * 1.0, wrong.astype(float))
        if wrong.any()
        else Statistic(),
        earlier=int((found & (judge < people)).sum()),
        later=int((wrong & (judge > people)).sum()),
        missed=int((wrong & ~found).sum()),
        false_alarms=int((found & ~wrong).sum()),
    )


def _cohen_kappa(same: Floats, *shares: Floats) -> Floats:
    """`shares` are those of the judge's three choices, and then those of people's."""
    by_chance = np.multiply(shares[:3], shares[3:]).sum(axis=0)
    return ratio(same - by_chance, 1 - by_chance)


def _nearest(values: Floats, points: Floats | None, ties_go_down: bool) -> Floats:
    if points is None:
        return np.floor(values + 0.5)
    points = np.sort(points)
    return points[
        np.searchsorted((points[1:] + points[:-1]) / 2, values, side="left" if ties_go_down else "right")
    ]


def _kappa(squared_error: Floats, x: Floats, y: Floats, product: Floats) -> Floats:
    by_chance = squared_error + 2 * (product - x * y)
    return 1 - ratio(squared_error, by_chance)


def _balanced_accuracy(
    true_pass: Floats, false_pass: Floats, false_fail: Floats, true_fail: Floats
) -> Floats:
    return (ratio(true_pass, true_pass + false_fail) + ratio(true_fail, true_fail + false_pass)) / 2


def _from_means(sample: LabelledScores, formula: Callable[..., Floats], *columns: Floats) -> Statistic:
    table = np.column_stack(columns)
    resampled = sample.resampled_means(table, np.arange(len(table)))
    value = formula(*table.mean(0)[:, None])[0]
    return Statistic.of(value, None if resampled is None else formula(*resampled.T))
