"""The bars of a histogram. No bar mixes scores that pass with scores that fail."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from amicus.analysis.resamples import Floats
from amicus.criterion import Criterion
from amicus.eval_runs.results.summaries.means import ScoreColumn

_MOST_BARS = 11


class Bar(BaseModel):
    """A bar for the items from `low` to `high` inclusive that have this `result`, if they can have one."""

    label: str
    low: float
    high: float
    count: int
    result: Literal["", "passed", "failed"] = ""


def share_bars(shares: Floats) -> list[Bar]:
    """Builds the histogram of values from 0 to 1 that neither pass nor fail."""
    return _bars(shares, _even_centres(0, 1))


def criterion_bars(column: ScoreColumn) -> list[Bar]:
    """Builds a criterion's histogram, in which each item counts for the nearest bar with its own result.

    A score such as 2.8 on 1-5 fails although it is nearest to 3, so it gets a bar of its own, "<3".
    """
    criterion, bars = column.criterion, []
    centres = _centres(criterion)
    is_continuous = criterion.scale.kind == "numeric" and len(centres) > 2
    lower_side_passes = criterion.better == "lower"
    for passed, sign in ((lower_side_passes, "<"), (not lower_side_passes, ">")):
        own = {label: value for label, value in centres.items() if criterion.passes(value) == passed}
        others = [label for label in centres if label not in own]
        neighbour = others[0 if sign == "<" else -1]
        extra = {sign + neighbour: centres[neighbour]} if is_continuous else {}
        bars += [
            bar.model_copy(update={"result": "passed" if passed else "failed"})
            for bar in _bars(column.points[column.passed == passed], own | extra)
            if bar.count or bar.label in own
        ]
    return bars


def _even_centres(low: float, high: float) -> dict[str, float]:
    return {f"{value:.3g}": float(value) for value in np.linspace(low, high, _MOST_BARS)}


def _centres(criterion: Criterion) -> dict[str, float]:
    """The points of the scale in order, or even steps if it has too many, or holds a check's measurement."""
    scale = criterion.scale
    if len(scale.points) > _MOST_BARS or (
        criterion.check and scale.kind == "numeric" and len(scale.points) == 2
    ):
        return _even_centres(scale.low, scale.high)
    return dict(sorted(scale.points.items(), key=lambda point: point[1]))


def _bars(scores: Floats, centres: dict[str, float]) -> list[Bar]:
    """Counts each score for the nearest centre. NaN is ignored."""
    labels = sorted(centres, key=centres.__getitem__)
    scores, values = scores[~np.isnan(scores)], np.array([centres[label] for label in labels])
    edges = (values[1:] + values[:-1]) / 2
    counts = np.bincount(np.searchsorted(edges, scores, side="right"), minlength=len(values))
    lows = [scores.min(initial=values[0]), *edges]
    highs = [*np.nextafter(edges, -np.inf), scores.max(initial=values[-1])]
    return [
        Bar(label=label, low=low, high=high, count=count)
        for label, low, high, count in zip(labels, lows, highs, counts.tolist(), strict=True)
    ]
