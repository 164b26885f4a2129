"""Calibrates a judge's confidence to the chance that people agree with its verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load on first use.
from numpy.typing import NDArray

from amicus.analysis.resamples import Floats

Bools = NDArray[np.bool_]
# A confidence, and the chance that a verdict with it agrees.
Knot = tuple[float, float]

_KNOTS = 21
# A weak prior on the log-odds of agreement: at the median confidence, and their rise over the whole range.
_PRIOR, _PRIOR_VARIANCE = np.array([1.5, 2.5]), np.array([2.0, 16.0])
# The chance must rise with confidence, so that a threshold on one is a threshold on the other.
_LEAST_RISE = 0.1
_NEWTON_STEPS = 15


class ReliabilityBin(NamedTuple):
    """Verdicts with a similar chance: how many there are, their mean chance, and the share that agreed."""

    verdicts: int
    chance: float
    agreement: float


def fit_chance(confidence: Floats, agrees: Bools, among: Bools | None = None) -> list[Knot]:
    """Fits a logistic regression on the rank of the confidence, since judges crowd theirs near 1.

    With `among`, the curve is for those verdicts, and the fit to all is its prior. A confidence of NaN is
    left out, and at least one must be a number.
    """
    known = ~np.isnan(confidence)
    ordered = np.sort(confidence[known])

    def features(values: Floats) -> Floats:
        below = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        return np.column_stack([np.ones(len(values)), below / (2 * len(ordered)) - 0.5])

    weights = _logistic(features(confidence[known]), agrees[known], _PRIOR)
    if among is not None:
        weights = _logistic(features(confidence[known & among]), agrees[known & among], weights)
    places = np.unique(np.quantile(ordered, np.linspace(0, 1, _KNOTS), method="nearest"))
    return list(zip(places.tolist(), scipy.special.expit(features(places) @ weights).tolist(), strict=True))


def chance_at(curve: Sequence[Knot], confidence: Floats | float) -> Floats:
    """Interpolates a curve from `fit_chance`."""
    places, chances = np.transpose(curve)
    return np.asarray(np.interp(confidence, places, chances))


def reliability(chances: Floats, agrees: Bools, bins: int = 5) -> list[ReliabilityBin]:
    """Sorts verdicts into bins of about equal size by their chance. Equal chances share a bin."""
    edges = np.quantile(chances, np.linspace(0, 1, bins + 1)[1:-1])
    numbers = np.searchsorted(edges, chances)
    members = (numbers == number for number in np.unique(numbers))
    return [ReliabilityBin(int(m.sum()), float(chances[m].mean()), float(agrees[m].mean())) for m in members]


def _logistic(features: Floats, agrees: Bools, prior: Floats) -> Floats:
    """Returns the most probable weights, by Newton's method."""
    weights = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chances = scipy.special.expit(features @ weights)
        gradient = features.T @ (agrees - chances) - (weights - prior) / _PRIOR_VARIANCE
        hessian = (features.T * chances * (1 - chances)) @ features + np.diag(1 / _PRIOR_VARIANCE)
        weights += np.linalg.solve(hessian, gradient)
    return np.array([weights[0], max(weights[1], _LEAST_RISE)])
