"""Significance tests for the bias audit. They treat each group as one observation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from amicus.analysis.resamples import Floats, Interval, Ints, bootstrap

ALPHA = 0.05
# A bootstrap of fewer groups gives intervals that are far too narrow.
FEWEST_GROUPS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval, and the two-sided p-value of there being no effect."""

    value: float
    interval: Interval | None = None
    p: float | None = None


def mean_shift(differences: Floats, groups: Ints) -> Effect:
    """Tests the mean of paired differences. With too few groups there is no interval and no p-value."""
    value = float(differences.mean())
    if len(np.unique(groups)) < FEWEST_GROUPS:
        return Effect(value)
    interval = bootstrap(lambda rows: float(differences[rows].mean()), groups)
    return Effect(value, interval, _sign_flip_p(differences, groups))


def trait_effect(
    judged: Floats, human: Floats, trait: Floats, others: Sequence[Floats], groups: Ints
) -> Effect | None:
    """Estimates the points that the judge gives for a unit of `trait`, among outputs with equal human labels.

    Labels are noisy, so a trait that correlates with quality has a positive slope even for a fair judge. The
    reverse regression errs the other way, so the test needs both to agree: the judge scores the trait higher
    at equal labels, and people score it lower at equal scores. Returns None if the slope cannot be estimated.
    """

    def slope(rows: Ints) -> float:
        spread, rest = _residuals([trait[rows], judged[rows]], [c[rows] for c in (human, *others)])
        return float(spread @ rest / (spread @ spread)) if spread @ spread > _ROUNDING else np.nan

    if len(np.unique(groups)) < FEWEST_GROUPS or not np.ptp(human):
        return None
    value = slope(np.arange(len(judged)))
    if np.isnan(value):
        return None
    forward = np.prod(_residuals([trait, judged], [human, *others]), axis=0)
    reverse = np.prod(_residuals([trait, human], [judged, *others]), axis=0)
    agree = forward.sum() * reverse.sum() < 0
    p = max(_sign_flip_p(forward, groups), _sign_flip_p(reverse, groups)) if agree else 1.0
    return Effect(value, bootstrap(slope, groups), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Applies Holm's correction for multiple tests to the p-values."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


def _residuals(columns: Sequence[Floats], controls: Sequence[Floats]) -> Floats:
    """Returns the residuals of each column after linear regression on the controls."""
    design, values = np.column_stack([np.ones(len(columns[0])), *controls]), np.column_stack(columns)
    rest: Floats = values - design @ np.linalg.lstsq(design, values)[0]
    return rest.T


def _sign_flip_p(values: Floats, groups: Ints) -> float:
    """Returns the two-sided p-value of a permutation test that flips the sign of each group's sum."""
    result = stats.permutation_test(
        [np.bincount(groups, values)],
        # Rounding makes totals tie that differ only by floating-point error.
        lambda sums, axis: np.abs(sums.sum(axis)).round(9),
        permutation_type="samples",
        alternative="greater",
        batch=1000,
        random_state=np.random.default_rng(0),
    )
    return float(result.pvalue)
