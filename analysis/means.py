"""Closed-form estimates: means with 95% intervals over groups, prediction-powered means and pass@k."""

from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load on first use.

from amicus.analysis.resamples import Floats, Interval, Ints

# With fewer, neither the judge's weight nor the spread of its errors can be estimated.
FEWEST_LABELLED_GROUPS = 10
# If nearly all labels are alike, they have probably missed the rare ones that decide the spread.
_FEWEST_UNUSUAL_GROUPS = 5


class Average(NamedTuple):
    """A mean with its 95% interval, if it has one."""

    value: float
    interval: Interval | None


def mean(values: Floats, groups: Ints) -> Average:
    """Returns the mean with a leave-one-group-out jackknife interval (CR3), which needs two groups.

    If all groups have the same size, this is Student's interval for the groups' means.
    """
    value = float(values.mean())
    distinct, groups = np.unique(groups, return_inverse=True)
    count = len(distinct)
    if count < 2:
        return Average(value, None)
    return Average(value, _interval(value, _influences(values, groups, count), count, count - 1))


def prediction_powered(scores: Floats, labels: Floats, groups: Ints) -> Average | None:
    """Estimates the mean human label from all scores and a random sample of labels. The rest are NaN.

    This is the power-tuned estimate of PPI++, written as a regression estimate: the labels' mean, moved
    by how far the labelled items' scores lie from all scores. The variance is summed by group, since
    labelled and unlabelled items may share one. None if too few groups have a label.
    """
    distinct, groups = np.unique(groups, return_inverse=True)
    count, known = len(distinct), ~np.isnan(labels)
    labelled_groups = len(np.unique(groups[known]))
    if labelled_groups < FEWEST_LABELLED_GROUPS:
        return None
    people = _influences(labels[known], groups[known], count)
    judge = _influences(scores[known], groups[known], count)
    # A judge that says nothing about the labels gets no weight, which leaves the labels' own mean.
    varies = np.ptp(scores[known]) and judge.any()
    weight = float(np.clip(people @ judge / (judge @ judge), 0, 1)) if varies else 0.0
    value = float(labels[known].mean() + weight * (scores.mean() - scores[known].mean()))
    kinds, counts = np.unique(labels[known], return_counts=True)
    if len(np.unique(groups[known & (labels != kinds[counts.argmax()])])) < _FEWEST_UNUSUAL_GROUPS:
        return Average(value, None)
    influences = people - weight * (judge - _influences(scores, groups, count))
    # The weight was fitted to the same labels, which costs a degree of freedom.
    low, high = _interval(value, influences, labelled_groups, labelled_groups - 2)
    skew = _skew_correction(influences)
    return Average(value, (low + min(skew, 0), high + max(skew, 0)))


def all_pass(passes: Ints, tries: Ints, k: int) -> Floats:
    """pass^k: for each item, the share of the ways to draw k of its tries in which all pass. Unbiased."""
    return np.asarray(scipy.special.comb(passes, k) / scipy.special.comb(tries, k), dtype=float)


def any_passes(passes: Ints, tries: Ints, k: int) -> Floats:
    """pass@k: the share in which at least one passes."""
    return 1 - all_pass(tries - passes, tries, k)


def _influences(values: Floats, groups: Ints, count: int) -> Floats:
    """Returns how far the mean falls when each group is left out."""
    deviations = np.bincount(groups, values - values.mean(), count)
    influences: Floats = deviations / (len(values) - np.bincount(groups, minlength=count))
    return influences


def _interval(value: float, influences: Floats, groups: int, degrees_of_freedom: int) -> Interval:
    variance = np.square(influences).sum() * (groups - 1) ** 2 / (groups * degrees_of_freedom)
    margin = float(scipy.special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance))
    return value - margin, value + margin


def _skew_correction(influences: Floats) -> float:
    """The Cornish-Fisher term for skew. A few labels tend to miss the long tail, so that side is widened."""
    variance = influences @ influences
    return float((2 * 1.96**2 + 1) / 6 * (influences**3).sum() / variance) if variance else 0.0
