"""Calibration curves that remove a judge's position and letter bias from a single pairwise request.

Each pair is asked in three ways, and each gives the probability of the letter A: `s0` as given, `s1` with the
B answer shown first, and `s2` with the answers exchanged under the same letters. No labels are needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # Its subpackages are slow to import, and load on first use.
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, model_validator

from amicus.analysis.resamples import Floats, Ints, folds
from amicus.pair import winner_of

EDGE = 1e-9  # Probabilities nearer than this to 0 or 1 count as equally certain.
REWARD = 0.05  # The paper's lambda.
SPREAD_PENALTY = 10.0  # The penalty for departing from the judge's own spread.
MAX_KNOTS = 64
_FEWEST_GROUPS = 5


class Curve(BaseModel):
    """A non-decreasing map of probabilities, through the knots (`raw`, `calibrated`).

    It is linear in the log-odds of its input, because a confident judge's probabilities lie between 0.99 and
    1.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    raw: list[float]
    calibrated: list[float]

    @model_validator(mode="after")
    def _check_increasing(self) -> Self:
        if len(self.raw) != len(self.calibrated) or len(self.raw) < 2:
            raise ValueError("raw and calibrated need the same number of knots, at least two; fit it again")
        for name, knots in (("raw", self.raw), ("calibrated", self.calibrated)):
            if not all(0 <= knot <= 1 for knot in knots) or knots != sorted(knots):
                raise ValueError(f"{name} must rise and stay between 0 and 1; fit the curve again")
        return self

    def __call__(self, p: float) -> float:
        mapped = np.interp(_log_odds(p), _log_odds(self.raw), self.calibrated)
        return min(max(float(mapped), 0.0), 1.0)


Fit = Callable[[ArrayLike, ArrayLike, ArrayLike], Curve]


def fit_pride(s0: ArrayLike, s1: ArrayLike, s2: ArrayLike) -> Curve:
    """PriDe (arXiv 2309.03882): divide out the judge's prior for the letter A.

    The prior comes from `s0` and `s2`, which share the layout of the request that will be corrected.
    """
    prior = _prior(_log_odds_by_arrangement(s0, s1, s2))
    around = np.linspace(-8, 8, 129)
    knots = np.unique(_log_odds([0.0, *scipy.special.expit(prior + around), 1.0]))
    return _curve(knots, scipy.special.expit(knots - prior))


def fit_calibra(s0: ArrayLike, s1: ArrayLike, s2: ArrayLike) -> Curve:
    """CalibraEval's NOA (arXiv 2410.15393): the rising map under which the three requests agree best.

    Where this departs from the paper:

    - The map crosses 1/2 at the median of `s0` and `s2`. That point alone decides the winners, and the loss
      does not locate it: for a weak judge the best map is almost flat near 1/2, and one that lies a little
      above 1/2 gives nearly every pair to A at no cost. At the median, A wins half of the requests for the
      pairs and their exchanged copies, which is the same as equal recall in both positions.
    - The paper's loss is a quadratic form in g - 1/2, so wherever the judge's noise outweighs lambda its
      minimum is the flat map. A penalty holds the spread, mean (g(s0) - g(s2))^2, near the spread that the
      judge has once its log-odds are made symmetric about the median. L-BFGS starts from that map.
    - The cumulative softmax is over at most 64 quantiles instead of every observed value. Tied inputs share
      a knot, and a small sample gets few knots to overfit with.
    - The fitted values rise already, so isotonic regression would return them as they are. Only its
      interpolation is left, which `Curve` does.
    """

    log_odds = _log_odds_by_arrangement(s0, s1, s2)
    values, ranks = _mid_ranks(log_odds[[0, 2]])
    median = float(np.interp(0.5, ranks, values))
    count = int(np.clip(np.sqrt(log_odds.shape[1]), 3, MAX_KNOTS))
    quantiles = np.quantile(log_odds, np.linspace(0, 1, count), method="nearest")
    knots = np.unique([*_log_odds([0.0, 1.0]), *quantiles, median])
    # An unbiased judge's log-odds are symmetric, so values of opposite rank start equally far from 1/2.
    opposite = np.interp(1 - np.interp(knots, values, ranks), ranks, values)
    start = scipy.special.expit((knots - opposite) / 2)
    loss = NoaLoss.of(log_odds, knots, start, below=int(np.sum(knots <= median)))
    if loss.spread < 1e-6:  # The judge ignores the answers, so its median is all there is to learn.
        return _curve(knots, start)
    steps = np.log(np.diff(start, prepend=0, append=1) + 1e-9)
    # The bounds keep every step above zero, so that values which the judge told apart stay apart.
    bounds = [(step - 4, step + 4) for step in steps]
    fitted = scipy.optimize.minimize(
        loss, steps, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200}
    )
    return _curve(knots, np.cumsum(loss.rises(fitted.x))[:-1])


FITS: dict[str, Fit] = {"pride": fit_pride, "calibra": fit_calibra}


class HeldOut(BaseModel):
    """A calibration's effect on pairs held out of its fit.

    `raw` and `calibrated` are the shares of them whose result stays the same when the answers are exchanged.
    """

    pairs: int
    raw: float
    calibrated: float

    @property
    def improves(self) -> bool:
        """Whether the calibration makes the judge more consistent, and so may be applied."""
        return self.calibrated > self.raw

    def __str__(self) -> str:
        figures = (
            f"On {self.pairs:,} pairs held out of its fit, the share that keep their result when the answers "
            f"are exchanged is {self.calibrated:.3f} with it and {self.raw:.3f} without."
        )
        if self.improves:
            return f"The calibration is applied. {figures}"
        return f"The calibration is not applied, so position bias is not corrected. {figures}"


