"""The arithmetic of a panel."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus.analysis.panel import (
    combine,
    disagreement,
    is_confident,
    pair_confidence,
    score_confidence,
    vote_weights,
)
from amicus.pair import winner_of

ballots = st.lists(st.tuples(st.floats(0, 1), st.floats(0.001, 100)), min_size=1, max_size=8)


def test_a_judge_that_contradicts_itself_twice_as_often_as_the_best_has_no_vote():
    weights = vote_weights({"best": 0.9, "close": 0.85, "far": 0.75}, pairs=1000)
    assert weights["best"] > weights["close"] > weights["far"] == 0


@given(st.dictionaries(st.text(max_size=3), st.floats(0, 1), min_size=1), st.integers(0, 10_000))
def test_weights_add_up_and_follow_consistency(shares, pairs):
    weights = vote_weights(shares, pairs)
    assert sum(weights.values()) == pytest.approx(1)
    assert weights[max(shares, key=shares.get)] == pytest.approx(max(weights.values()))


@given(ballots, st.data())
def test_order_changes_no_digit(cast, data):
    shuffled = data.draw(st.permutations(cast))
    for function in (combine, disagreement):
        found = function(*zip(*cast, strict=True))
        assert found == function(*zip(*shuffled, strict=True))
        assert 0 <= found <= 1 + 1e-12


def test_disagreement_runs_from_unanimous_to_opposed():
    assert [disagreement(votes, [1, 1]) for votes in ([0.3, 0.3], [0.5, 1], [0, 1])] == [0, 0.5, 1]


def test_rounding_neither_breaks_a_tie_nor_misses_a_threshold():
    assert winner_of(combine([1, 1, 0], [0.1, 0.2, 0.3])) == "tie"
    assert is_confident(pair_confidence(0.6), 0.2)


def test_doubt_within_a_judge_counts_like_doubt_between_judges():
    assert score_confidence([{0.5: 0.5, 1: 0.5}], [1]) == score_confidence([{0.5: 1}, {1: 1}], [1, 1]) == 0.5
