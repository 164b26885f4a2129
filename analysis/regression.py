"""Ridge regression that predicts human ratings from a judge's scores and tools' evidence."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from amicus.analysis.resamples import Floats, Ints, folds

Averager = Callable[[Floats], Any]

COVERAGE = 0.9
_DOMINANT_SHARE = 0.7
_PENALTIES = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0)


class Term(BaseModel):
    """One input of a formula. It is clipped to the range seen in fitting, and is `usual` if missing."""

    weight: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat
    usual: FiniteFloat

    def contribution(self, value: float | None) -> float:
        """Returns what this value adds to the index, compared with the usual value."""
        return 0.0 if value is None else self.weight * (min(max(value, self.low), self.high) - self.usual)


class Formula(BaseModel):
    """A fitted model. The terms add up to an index, and `curve` maps the index to the human scale.

    `margin` is the half-width of the 90% interval. `only_above` and `only_below` limit the items that it
    applies to.
    """

    terms: dict[str, Term]
    curve: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    margin: FiniteFloat = 0
    only_above: dict[str, FiniteFloat] = {}
    only_below: dict[str, FiniteFloat] = {}

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest rating that the formula can give."""
        return self.curve[0][1], self.curve[-1][1]

    def applies(self, inputs: Mapping[str, float]) -> bool:
        """Whether the inputs are within `only_above` and `only_below`."""
        above = all(inputs.get(name, -math.inf) >= least for name, least in self.only_above.items())
        return above and all(inputs.get(name, -math.inf) < most for name, most in self.only_below.items())

    def pulls(self, inputs: Mapping[str, float]) -> dict[str, float]:
        """Returns each term's contribution to the index."""
        return {name: term.contribution(inputs.get(name)) for name, term in self.terms.items()}

    def predict(self, inputs: Mapping[str, float]) -> float:
        """Predicts the human rating."""
        indices, ratings = zip(*self.curve, strict=True)
        return float(np.interp(sum(self.pulls(inputs).values()), indices, ratings))


def _ridge(x: Floats, y: Floats, penalty: float, signs: Floats) -> Floats:
    """Weights for standardised inputs. A sign of 1 or -1 holds a weight to that side of 0."""
    gram, moment = x.T @ x / len(y) + penalty * np.eye(x.shape[1]), x.T @ (y - y.mean()) / len(y)
    if not signs.any():
        return np.linalg.solve(gram, moment).astype(float)
    from scipy.optimize import lsq_linear

    root = np.linalg.cholesky(gram)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.asarray(lsq_linear(root.T, np.linalg.solve(root, moment), bounds, method="bvls").x)


def fit_formula(
    rows: Sequence[Mapping[str, float]],
    human: Floats,
    groups: Ints,
    signs: Mapping[str, int],
    allow_ties: bool = True,
) -> Formula:
    """Fits a formula to the inputs in `signs`. A sign of 1 or -1 constrains a weight, and 0 leaves it free.

    The weights predict the ratings' ranks, so that a few very low ratings do not decide them. The penalty and
    the curve are chosen by cross-validation over groups, and the margin is the conformal quantile of the
    held-out errors.
    """
    table = np.array([[row.get(name, np.nan) for name in signs] for row in rows]).reshape(len(rows), -1)
    varies = np.array([len(np.unique(column[np.isfinite(column)])) > 1 for column in table.T], dtype=bool)
    names, table = [name for name, kept in zip(signs, varies, strict=True) if kept], table[:, varies]
    low, high = _ranges(table)
    table = table.clip(low, high)
    usual = np.nanmean(table, axis=0)
    x = np.nan_to_num(table - usual)
    spread = x.std(axis=0)
    x, sides, ranks = x / spread, np.array([signs[name] for name in names], dtype=float), _ranks(human)
    splits = list(folds(groups))

    def held_out(penalty: float) -> Floats:
        index = np.empty(len(human))
        for train, test in splits:
            index[test] = x[test] @ _ridge(x[train] - x[train].mean(axis=0), ranks[train], penalty, sides)
        return index

    penalty, index = min(((p, held_out(p)) for p in _PENALTIES), key=lambda tried: _loss(tried[1], ranks))
    weights = _ridge(x, ranks, penalty, sides)

    def rated(average: Averager) -> Floats:
        ratings = np.empty(len(human))
        for train, test in splits:
            ratings[test] = np.interp(index[test], *_curve(index[train], human[train], average))
        return ratings

    # Where most ratings are the same, as when most outputs are flawless, medians order the items better.
    options: list[Averager] = (
        [np.mean, np.median]
        if allow_ties and np.mean(human == np.median(human)) > _DOMINANT_SHARE
        else [np.mean]
    )
    average, ratings = min(((t, rated(t)) for t in options), key=lambda tried: -_agreement(tried[1], ranks))
    knots = zip(*_curve(x @ weights, human, average), strict=True)
    errors = np.sort(np.abs(ratings - human))
    return Formula(
        terms={
            name: Term(
                weight=_rounded(w), low=_rounded(low[i]), high=_rounded(high[i]), usual=_rounded(usual[i])
            )
            for i, (name, w) in enumerate(zip(names, weights / spread, strict=True))
            if w
        },
        curve=[(_rounded(at), _rounded(rating)) for at, rating in knots],
        margin=_rounded(errors[min(math.ceil((len(errors) + 1) * COVERAGE), len(errors)) - 1]),
    )


