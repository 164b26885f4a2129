"""A Bradley-Terry leaderboard from judged pairs, and the choice of the pairs to judge next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load on first use.
from pydantic import BaseModel

from amicus.analysis.resamples import Floats, Ints

# The precision of a normal prior on each strength. It keeps an unbeaten system finite, and centres on zero.
PRIOR = 0.1
# The variance, in log-odds, by which one match may differ from what the two strengths predict. Without it
# two close systems would only ever meet each other, and their ranking would ignore every other opponent.
MATCH_VARIANCE = 1.0
# A system with games in fewer groups gets no interval.
FEWEST_GROUPS = 5
# Differences in length are scaled by at least this many characters, so that a few cannot explain a win.
_SMALLEST_LENGTH_SCALE = 100


class Game(NamedTuple):
    """A judged pair: its two systems, P(a wins), and the lengths of the two answers."""

    a: str
    b: str
    p_a: float
    length_a: int
    length_b: int
    group: str


class LeaderboardRow(BaseModel):
    """A system's row of the leaderboard."""

    system: str
    strength: float  # Log-odds of beating a system of average strength.
    interval: tuple[float, float] | None  # 95%, of the strength.
    win_rate: float  # In the games that it played, whoever the opponents were.
    length_controlled: float  # Predicted against every other system, with answers of equal length.
    games: int


def leaderboard(games: Sequence[Game], *, resamples: int = 500) -> list[LeaderboardRow]:
    """Ranks the systems, best first. A game counts as `p_a` of a win, and self-play is left out."""
    games = sorted(game for game in games if game.a != game.b)  # So the order of arrival changes nothing.
    if not games:
        return []
    systems = sorted({system for game in games for system in (game.a, game.b)})
    n = len(systems)
    a, b, p_a = _columns(games, systems)
    played = np.bincount(a, minlength=n) + np.bincount(b, minlength=n)
    win_rate = (np.bincount(a, p_a, n) + np.bincount(b, 1 - p_a, n)) / played
    strength = _strengths(_wins(n, a, b, p_a))
    groups = np.unique([game.group for game in games], return_inverse=True)[1]
    group_counts = np.array([len(np.unique(groups[(a == i) | (b == i)])) for i in range(n)])
    draws = _resampled(a, b, p_a, groups, group_counts, resamples)
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)

    longer = np.array([game.length_a - game.length_b for game in games], dtype=float)
    controlled = _length_controlled(n, a, b, p_a, longer)
    return [
        LeaderboardRow(
            system=systems[i],
            strength=strength[i],
            interval=(min(low[i], strength[i]), max(high[i], strength[i]))
            if group_counts[i] >= FEWEST_GROUPS
            else None,
            win_rate=win_rate[i],
            length_controlled=controlled[i],
            games=int(played[i]),
        )
        for i in np.argsort(-strength.round(9), kind="stable")
    ]


def _resampled(
    a: Ints, b: Ints, p_a: Floats, groups: Ints, group_counts: Ints, resamples: int
) -> list[Floats]:
    """Strengths under a Bayesian bootstrap of whole groups. `group_counts` counts the groups of each system.

    Reweighting cannot produce a result that the sample lacks, so a few one-sided groups would look certain.
    Each system therefore also gets a random part of a group that it wins, and of one that it loses. For two
    systems this is Jeffreys' prior.
    """
    wins = _wins(len(group_counts), a, b, p_a)
    in_a_group = (wins + wins.T) / group_counts[:, None]
    rng, draws = np.random.default_rng(0), []
    for _ in range(resamples):
        weights = rng.exponential(size=groups.max() + 1)
        won, lost = rng.gamma(0.5 - 0.5 / len(group_counts), size=(2, len(group_counts), 1)) * in_a_group
        draws.append(_strengths(_wins(len(group_counts), a, b, p_a, weights[groups]) + won + lost.T))
    return draws


