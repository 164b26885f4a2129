import numpy as np
import pytest

from amicus.analysis import exam


def test_ties_name_no_winner_and_gaps_are_left_out():
    answers = np.array([[0.9, 0.7], [0.1, 0.2], [0.9, 0.1], [0.5, 0.5], [np.nan, 0.9]])
    assert exam.same_winner(answers) == 0.5
    assert exam.pertinence(answers) == 3 / 8
    assert exam.confidence(answers) == pytest.approx(6.1 / 8)
    assert exam.same_winner(answers[-1:]) is None


def test_the_mark_spares_near_equals_but_not_a_poor_field():
    assert exam.passes(0.88, exam.pass_mark([0.88, 0.9], 50))
    assert not exam.passes(0.7, exam.pass_mark([0.7, 0.95], 50))
    assert not exam.passes(0.5, exam.pass_mark([0.5, 0.1], 50))


def test_pairs_are_easy_only_by_contrast():
    assert exam.easy_and_hard({0: 0.8, 1: 0.1, 2: 0.4}) == ([0], [1])
    assert exam.easy_and_hard({0: 0.4, 1: 0.4, 2: 0.4}) is None
