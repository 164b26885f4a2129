"""Pearson, Spearman and Kendall's tau-b, vectorised over the many samples of a bootstrap.

Calling SciPy for each resample is far slower. Results have a row for each sample and a column for each
coefficient, with NaN where one is undefined.
"""

import numpy as np
from scipy import stats

from amicus.analysis.resamples import Floats, Ints

COEFFICIENTS = ("pearson", "spearman", "kendall")
# Up to this length, comparing all pairs in NumPy is quicker than a call to SciPy for each sample.
_SHORT = 100


def ratio(above: Floats, below: Floats) -> Floats:
    """Divides two arrays, giving NaN and no warning where the divisor is not positive."""
    return above / np.where(below > 0, below, np.nan)


def of_sample(x: Floats, y: Floats) -> Floats:
    """Returns the three coefficients for one sample."""
    if len(x) < 2 or not np.ptp(x) or not np.ptp(y):
        return np.full(3, np.nan)
    x, y = x - x[0], y - y[0]
    return np.array([test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)])


def of_rows(x: Floats, y: Floats) -> Floats:
    """Correlates each row of `x` with the same row of `y`. A NaN in `x` is a missing value."""
    if x.shape[1] > _SHORT or np.isnan(x).any():
        return np.array([of_sample(a[~np.isnan(a)], b[~np.isnan(a)]) for a, b in zip(x, y, strict=True)])
    net, untied_x, untied_y = np.zeros((3, len(x)))
    for column in range(1, x.shape[1]):
        dx, dy = (np.sign(side[:, :column] - side[:, column, None]) for side in (x, y))
        net += (dx * dy).sum(1)
        untied_x += np.abs(dx).sum(1)
        untied_y += np.abs(dy).sum(1)
    kendall, equal = ratio(net, np.sqrt(untied_x * untied_y)), np.ones_like(x)
    spearman = _pearson(stats.rankdata(x, axis=1), stats.rankdata(y, axis=1), equal)
    return _stacked(_pearson(x, y, equal), spearman, kendall)


def of_resamples(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Correlates `x` with `y` in each resample. A row of `weights` says how often each point was drawn."""
    x_codes, y_codes = (np.unique(side, return_inverse=True)[1] for side in (x, y))
    x_ties, y_ties = _totals(weights, x_codes), _totals(weights, y_codes)
    both = np.unique(x_codes * len(y) + y_codes, return_inverse=True)[1]
    x_ranks = (x_ties.cumsum(1) - x_ties / 2)[:, x_codes]
    y_ranks = (y_ties.cumsum(1) - y_ties / 2)[:, y_codes]

    square = weights.sum(1) ** 2
    untied_x, untied_y, untied_either = (
        (square - (ties**2).sum(1)) / 2 for ties in (x_ties, y_ties, _totals(weights, both))
    )
    order = np.argsort(both)
    net = untied_x + untied_y - untied_either - 2 * _inversions(y_codes[order], weights[:, order])
    kendall = ratio(net, np.sqrt(untied_x * untied_y))
    return _stacked(_pearson(x, y, weights), _pearson(x_ranks, y_ranks, weights), kendall)


def _stacked(pearson: Floats, spearman: Floats, kendall: Floats) -> Floats:
    """Stacks the coefficients. Kendall's counts are exact, so it decides whether a side is constant."""
    return np.where(np.isnan(kendall)[:, None], np.nan, np.column_stack([pearson, spearman, kendall]))


def _pearson(x: Floats, y: Floats, weights: Floats) -> Floats:
    x, y = (side - ((weights * side).sum(1) / weights.sum(1))[:, None] for side in (x, y))
    xy, xx, yy = (np.einsum("ij,ij,ij->i", weights, a, b) for a, b in ((x, y), (x, x), (y, y)))
    return ratio(xy, np.sqrt(xx) * np.sqrt(yy)).clip(-1, 1)


def _totals(weights: Floats, codes: Ints) -> Floats:
    return np.array([np.bincount(codes, row) for row in weights])


def _inversions(codes: Ints, weights: Floats) -> Floats:
    """Returns the total weight of the pairs that are out of order, counted one bit at a time."""
    total = np.zeros(len(weights))
    for bit in range(int(codes.max()).bit_length()):
        order = np.argsort(codes >> (bit + 1), kind="stable")
        prefix, high = codes[order] >> (bit + 1), (codes[order] >> bit) & 1 == 1
        high_so_far = np.pad(weights[:, order[high]].cumsum(1), ((0, 0), (1, 0)))
        before = np.cumsum(high) - high
        start = np.searchsorted(prefix, prefix[~high])
        passed = high_so_far[:, before[~high]] - high_so_far[:, before[start]]
        total += np.einsum("ij,ij->i", weights[:, order[~high]], passed)
    return total
