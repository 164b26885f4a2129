import numpy as np
import pytest
from scipy import stats

from amicus.analysis import agreement, correlation
from amicus.analysis.absolute_agreement import absolute_agreement
from amicus.analysis.agreement import LabelledScores, krippendorff_alpha, levels


def by_scipy(x, y):
    return [test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]


def sample(scores, human, groups=None):
    groups = np.arange(len(human)) if groups is None else groups
    return LabelledScores(np.array(scores, float), np.array(human, float), groups, np.full(len(human), -1))


@pytest.mark.parametrize("values", [2, 5, 1000])
def test_vectorised_correlations_equal_scipys(values):
    random = np.random.default_rng(0)
    x, y = random.integers(values, size=(2, 6, 40)).astype(float)
    weights = random.integers(4, size=(6, 40))
    np.testing.assert_allclose(correlation.of_rows(x, y), list(map(by_scipy, x, y)), atol=1e-12)
    expected = [by_scipy(x[0].repeat(drawn), y[0].repeat(drawn)) for drawn in weights]
    np.testing.assert_allclose(correlation.of_resamples(x[0], y[0], weights * 1.0), expected, atol=1e-12)


def test_copies_within_a_group_do_not_narrow_the_interval():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    copied = levels(sample(x.repeat(5), y.repeat(5), np.arange(40).repeat(5)))
    assert copied.item.kendall.interval == pytest.approx(levels(sample(x, y)).item.kendall.interval)
    assert copied.group.count == 0


def test_resampling_a_part_gives_the_width_that_theory_does(monkeypatch):
    monkeypatch.setattr(agreement, "_MOST_ROWS", 500)
    low, high = levels(sample(*np.random.default_rng(0).normal(size=(2, 10_000)))).item.spearman.interval
    assert high - low == pytest.approx(2 * 1.96 / 100, rel=0.2)


def test_kappa_and_confusion_by_hand():
    found = absolute_agreement(sample([0.9, 0.8, 0.6, 0.2, 0.1], [1, 1, 0, 0, 0]), np.array([0.0, 1.0]))
    assert dict(found.confusion) == {"true_pass": 2, "false_pass": 1, "false_fail": 0, "true_fail": 2}
    assert found.kappa.value == pytest.approx((0.8 - 0.48) / 0.52)
    assert found.balanced_accuracy.value == pytest.approx(5 / 6)
    assert found.mae.value == pytest.approx(0.24)


def test_alpha_by_hand():
    # Within items the mean squared difference is 1/2; over all pairs of 1, 2, 3, 3 it is 11/6.
    assert krippendorff_alpha(np.array([[1, 2], [3, 3], [5, np.nan]])) == pytest.approx(1 - 3 / 11)
    assert krippendorff_alpha(np.ones((3, 2))) is None


def test_auc_counts_a_tie_as_half_and_needs_two_labels():
    scores = np.array([1.0, 2, 2, 3])
    assert agreement.auc(scores, np.array([1.0, 1, 5, 5])) == 3.5 / 4
    assert agreement.auc(scores, np.ones(4)) is agreement.auc(scores, np.array([1.0, 2, 3, 3])) is None


def test_spearman_by_hand_and_where_it_is_undefined():
    assert agreement.spearman([1, 2, 3], [10, 30, 20]) == pytest.approx(0.5)
    for scores, human in [([], []), ([1], [2]), ([1, 1], [1, 2]), ([1, 2], [3, 3]), ([1, np.nan], [1, 2])]:
        assert agreement.spearman(scores, human) is None
