"""The mean of one criterion's scores, with its confidence interval and pass rate."""

from array import array
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from math import nan

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, computed_field

from amicus.analysis import means
from amicus.analysis.resamples import Floats, Interval, Ints
from amicus.criterion import Criterion
from amicus.eval_runs.results.score_values import (
    WEIGHTED,
    AnyVerdict,
    is_unjudged,
    part_scores,
    point_of,
    value_of,
)
from amicus.scale import Scale
from amicus.verdict import ROUNDING


class PredictionPoweredMean(BaseModel):
    """An estimate of the mean that people would give, from all scores and a random sample of labels."""

    mean: float
    interval: Interval | None
    labelled: int


class WorstItem(BaseModel):
    """The item with the lowest score, or with the highest where lower is better."""

    id: str
    value: float


class Mean(BaseModel):
    """The mean score of one criterion over a set of items.

    `interval` is the 95% confidence interval. It is None for a single group, or if all groups have the same
    mean. Each item counts as one of `scored`, `not_applicable` and `unscored`, and only scored items are
    averaged. `unscored` includes items that have other scores but none for this criterion. On a scale of
    labels, `of_labels` is the mean of the labels given. `pass_rate` is the share of the scored items that
    pass, as `Criterion.passes` decides.
    """

    mean: float | None
    of_labels: float | None = None
    scored: int
    unscored: int
    not_applicable: int = 0
    interval: Interval | None = None
    pass_rate: float | None = None
    worst: WorstItem | None = None
    prediction_powered: PredictionPoweredMean | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def left_out(self) -> float:
        """The share of the items that the mean leaves out, as unscored or not applicable."""
        others = self.unscored + self.not_applicable
        return others / (self.scored + others) if others else 0.0


def percent(share: float) -> str:
    """Formats a share as a percentage, without rounding it to 0% or 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def left_out_note(share: float) -> str:
    """Returns a suffix such as " (5% left out)" for a mean, or "" if no item is left out."""
    return f" ({percent(share)} left out)" if share else ""


class ScoreColumn:
    """One criterion's scores and human labels for every row of a run.

    Missing values are NaN. Arrays keep the memory use of a long run low.
    """

    def __init__(self, criterion: Criterion) -> None:
        self.criterion, self.scale = criterion, criterion.scale
        self._scores, self._points, self._labels = array("d"), array("d"), array("d")
        self._failed_in_part, self._unjudged = bytearray(), bytearray()
        self._value_of_label = lru_cache(maxsize=1024)(self.scale.value)
        self.off_scale = 0

    @property
    def scores(self) -> Floats:
        """The score of each row, or NaN."""
        return np.asarray(self._scores)

    @property
    def points(self) -> Floats:
        """The `Criterion.point` of each row, or NaN."""
        return np.asarray(self._points)

    @cached_property
    def passed(self) -> NDArray[np.bool_]:
        """`Criterion.passes` for all rows at once. Read it only after the last row is added."""
        ends = self.scale.low, self.scale.high
        merits = np.interp(self.points, ends, [self.criterion.merit(end) for end in ends])
        return np.asarray((merits >= self.criterion.pass_mark) & ~np.frombuffer(self._failed_in_part, bool))

    def extend(self, verdicts: Sequence[AnyVerdict], labels: Mapping[int, Mapping[str, float | str]]) -> None:
        """Appends a row for each verdict. `labels` is keyed by the row's index in the whole run."""
        criterion = self.criterion
        values = _none_to_nan([value_of(criterion, verdict) for verdict in verdicts])
        self._scores += values
        is_numeric = self.scale.kind == "numeric"
        self._points += values if is_numeric else _none_to_nan([point_of(criterion, v) for v in verdicts])
        self._failed_in_part.extend(
            [bool(v.parts) and criterion.fails_in_part(part_scores(criterion, v)) for v in verdicts]
        )
        self._unjudged.extend([bool(v.unjudged) and is_unjudged(criterion, v) for v in verdicts])
        self._labels += array("d", [nan]) * len(verdicts)
        for row, given in labels.items():
            if (written := given.get(criterion.name)) is None:
                continue
            if (label := self._value_of_label(written)) is None:
                self.off_scale += 1
            else:
                self._labels[row] = label

    def mean(self, rows: Ints, unscored: int, groups: Ints, ids: list[str]) -> Mean:
        """Computes the mean over `rows`, of which `unscored` have no verdict.

        `groups` and `ids` cover the whole run.
        """
        scored = rows[~np.isnan(self.scores[rows])]
        without_score = len(rows) - len(scored)
        unscored += int(np.frombuffer(self._unjudged, bool)[rows].sum())
        result = Mean(
            mean=None, scored=len(scored), unscored=unscored, not_applicable=without_score - unscored
        )
        if not result.scored:
            return result
        scores, points, labels = (np.asarray(c)[scored] for c in (self._scores, self._points, self._labels))
        result.mean, result.interval = mean_on_scale(scores, groups[scored], self.scale)
        if self.scale.kind != "numeric":
            result.of_labels = float(points.mean())
        if self.criterion is not WEIGHTED:
            result.pass_rate = float(self.passed[scored].mean())
        worst = points.argmax() if self.criterion.better == "lower" else points.argmin()
        result.worst = WorstItem(id=ids[scored[worst]], value=points[worst])
        labelled = int(np.isfinite(labels).sum())
        # Leaving out the labels that are off the scale would bias the rest.
        usable = 0 < labelled < result.scored and not self.off_scale
        if usable and (found := means.prediction_powered(scores, labels, groups[scored])):
            result.prediction_powered = PredictionPoweredMean(
                mean=_clip(found.value, self.scale),
                interval=_on_scale(found.interval, self.scale),
                labelled=labelled,
            )
        return result


def mean_on_scale(scores: Floats, groups: Ints, scale: Scale) -> means.Average:
    """Returns the mean of one or more scores, with its 95% interval cut to the scale."""
    value, interval = means.mean(scores, groups)
    # An interval of zero width, as from five passes out of five, would claim a false certainty.
    return means.Average(
        value, _on_scale(interval, scale) if interval and np.ptp(interval) > ROUNDING else None
    )


def _clip(value: float, scale: Scale) -> float:
    return min(max(value, scale.low), scale.high)


def _on_scale(interval: Interval | None, scale: Scale) -> Interval | None:
    return (_clip(interval[0], scale), _clip(interval[1], scale)) if interval else None


def _none_to_nan(values: list[float | None]) -> "array[float]":
    return array("d", [nan if value is None else value for value in values])
