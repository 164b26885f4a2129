"""Cross-validation folds and bootstrap resamples that keep groups whole.

Outputs for the same input are not independent, so they must stay together.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Interval = tuple[float, float]


def codes(labels: Sequence[Hashable]) -> Ints:
    """Encodes each label as an integer from 0, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.intp)


def bundles(groups: Ints, most: int) -> Ints:
    """Assigns whole groups at random to at most `most` bundles, and returns each row's bundle."""
    distinct, inverse = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % most)[inverse]


def folds(groups: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yields the training rows and the test rows of each of five folds. No group is in both."""
    fold = bundles(groups, 5)
    for number in np.unique(fold):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def group_counts(groups: int, resamples: int) -> Floats:
    """How often each group is drawn, in each resample. Seeded, so a report can be repeated."""
    return np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), resamples).astype(float)


def percentiles(values: Floats) -> Interval | None:
    """The middle 95% of resampled values, or None if the statistic is mostly undefined."""
    defined = values[np.isfinite(values)]
    if len(defined) < len(values) / 2:
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


def bootstrap(statistic: Callable[[Ints], float], groups: Ints, resamples: int = 500) -> Interval | None:
    """Returns a 95% percentile interval for `statistic`, a function of row indices, by resampling groups."""
    distinct, inverse = np.unique(groups, return_inverse=True)
    rows = np.arange(len(groups))
    drawn = (
        np.repeat(rows, counts[inverse].astype(int)) for counts in group_counts(len(distinct), resamples)
    )
    return percentiles(np.array([statistic(sample) for sample in drawn]))
