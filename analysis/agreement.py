"""The correlation of scores with human labels and among raters, with intervals bootstrapped by group."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel
from scipy import stats
from scipy.sparse import csr_array

from amicus.analysis import correlation
from amicus.analysis.correlation import COEFFICIENTS, ratio
from amicus.analysis.resamples import Floats, Interval, Ints, bundles, group_counts, percentiles

FEWEST_POINTS = 3
_FEW_ITEMS = 30
FEWEST_GROUPS = 5
_RESAMPLES = 500
# These three bound the time and memory that the intervals of a large table take.
_MOST_BLOCKS = 2000
_MOST_ROWS = 5000
_MOST_SYSTEMS = 1000


class Statistic(BaseModel):
    """An estimate with its 95% interval. `value` is None if the data do not define it."""

    value: float | None = None
    interval: Interval | None = None

    @classmethod
    def of(cls, value: float, resampled: Floats | None = None) -> "Statistic":
        """Builds a statistic from its value and its values in the bootstrap resamples."""
        if not np.isfinite(value):
            return cls()
        return cls(value=value, interval=None if resampled is None else percentiles(resampled))


class Level(BaseModel):
    """Correlations over `count` items, groups or systems. `note` says what is missing and why."""

    count: int
    pearson: Statistic = Statistic()
    spearman: Statistic = Statistic()
    kendall: Statistic = Statistic()
    note: str | None = None


class Levels(BaseModel):
    """Correlations at the item, group and system level. A level is None without groups or systems."""

    item: Level
    group: Level | None = None
    system: Level | None = None


class Raters(Levels):
    """Inter-rater agreement. Each level is the mean correlation of a rater with the mean of the others."""

    count: int
    alpha: float | None


@dataclass(frozen=True)
class LabelledScores:
    """A score and a human label for each item. Groups and systems are integer codes, and -1 is no system."""

    scores: Floats
    human: Floats
    groups: Ints
    systems: Ints

    def against(self, scores: Floats, human: Floats) -> "LabelledScores":
        """Returns the same items with other scores and labels, leaving out those where either is NaN."""
        kept = ~np.isnan(scores + human)
        return LabelledScores(scores[kept], human[kept], self.groups[kept], self.systems[kept])

    @cached_property
    def blocks(self) -> Ints:
        """Each item's unit of resampling: its group or, with very many groups, a bundle of groups."""
        return bundles(self.groups, _MOST_BLOCKS)

    @cached_property
    def draws(self) -> Floats | None:
        """How often each block is drawn in each resample, or None if there are too few blocks."""
        count = int(self.blocks.max(initial=-1)) + 1
        return group_counts(count, _RESAMPLES) if count >= FEWEST_GROUPS else None

    def resampled_means(self, columns: Floats, rows: Ints) -> Floats | None:
        """The mean of each column in each resample. `rows` are the items that the values belong to."""
        if self.draws is None or len(np.unique(self.blocks[rows])) < FEWEST_GROUPS:
            return None
        columns = np.column_stack([np.ones(len(rows)), columns])
        sums = [np.bincount(self.blocks[rows], column, self.draws.shape[1]) for column in columns.T]
        totals = self.draws @ np.transpose(sums)
        return ratio(totals[:, 1:], totals[:, :1])


def sample_warnings(sample: LabelledScores) -> list[str]:
    """Returns warnings about a sample that is too small."""
    if not len(sample.scores):
        return ["No item has both a score and a label."]
    notes = []
    if len(sample.scores) < _FEW_ITEMS:
        notes.append(f"With fewer than {_FEW_ITEMS} items, these figures are rough.")
    if sample.draws is None:
        notes.append(f"Too few independent groups for intervals: they need {FEWEST_GROUPS}.")
    return notes


def spearman(scores: ArrayLike, human: ArrayLike) -> float | None:
    """Returns Spearman's rank correlation, or None if either side is constant."""
    scores, human = np.asarray(scores, dtype=float), np.asarray(human, dtype=float)
    if len(scores) < 2 or not (np.ptp(scores) > 0 and np.ptp(human) > 0):
        return None
    return float(stats.spearmanr(scores, human).statistic)


def auc(scores: Floats, human: Floats) -> float | None:
    """Returns the area under the ROC curve, or None unless the labels have exactly two values."""
    if len(np.unique(human)) != 2:
        return None
    high, low = scores[human == human.max()], scores[human == human.min()]
    return float(stats.mannwhitneyu(high, low, method="asymptotic").statistic / (len(high) * len(low)))


def levels(sample: LabelledScores, intervals: bool = True) -> Levels:
    """Computes Pearson, Spearman and Kendall correlations at each level."""
    grouped = len(np.unique(sample.groups)) < len(sample.groups)
    return Levels(
        item=_item_level(sample, intervals),
        group=_group_level(sample, intervals) if grouped else None,
        system=_system_level(sample, intervals) if (sample.systems >= 0).any() else None,
    )


def system_means(sample: LabelledScores) -> tuple[Floats, Floats]:
    """Returns each system's mean score and mean label."""
    named = np.unique(sample.systems[sample.systems >= 0])
    sizes, scores, human = (
        np.bincount(sample.systems + 1, side)[named + 1] for side in (None, sample.scores, sample.human)
    )
    return _rounded(scores / sizes), _rounded(human / sizes)


