"""The statistics of Auto-PRE (arXiv 2410.12265), an exam for judges that needs no labels.

A judge's `answers` have a row for each pair and a column for each time that it was asked. An entry is its
preference for answer `a`, from 0 to 1, or NaN where it gave no verdict.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from amicus.analysis.resamples import Floats

CHANCE = 0.5
# Win rates closer than this do not make one pair of systems easier than another.
_LEAST_CONTRAST = 0.1


def answered(answers: Floats) -> Floats:
    """Returns the rows that have no missing answer."""
    return answers[np.isfinite(answers).all(axis=1)]


def same_winner(answers: Floats) -> float | None:
    """The share of pairs with the same winner both times. A tie names no winner."""
    sides = np.sign(answered(answers) - 0.5)
    return _mean(sides[:, 0] * sides[:, 1] > 0)


def pertinence(answers: Floats) -> float | None:
    """The share of answers that prefer `a`, which is the relevant one in a pertinence pair."""
    return _mean(answered(answers) > 0.5)


def confidence(answers: Floats) -> float | None:
    """The mean preference for the chosen answer, from 0.5 to 1."""
    return _mean(0.5 + np.abs(answered(answers) - 0.5))


def pass_mark(results: Sequence[float], pairs: int) -> float:
    """The candidates' mean minus one standard error, so that chance alone seldom fails a judge."""
    mean = fmean(results)
    return max(CHANCE, mean - math.sqrt(mean * (1 - mean) / pairs))


def passes(result: float, mark: float) -> bool:
    """Whether a result reaches the pass mark and also beats chance."""
    return result >= mark and result > CHANCE


def wins(judges: Sequence[Floats]) -> Floats:
    """The share of all votes for `a` in each pair. It ignores confidence, which these pairs later test."""
    votes = np.nan_to_num(np.sign(np.hstack(judges) - 0.5))
    return np.asarray(votes.mean(axis=1) / 2 + 0.5, dtype=np.float64)


def win_rates(systems: Sequence[tuple[str | None, str | None]], won: Floats) -> dict[str, float]:
    """Each system's mean share of the votes, over the pairs that it is in."""
    results = defaultdict[str, list[float]](list)
    for (a, b), share in zip(systems, won, strict=True):
        if a and b and a != b:
            results[a].append(share)
            results[b].append(1 - share)
    return {system: fmean(shares) for system, shares in results.items()}


def easy_and_hard(gaps: dict[int, float]) -> tuple[list[int], list[int]] | None:
    """The third of the pairs whose systems are furthest apart, and the third whose systems are closest."""
    order, third = sorted(gaps, key=gaps.__getitem__), len(gaps) // 3
    if not third or gaps[order[-third]] - gaps[order[third - 1]] < _LEAST_CONTRAST:
        return None
    return order[-third:], order[:third]


def _mean(values: Floats | NDArray[np.bool_]) -> float | None:
    return float(values.mean()) if values.size else None
