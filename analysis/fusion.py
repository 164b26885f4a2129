"""Learns to fuse a judge's scores and the evidence into people's ratings, by ridge regression."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, FiniteFloat

from amicus.analysis.resampling import Floats, Ints, folds
from amicus.scale import Scale

COVERAGE = 0.9
_PENALTIES = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0)


class Term(BaseModel):
    """An input is held to the range that was seen in fitting, and `usual` stands in for a missing one."""

    weight: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat
    usual: FiniteFloat

    def pull(self, value: float | None) -> float:
        """How far this value moves the score from that of a usual item."""
        return 0.0 if value is None else self.weight * (min(max(value, self.low), self.high) - self.usual)


class Formula(BaseModel):
    """`margin` is the half-width of the 90% interval. `only_above` limits the items that it applies to."""

    low: FiniteFloat
    high: FiniteFloat
    usual: FiniteFloat
    terms: dict[str, Term]
    margin: FiniteFloat = 0
    only_above: dict[str, FiniteFloat] = {}

    def applies(self, inputs: Mapping[str, float]) -> bool:
        return all(inputs.get(name, -math.inf) >= least for name, least in self.only_above.items())

    def pulls(self, inputs: Mapping[str, float]) -> dict[str, float]:
        return {name: term.pull(inputs.get(name)) for name, term in self.terms.items()}

    def predict(self, inputs: Mapping[str, float]) -> float:
        return min(max(self.usual + sum(self.pulls(inputs).values()), self.low), self.high)

    def interval(self, value: float) -> tuple[float, float]:
        return max(value - self.margin, self.low), min(value + self.margin, self.high)


def _ridge(x: Floats, y: Floats, penalty: float, signs: Floats) -> Floats:
    """Weights for standardised inputs. A sign of 1 or -1 holds a weight to that side of 0."""
    gram, moment = x.T @ x / len(y) + penalty * np.eye(x.shape[1]), x.T @ (y - y.mean()) / len(y)
    if not signs.any():
        return np.linalg.solve(gram, moment).astype(float)
    from scipy.optimize import lsq_linear

    root = np.linalg.cholesky(gram)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.asarray(lsq_linear(root.T, np.linalg.solve(root, moment), bounds, method="bvls").x)


def learn(
    rows: Sequence[Mapping[str, float]], human: Floats, groups: Ints, signs: Mapping[str, int], scale: Scale
) -> Formula:
    """A formula over the inputs in `signs`, where a sign of 0 leaves the weight free.

    The penalty is chosen by cross-validation over groups. The margin is the conformal quantile of the
    held-out errors.
    """
    table = np.array([[row.get(name, np.nan) for name in signs] for row in rows]).reshape(len(rows), -1)
    varies = np.array([len(np.unique(column[np.isfinite(column)])) > 1 for column in table.T], dtype=bool)
    # People may have rated on another scale than the rubric's.
    on_scale = scale.low <= human.min() and human.max() <= scale.high
    least, most = (scale.low, scale.high) if on_scale else (float(human.min()), float(human.max()))
    names, table = [name for name, kept in zip(signs, varies, strict=True) if kept], table[:, varies]
    low, high = _ranges(table)
    table = table.clip(low, high)
    usual = np.nanmean(table, axis=0)
    x = np.nan_to_num(table - usual)
    spread = x.std(axis=0)
    x, sides = x / spread, np.array([signs[name] for name in names], dtype=float)

    def errors(penalty: float) -> Floats:
        held_out = np.empty(len(human))
        for train, test in folds(groups):
            centre = x[train].mean(axis=0)
            weights = _ridge(x[train] - centre, human[train], penalty, sides)
            held_out[test] = human[train].mean() + (x[test] - centre) @ weights
        return np.asarray(np.abs(held_out.clip(least, most) - human))

    penalty, missed = min(
        ((p, errors(p)) for p in _PENALTIES), key=lambda tried: float(np.mean(tried[1] ** 2))
    )
    weights = _ridge(x, human, penalty, sides) / spread
    terms = {
        name: Term(
            weight=_short(weights[i]), low=_short(low[i]), high=_short(high[i]), usual=_short(usual[i])
        )
        for i, name in enumerate(names)
        if weights[i]
    }
    rank = min(math.ceil((len(missed) + 1) * COVERAGE), len(missed))
    return Formula(low=least, high=most, usual=_short(human.mean()), terms=terms, margin=_short(np.sort(missed)[rank - 1]))


def _ranges(table: Floats) -> tuple[Floats, Floats]:
    """The middle 98% of each column, or all of it where only rare values differ."""
    if not table.size:
        return np.empty(0), np.empty(0)
    least, low, high, most = np.nanpercentile(table, [0, 1, 99, 100], axis=0)
    return np.where(low < high, low, least), np.where(low < high, high, most)


def _short(value: float) -> float:
    return float(f"{value:.6g}")
