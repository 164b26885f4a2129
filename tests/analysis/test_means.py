import numpy as np
import pytest
from scipy import stats

from amicus.analysis.means import mean, prediction_powered


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.array([1.0, 4, 2, 5, 3, 3])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for copies in (1, 7):
        found = mean(np.repeat(values, copies), np.repeat(np.arange(6), copies))
        assert found.interval == pytest.approx(tuple(expected))


def test_one_group_has_no_interval():
    assert mean(np.array([1.0, 3]), np.array([9, 9])) == (2, None)


def test_a_biased_judge_is_corrected_and_narrows_the_interval():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    covered, ratios = [], []
    for _ in range(400):
        people = rng.normal(size=200)[groups] + rng.normal(size=800)
        known = rng.permutation(800) < 50
        scores = people + 1 + rng.normal(0, 0.5, 800)
        low, high = prediction_powered(scores, np.where(known, people, np.nan), groups).interval
        covered.append(low < 0 < high)
        ratios.append((high - low) / np.ptp(mean(people[known], groups[known]).interval))
    assert 0.92 < np.mean(covered) < 0.98 and np.mean(ratios) < 0.65


def test_a_useless_judge_leaves_the_labels_mean_and_few_labels_give_nothing():
    labels, groups = np.r_[np.arange(12.0), np.full(20, np.nan)], np.arange(32)
    for scores in (np.full(32, 0.1), -np.arange(32.0)):
        assert prediction_powered(scores, labels, groups).value == 5.5
    assert prediction_powered(np.arange(32.0), labels, groups // 2) is None


def test_labels_that_are_nearly_all_alike_give_no_interval():
    labels = np.r_[np.full(28, 5.0), 4, 4, np.full(70, np.nan)]
    found = prediction_powered(np.full(100, 4.0), labels, np.arange(100))
    assert found == (pytest.approx(148 / 30), None)
