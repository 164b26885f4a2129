"""The arithmetic of a panel of judges: vote weights, the combined vote, and its confidence.

Votes are shares from 0 to 1: the probability that `a` is better, or a score's position on its scale. Sums are
exact, so the result does not depend on the order of the judges.
"""

from collections.abc import Mapping, Sequence
from math import fsum

_ROUNDING = 1e-9


def vote_weights(consistencies: Mapping[str, float], pairs: int = 100) -> dict[str, float]:
    """Weights that add up to 1: the squared odds of each judge's consistency, measured on `pairs` pairs.

    A judge that contradicts itself more than twice as often as the best one gets 0. Auto-PRE's weights,
    the mean of the exam's results, are nearly flat. But weak judges share their mistakes: together they
    outvote a strong judge, and with any weight at all they settle its ties, on hard pairs mostly wrongly.
    """
    # Laplace smoothing keeps the odds finite.
    misses = {name: ((1 - share) * pairs + 1) / (pairs + 2) for name, share in consistencies.items()}
    most = 2 * min(misses.values(), default=0)
    raw = {name: ((1 - miss) / miss) ** 2 if miss <= most else 0.0 for name, miss in misses.items()}
    return {name: weight / fsum(raw.values()) for name, weight in raw.items()}


def combine(votes: Sequence[float], weights: Sequence[float]) -> float:
    """Returns the weighted mean of the votes."""
    mean = fsum(vote * weight for vote, weight in zip(votes, weights, strict=True)) / fsum(weights)
    return min(max(mean, min(votes)), max(votes))


def disagreement(votes: Sequence[float], weights: Sequence[float]) -> float:
    """Twice the mean distance from the panel's vote: 0 if all agree, 1 if equal halves are opposed."""
    mean = combine(votes, weights)
    return 2 * combine([abs(vote - mean) for vote in votes], weights)


def pair_confidence(p_a: float) -> float:
    """The panel's confidence in a winner: 0 for a tie, and 1 if all judges are certain and agree."""
    return abs(2 * p_a - 1)


def score_confidence(distributions: Sequence[Mapping[float, float]], weights: Sequence[float]) -> float:
    """The panel's confidence in a score: 1 minus the disagreement of the pooled distributions.

    It counts uncertainty both within a judge and between judges. Each distribution maps positions on the
    scale to their probabilities.
    """
    pooled = [
        (place, weight * probability)
        for distribution, weight in zip(distributions, weights, strict=True)
        for place, probability in distribution.items()
    ]
    return 1 - disagreement([place for place, _ in pooled], [mass for _, mass in pooled])


def is_confident(confidence: float, threshold: float) -> bool:
    """Whether the confidence reaches the threshold at which a cascade stops."""
    return confidence >= threshold - _ROUNDING
