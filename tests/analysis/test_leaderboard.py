from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from amicus.analysis.leaderboard import Game, leaderboard, most_informative


def season(strengths, groups=30):
    return [
        Game(a, b, expit(strengths[a] - strengths[b]), 10, 10, str(group))
        for group in range(groups)
        for a, b in combinations(strengths, 2)
    ]


def pairs(games):
    return [(game.a, game.b, game.group) for game in games]


@pytest.mark.parametrize("seed", range(4))
def test_soft_outcomes_give_back_the_strengths_in_any_order(seed):
    values = np.random.default_rng(seed).normal(size=5)
    truth = dict(zip("vwxyz", values - values.mean(), strict=True))
    board = leaderboard(season(truth), resamples=20)
    assert [row.system for row in board] == sorted(truth, key=truth.get, reverse=True)
    for row in board:
        assert row.strength == pytest.approx(truth[row.system], abs=0.03)
        assert row.length_controlled == pytest.approx(row.win_rate, abs=0.005)
        assert row.games == 120
    assert leaderboard(season(truth)[::-1], resamples=20) == board


def test_an_unbeaten_system_is_finite():
    best, _ = leaderboard([Game("x", "y", 0, 1, 1, str(i)) for i in range(500)], resamples=20)
    assert (best.system, best.win_rate) == ("y", 1)
    assert 0 < best.interval[0] <= best.strength <= best.interval[1] < 10


def test_copies_within_a_group_do_not_narrow_the_interval():
    games = [Game("x", "y", float(i % 3 > 0), 1, 1, str(i)) for i in range(30)]
    once, copied = (np.ptp(leaderboard(games * n, resamples=100)[0].interval) for n in (1, 10))
    assert once > 0.4
    assert copied == pytest.approx(once, rel=0.1)


def test_wins_that_length_explains_are_taken_away():
    extra = np.random.default_rng(0).normal(60, 100, 400).astype(int)
    games = [Game("long", "short", expit(n / 60), 500 + n, 500, str(i)) for i, n in enumerate(extra)]
    best = leaderboard(games, resamples=1)[0]
    assert best.win_rate > 0.63
    assert best.length_controlled == pytest.approx(0.5, abs=0.03)


def test_nothing_to_rank_and_bad_outcomes():
    assert leaderboard([]) == leaderboard([Game("x", "x", 1, 1, 1, "g")]) == []
    with pytest.raises(ValueError, match="x against y in group g"):
        leaderboard([Game("x", "y", np.nan, 1, 1, "g")])


def test_the_first_round_spreads_over_matches_and_groups():
    waiting = pairs(season(dict.fromkeys("wxyz", 0)))
    chosen = [waiting[i] for i in most_informative([], waiting, 12)]
    assert set(Counter(pair[:2] for pair in chosen).values()) == {2}
    assert len({(system, pair[2]) for pair in chosen for system in pair[:2]}) == 24


def test_later_rounds_go_to_the_close_race():
    games = season({"w": 3, "x": 0.05, "y": 0, "z": -3}, groups=60)
    waiting = pairs(games[120:])
    matches = Counter(waiting[i][:2] for i in most_informative(games[:120], waiting, 30))
    assert matches.most_common(1)[0][0] == ("x", "y")


@pytest.mark.parametrize("count", [0, 3, 99])
def test_no_pair_is_chosen_twice(count):
    waiting = [("x", "y", "1"), ("y", "x", "1"), ("x", "x", "2"), ("v", "w", "3")]
    chosen = most_informative([], waiting, count)
    assert len(chosen) == len(set(chosen)) == min(count, 4)


def test_a_few_one_sided_groups_do_not_look_certain():
    games = [Game("x", "y", 1, 1, 1, str(i)) for i in range(5)]
    assert leaderboard(games[:4] * 10, resamples=20)[0].interval is None
    # A system that wins 70% of its games wins five in a row one time in six.
    assert expit(2 * leaderboard(games)[0].interval[0]) < 0.7


def test_a_character_more_does_not_explain_a_win():
    games = [Game("x", "y", float(n % 5 < 3), 20 + (n % 5 < 3) + (n % 2), 19, str(n)) for n in range(200)]
    assert leaderboard(games)[0].length_controlled == pytest.approx(0.6, abs=0.1)