def calibrate(fit: Fit, asked: Floats, groups: Ints) -> tuple[Curve | None, HeldOut]:
    """Cross-validates a method, and returns its curve only if it improves consistency on held-out pairs.

    `asked` has a row for each pair, with s0, s1 and s2. Groups are held out whole, if there are five or more.
    """
    units = groups if len(np.unique(groups)) >= _FEWEST_GROUPS else np.arange(len(asked))
    calibrated = np.empty(asked.shape)
    for train, test in folds(units):
        calibrated[test] = np.vectorize(fit(*asked[train].T))(asked[test])
    held_out = HeldOut(
        pairs=len(asked), raw=keeps_result(asked).mean(), calibrated=keeps_result(calibrated).mean()
    )
    return fit(*asked.T) if held_out.improves else None, held_out


def keeps_result(asked: Floats) -> Floats:
    """For each row of s0, s1 and s2: 1 if the result is the same when the answers are exchanged."""
    return np.array([winner_of(s0) == winner_of(1 - s2) for s0, _, s2 in asked], dtype=float)


@dataclass(frozen=True)
class NoaLoss:
    """CalibraEval's loss as quadratic forms in h = g(knots) - 1/2, whose cost is independent of the pairs."""

    disagreement: Floats  # h'Dh = mean (g(s0) + g(s2) - 1)^2 + (g(s0) - g(s1))^2
    contrast: Floats  # h'Ch = mean (g(s0) - g(s2))^2
    spread: float  # The value of h'Ch to hold.
    below: int  # The number of steps from 0 up to the knot at which g is 1/2.

    @classmethod
    def of(cls, log_odds: Floats, knots: Floats, start: Floats, below: int) -> Self:
        """Builds the loss. `log_odds` (3 by pairs) and `knots` are log-odds, and `start` is the first map."""
        # Interpolation is linear in the knots' values: g(s0) = w0 @ g(knots).
        w0, w1, w2 = np.stack([np.interp(log_odds, knots, unit) for unit in np.eye(len(knots))], axis=-1)
        exchange, order, contrast = (w.T @ w / len(w) for w in (w0 + w2, w0 - w1, w0 - w2))
        return cls(exchange + order, contrast, float(start @ contrast @ start), below)

    def rises(self, steps: Floats) -> Floats:
        """How far g rises up to each knot, and after the last. Each side of the median rises by 1/2."""
        return np.concatenate([scipy.special.softmax(side) / 2 for side in np.split(steps, [self.below])])

    def __call__(self, steps: Floats) -> tuple[float, Floats]:
        """The loss in units of the spread, and its gradient. There is one step more than there are knots."""
        rises = self.rises(steps)
        h = np.cumsum(rises)[:-1] - 0.5
        dh, ch = self.disagreement @ h / self.spread, self.contrast @ h / self.spread
        drift = h @ ch - 1
        value = h @ dh - REWARD * (h @ ch) + SPREAD_PENALTY * drift**2
        by_knot = 2 * dh + (4 * SPREAD_PENALTY * drift - 2 * REWARD) * ch
        # A rise lifts its own knot and every later one.
        by_rise = np.append(np.cumsum(by_knot[::-1])[::-1], 0)
        sides = zip(np.split(rises, [self.below]), np.split(by_rise, [self.below]), strict=True)
        return float(value), np.concatenate([rise * (slope - 2 * rise @ slope) for rise, slope in sides])


def _log_odds_by_arrangement(s0: ArrayLike, s1: ArrayLike, s2: ArrayLike) -> Floats:
    """Converts each pair's three probabilities of the letter A to log-odds, with a column for each pair.

    The rows are the pair as given (`s0`), with answer B shown first (`s1`), and with the two answers swapped
    under the same letters (`s2`). Raises `ValueError` for unequal lengths or a value outside 0 to 1.
    """
    rows = [np.asarray(s, dtype=float) for s in (s0, s1, s2)]
    for index, row in enumerate(rows):
        if row.ndim != 1 or row.size == 0 or row.shape != rows[0].shape:
            raise ValueError(f"s{index} has shape {row.shape}; give s0, s1 and s2 one value for each pair")
        if (bad := np.flatnonzero(~((row >= 0) & (row <= 1)))).size:
            raise ValueError(f"s{index}[{bad[0]}] is {row[bad[0]]}, not a probability; leave that pair out")
    return _log_odds(rows)


def _prior(log_odds: Floats) -> float:
    """Estimates the judge's prior log-odds for the letter A, by averaging over exchanged answers."""
    return float(_log_odds(scipy.special.expit((log_odds[0] + log_odds[2]) / 2).mean()))


def _mid_ranks(values: Floats) -> tuple[Floats, Floats]:
    """Returns the distinct values and their mid-ranks from 0 to 1.

    Sampling repeats values. A median by mid-ranks lies between two of them, and so does not make many ties.
    """
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, (np.cumsum(counts) - counts / 2) / values.size


def _log_odds(p: ArrayLike) -> Floats:
    return np.asarray(scipy.special.logit(np.clip(np.asarray(p, dtype=float), EDGE, 1 - EDGE)))


def _curve(knots: Floats, values: Floats) -> Curve:
    return Curve(raw=scipy.special.expit(knots).tolist(), calibrated=np.clip(values, 0, 1).tolist())