def raters(sample: LabelledScores, ratings: Floats) -> Raters | None:
    """Measures inter-rater agreement. Returns None unless some item has two ratings.

    `ratings` has a row for each item and a column for each rater, with NaN where one is missing.
    """
    others, total = (~np.isnan(ratings)).sum(1) - 1.0, np.nansum(ratings, axis=1)
    if not (others > 0).any():
        return None
    each = [levels(sample.against(own, ratio(total - own, others)), intervals=False) for own in ratings.T]
    means = {name: _mean_level([getattr(rater, name) for rater in each]) for name in Levels.model_fields}
    return Raters.model_validate({"count": len(each), "alpha": krippendorff_alpha(ratings), **means})


def krippendorff_alpha(ratings: Floats) -> float | None:
    """Krippendorff's alpha with the interval metric. None if the ratings do not vary."""
    ratings = ratings[(~np.isnan(ratings)).sum(1) > 1]
    given = ~np.isnan(ratings)
    if not given.any() or not np.ptp(ratings[given]):
        return None
    within = np.average(np.nanvar(ratings, axis=1, ddof=1), weights=given.sum(1))
    return float(1 - within / ratings[given].var(ddof=1))


def _mean_level(each: list[Level | None]) -> Level | None:
    present = [level for level in each if level]
    defined = [level for level in present if level.spearman.value is not None]
    if not defined:
        return present[0] if present else None
    means = {name: {"value": fmean(getattr(level, name).value for level in defined)} for name in COEFFICIENTS}
    return Level.model_validate({"count": max(level.count for level in defined), **means})


def _rounded(means: Floats) -> Floats:
    """Rounds away floating-point error, so that equal means tie whatever their order of summation."""
    fraction, exponent = np.frexp(means)
    return np.ldexp(fraction.round(12), exponent)


def _item_level(sample: LabelledScores, intervals: bool) -> Level:
    count = len(sample.scores)
    if cause := _why_undefined(sample.scores, sample.human, "item"):
        return Level(count=count, note=cause)
    values = correlation.of_sample(sample.scores, sample.human)
    if not intervals or sample.draws is None:
        return _level(count, values, None)
    # A large table is resampled in part, and the spread shrunk by the square root of that part.
    blocks = sample.draws.shape[1]
    taken = min(blocks, max(30, blocks * _MOST_ROWS // count))
    kept = sample.blocks < taken
    x, y = sample.scores[kept], sample.human[kept]
    draws = sample.draws if taken == blocks else group_counts(taken, _RESAMPLES)
    parts = np.array_split(draws, min(_RESAMPLES, 1 + len(x) // 200))
    resampled = np.vstack([correlation.of_resamples(x, y, part[:, sample.blocks[kept]]) for part in parts])
    spread = (resampled - correlation.of_sample(x, y)) * np.sqrt(taken / blocks)
    return _level(count, values, (values + spread).clip(-1, 1))


def _group_level(sample: LabelledScores, intervals: bool) -> Level:
    """The mean of the correlations within each group."""
    order = np.argsort(sample.groups, kind="stable")
    _, starts, sizes = np.unique(sample.groups[order], return_index=True, return_counts=True)
    within = np.empty((len(sizes), 3))
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        within[sizes == size] = correlation.of_rows(sample.scores[rows], sample.human[rows])
    defined = ~np.isnan(within).any(1)
    if not defined.any():
        return Level(count=0, note="In every group, the scores or the labels are constant.")
    resampled = sample.resampled_means(within[defined], order[starts[defined]]) if intervals else None
    level = _level(int(defined.sum()), within[defined].mean(0), resampled)
    if left := int((~defined).sum()):
        level.note = f"Left out {left:,} of {len(sizes):,} groups, where scores or labels are constant."
    return level


def _system_level(sample: LabelledScores, intervals: bool) -> Level:
    """The correlation of the systems' means. The systems stay fixed while groups are resampled."""
    scores, human = system_means(sample)
    if cause := _why_undefined(scores, human, "system"):
        return Level(count=len(scores), note=cause)
    resampled = None
    if intervals and sample.draws is not None and len(scores) <= _MOST_SYSTEMS:
        named = sample.systems >= 0
        cells = sample.blocks[named], np.unique(sample.systems[named], return_inverse=True)[1]
        sizes, x, y = (
            sample.draws @ csr_array((side[named], cells), shape=(sample.draws.shape[1], len(scores)))
            for side in (np.ones(len(named)), sample.scores, sample.human)
        )
        resampled = correlation.of_rows(_rounded(ratio(x, sizes)), _rounded(ratio(y, sizes)))
    return _level(len(scores), correlation.of_sample(scores, human), resampled)


def _why_undefined(scores: Floats, human: Floats, unit: str) -> str | None:
    if len(scores) < FEWEST_POINTS:
        return f"Too few {unit}s: a correlation needs {FEWEST_POINTS}, and this has {len(scores)}."
    for name, side in (("scores", scores), ("labels", human)):
        if not np.ptp(side):
            return f"No correlation: the {name} are constant ({side[0]:g} for every {unit})."
    return None


def _level(count: int, values: Floats, resampled: Floats | None) -> Level:
    found = {
        name: Statistic.of(values[column], None if resampled is None else resampled[:, column])
        for column, name in enumerate(COEFFICIENTS)
    }
    return Level.model_validate({"count": count, **found})
