"""Absolute agreement of scores with human labels on one scale: kappa, errors and the confusion matrix."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from amicus.analysis.agreement import LabelledScores, Statistic
from amicus.analysis.correlation import ratio
from amicus.analysis.resamples import Floats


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


def absolute_agreement(sample: LabelledScores, points: Floats | None) -> AbsoluteAgreement:
    """Computes the measures with their intervals.

    Kappa has quadratic weights, and uses values rounded to the nearest of `points`, or to whole numbers.
    """
    error = sample.scores - sample.human
    x, y = _nearest(sample.scores, points), _nearest(sample.human, points)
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


def _nearest(values: Floats, points: Floats | None) -> Floats:
    if points is None:
        return np.floor(values + 0.5)
    points = np.sort(points)
    return points[np.searchsorted((points[1:] + points[:-1]) / 2, values, side="right")]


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