def most_informative(
    played: Sequence[Game], waiting: Sequence[tuple[str, str, str]], count: int
) -> list[int]:
    """The indices of `count` waiting (system a, system b, group) pairs that would best settle the ranking.

    Each pick is the match that most shrinks the variance of the gaps whose sign is still in doubt, given the
    picks before it. It is played in the group where its two systems have been seen least.
    """
    if count <= 0 or not waiting:
        return []
    played = [game for game in played if game.a != game.b]
    names = [(game.a, game.b) for game in played] + [(a, b) for a, b, _ in waiting]
    systems = sorted({system for pair in names for system in pair})
    place = {system: i for i, system in enumerate(systems)}
    wins = _wins(len(systems), *_columns(played, systems))
    strength = _strengths(wins)
    gap = strength[:, None] - strength
    information = scipy.special.expit(gap) * scipy.special.expit(-gap)
    known = (wins + wins.T) * information
    covariance = np.asarray(
        np.linalg.inv(scipy.sparse.csgraph.laplacian(_discounted(known)) + PRIOR * np.eye(len(systems))),
        dtype=float,
    )
    variance = _gap_variance(covariance) + np.eye(len(systems))  # The diagonal would divide by zero.
    # Heavier tails than the normal's, so that a few early upsets cannot settle a gap for good.
    uncertainty = scipy.sparse.csgraph.laplacian(
        scipy.special.expit(-np.abs(gap) / np.sqrt(variance)) / variance
    )

    queues: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index in np.random.default_rng(len(played)).permutation(len(waiting)).tolist():
        i, j = sorted((place[waiting[index][0]], place[waiting[index][1]]))
        queues[i, j].append(index)  # Shuffled, or ties would always go to the top of the file.
    matches = list(queues)
    first, second = np.array(matches).T
    left = np.array([len(queues[match]) for match in matches])
    seen = Counter((system, game.group) for game in played for system in (game.a, game.b))

    def exposure(index: int) -> int:
        a, b, group = waiting[index]
        return seen[a, group] + seen[b, group]

    chosen = []
    for _ in range(min(count, len(waiting))):
        noise = _gap_variance(covariance) + 1 / (_discounted(known + information) - _discounted(known))
        gain = _gap_variance(covariance @ uncertainty @ covariance) / noise
        best = int(np.argmax(np.where(left > 0, gain[first, second], -np.inf)))
        i, j = matches[best]
        index = min(queues[i, j], key=exposure)
        queues[i, j].remove(index)
        left[best] -= 1
        a, b, group = waiting[index]
        seen.update([(a, group), (b, group)])
        chosen.append(index)
        # What a game does to the covariance is known before its result is.
        shift = covariance[i] - covariance[j]
        covariance = covariance - np.outer(shift, shift) / noise[i, j]
        known[i, j] = known[j, i] = known[i, j] + information[i, j]
    return chosen


def _discounted(information: Floats) -> Floats:
    """Discounts a match's Fisher information, which levels off however often it is played."""
    return information / (1 + MATCH_VARIANCE * information)


def _columns(games: Sequence[Game], systems: list[str]) -> tuple[Ints, Ints, Floats]:
    for game in games:
        if not 0 <= game.p_a <= 1:
            raise ValueError(
                f"p_a of {game.a} against {game.b} in group {game.group} is {game.p_a}, not a probability; "
                "leave that game out"
            )
    place = {system: i for i, system in enumerate(systems)}
    return (
        np.array([place[game.a] for game in games], dtype=np.intp),
        np.array([place[game.b] for game in games], dtype=np.intp),
        np.array([game.p_a for game in games], dtype=float),
    )


def _wins(n: int, a: Ints, b: Ints, p_a: Floats, weights: Floats | float = 1.0) -> Floats:
    """Returns the matrix of how often the row's system beat the column's."""
    flat = np.bincount(a * n + b, weights * p_a, n * n) + np.bincount(b * n + a, weights * (1 - p_a), n * n)
    return flat.reshape(n, n).astype(float)


def _strengths(wins: Floats) -> Floats:
    """Fits the Bradley-Terry strengths as the posterior's mode, by Newton's method."""
    games = wins + wins.T
    strength = np.zeros(len(wins))
    for _ in range(100):
        gap = strength[:, None] - strength
        gradient = (wins - games * scipy.special.expit(gap)).sum(axis=1) - PRIOR * strength
        step = np.linalg.solve(_precision(games, gap), gradient)
        size = np.abs(step).max()
        strength += step / max(1.0, size)  # A full step can overshoot where the results are one-sided.
        if size < 1e-8:
            break
    return strength


def _length_controlled(n: int, a: Ints, b: Ints, p_a: Floats, longer: Floats) -> Floats:
    """Fits the strengths with a saturating term for length, and predicts win rates with that term at zero."""
    length = np.tanh(longer / max(np.sqrt(np.mean(longer**2)), _SMALLEST_LENGTH_SCALE))

    def loss(x: Floats) -> tuple[float, Floats]:
        z = x[a] - x[b] + x[n] * length
        miss = scipy.special.expit(z) - p_a
        value = (
            PRIOR * (x @ x) / 2 - p_a @ scipy.special.log_expit(z) - (1 - p_a) @ scipy.special.log_expit(-z)
        )
        gradient = np.append(np.bincount(a, miss, n) - np.bincount(b, miss, n), miss @ length)
        return float(value), gradient + PRIOR * x

    strength = scipy.optimize.minimize(loss, np.zeros(n + 1), jac=True, method="L-BFGS-B", tol=1e-12).x[:n]
    return np.asarray((scipy.special.expit(strength[:, None] - strength).sum(axis=1) - 0.5) / (n - 1))


def _precision(games: Floats, gap: Floats) -> Floats:
    return np.asarray(
        scipy.sparse.csgraph.laplacian(games * scipy.special.expit(gap) * scipy.special.expit(-gap))
        + PRIOR * np.eye(len(games))
    )


def _gap_variance(covariance: Floats) -> Floats:
    own = np.diag(covariance)
    return np.asarray(own[:, None] + own - 2 * covariance)
