"""Means with 95% intervals that respect groups, in closed form."""

from typing import NamedTuple

import numpy as np
from scipy.special import comb, stdtrit

from amicus.analysis.resamples import Floats, Interval, Ints


def all_pass(passes: Ints, tries: Ints, k: int) -> Floats:
    """pass^k: for each item, the share of the ways to draw k of its tries in which all pass. Unbiased."""
    return np.asarray(comb(passes, k) / comb(tries, k), dtype=float)


def any_passes(passes: Ints, tries: Ints, k: int) -> Floats:
    """pass@k: the share in which at least one passes."""
    return 1 - all_pass(tries - passes, tries, k)


# With fewer, neither the judge's weight nor the spread of its errors can be estimated.
FEWEST_LABELLED_GROUPS = 10
# If nearly all labels are alike, they have probably missed the rare ones that decide the spread.
_FEWEST_UNUSUAL_GROUPS = 5


class Average(NamedTuple):
    value: float
    interval: Interval | None


def mean(values: Floats, groups: Ints) -> Average:
    """The interval is the leave-one-group-out jackknife (CR3), and needs two groups.

    With groups of one size, it is Student's interval for the groups' means.
    """
    value = float(values.mean())
    distinct, groups = np.unique(groups, return_inverse=True)
    count = len(distinct)
    if count < 2:
        return Average(value, None)
    return Average(value, _interval(value, _pulls(values, groups, count), count, count - 1))


def prediction_powered(scores: Floats, labels: Floats, groups: Ints) -> Average | None:
    """The mean that people would give, from every score and a random few labels; the others are NaN.

    This is the power-tuned estimate of PPI++, written as a regression estimate: the labels' mean, moved
    by how far the labelled items' scores lie from all scores. The variance is summed by group, since
    labelled and unlabelled items may share one. None if too few groups have a label.
    """
    distinct, groups = np.unique(groups, return_inverse=True)
    count, known = len(distinct), ~np.isnan(labels)
    labelled_groups = len(np.unique(groups[known]))
    if labelled_groups < FEWEST_LABELLED_GROUPS:
        return None
    people = _pulls(labels[known], groups[known], count)
    judge = _pulls(scores[known], groups[known], count)
    # A judge that says nothing about the labels gets no weight, which leaves the labels' own mean.
    varies = np.ptp(scores[known]) and judge.any()
    weight = float(np.clip(people @ judge / (judge @ judge), 0, 1)) if varies else 0.0
    value = float(labels[known].mean() + weight * (scores.mean() - scores[known].mean()))
    kinds, counts = np.unique(labels[known], return_counts=True)
    if len(np.unique(groups[known & (labels != kinds[counts.argmax()])])) < _FEWEST_UNUSUAL_GROUPS:
        return Average(value, None)
    pulls = people - weight * (judge - _pulls(scores, groups, count))
    # The weight was fitted to the same labels, which costs a degree of freedom.
    low, high = _interval(value, pulls, labelled_groups, labelled_groups - 2)
    stretch = _stretch(pulls)
    return Average(value, (low + min(stretch, 0), high + max(stretch, 0)))


def _pulls(values: Floats, groups: Ints, count: int) -> Floats:
    """How far the mean falls when each group is left out."""
    deviations = np.bincount(groups, values - values.mean(), count)
    pulls: Floats = deviations / (len(values) - np.bincount(groups, minlength=count))
    return pulls


def _interval(value: float, pulls: Floats, groups: int, freedom: int) -> Interval:
    variance = np.square(pulls).sum() * (groups - 1) ** 2 / (groups * freedom)
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return value - margin, value + margin


def _stretch(pulls: Floats) -> float:
    """The Cornish-Fisher term for skew. A few labels tend to miss the long tail, so that side is widened."""
    variance = pulls @ pulls
    return float((2 * 1.96**2 + 1) / 6 * (pulls**3).sum() / variance) if variance else 0.0