def out_of_fold(
    rows: Sequence[Mapping[str, float]], human: Floats, groups: Ints, signs: Mapping[str, int]
) -> tuple[Floats, Floats]:
    """Predicts each row's score and margin with a formula that was fitted without its group."""
    scores, margins = np.empty(len(rows)), np.empty(len(rows))
    for train, test in folds(groups):
        formula = fit_formula([rows[i] for i in train], human[train], groups[train], signs)
        scores[test], margins[test] = [formula.predict(rows[i]) for i in test], formula.margin
    return scores, margins


def _ranks(values: Floats) -> Floats:
    """Returns ranks scaled from -0.5 to 0.5. Ties share their mean rank."""
    from scipy.stats import rankdata

    return np.asarray((rankdata(values) - 0.5) / len(values) - 0.5)


def _loss(index: Floats, ranks: Floats) -> float:
    return float(np.mean((index - ranks) ** 2))


def _agreement(ratings: Floats, ranks: Floats) -> float:
    """Returns a multiple of Spearman's correlation, which is 0 if the ratings are constant."""
    own = _ranks(ratings)
    return float(own @ ranks / (np.linalg.norm(own) or 1))


def _curve(index: Floats, human: Floats, average: Averager) -> tuple[Floats, Floats]:
    """Fits an increasing curve through the average rating in each of up to ten bins of the index."""
    from scipy.optimize import isotonic_regression

    parts = np.array_split(np.argsort(index, kind="stable"), min(max(len(index) // 25, 2), 10))
    at = np.array([index[part].mean() for part in parts])
    ratings = np.array([average(human[part]) for part in parts])
    if np.ptp(at) == 0:
        return at[:1], np.array([average(human)])
    ratings = isotonic_regression(ratings).x
    if average is np.mean:
        # A flat stretch would lose the order of the items in it.
        slope = max(np.polyfit(at, ratings, 1)[0], 0)
        ratings = 0.9 * ratings + 0.1 * (ratings.mean() + slope * (at - at.mean())).clip(
            human.min(), human.max()
        )
    # Far beyond the items that were seen, the rating nears the lowest or the highest that people gave.
    reach = np.ptp(at) / 2
    return np.r_[at[0] - reach, at, at[-1] + reach], np.r_[human.min(), ratings, human.max()]


def _ranges(table: Floats) -> tuple[Floats, Floats]:
    """The middle 98% of each column, or all of it where only rare values differ."""
    if not table.size:
        return np.empty(0), np.empty(0)
    least, low, high, most = np.nanpercentile(table, [0, 1, 99, 100], axis=0)
    return np.where(low < high, low, least), np.where(low < high, high, most)


def _rounded(value: float) -> float:
    """Rounds to six significant digits, which keeps fit files short."""
    return float(f"{value:.6g}")
