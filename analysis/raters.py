"""Agreement among human raters.

Ratings have a row for each item and a column for each rater, with NaN where one is missing.
"""

from statistics import fmean

import numpy as np

from amicus.analysis.agreement import LabelledScores, Level, Levels, levels
from amicus.analysis.correlation import COEFFICIENTS, ratio
from amicus.analysis.resamples import Floats


class Raters(Levels):
    """Inter-rater agreement. Each level is the mean correlation of a rater with the mean of the others."""

    count: int
    alpha: float | None


def raters(sample: LabelledScores, ratings: Floats) -> Raters | None:
    """Measures inter-rater agreement. Returns None unless some item has two ratings."""
    others, total = (~np.isnan(ratings)).sum(1) - 1.0, np.nansum(ratings, axis=1)
    if not (others > 0).any():
        return None
    each = [levels(sample.against(own, ratio(total - own, others)), intervals=False) for own in ratings.T]
    means = {name: _mean([getattr(rater, name) for rater in each]) for name in Levels.model_fields}
    return Raters.model_validate({"count": len(each), "alpha": alpha(ratings), **means})


def alpha(ratings: Floats) -> float | None:
    """Krippendorff's alpha with the interval metric. None if the ratings do not vary."""
    ratings = ratings[(~np.isnan(ratings)).sum(1) > 1]
    given = ~np.isnan(ratings)
    if not given.any() or not np.ptp(ratings[given]):
        return None
    within = np.average(np.nanvar(ratings, axis=1, ddof=1), weights=given.sum(1))
    return float(1 - within / ratings[given].var(ddof=1))


def _mean(each: list[Level | None]) -> Level | None:
    present = [level for level in each if level]
    defined = [level for level in present if level.spearman.value is not None]
    if not defined:
        return present[0] if present else None
    means = {name: {"value": fmean(getattr(level, name).value for level in defined)} for name in COEFFICIENTS}
    return Level.model_validate({"count": max(level.count for level in defined), **means})
