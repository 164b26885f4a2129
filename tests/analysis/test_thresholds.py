"""The guarantee, on simulated judges whose true agreement is known."""

import numpy as np
import pytest
from scipy.stats import binomtest

from amicus.analysis.thresholds import Counts, Sample, ThresholdSearch, held_out_chances


def judges(random, items, *chances, group_size=1):
    """Each of `chances` maps a judge's confidence to its chance of agreeing. A group's items are copies."""
    confidence = random.random((items // group_size, len(chances)))
    agrees = random.random(confidence.shape) < np.column_stack(
        [f(c) for f, c in zip(chances, confidence.T, strict=True)]
    )
    groups = np.arange(items) // group_size
    return Sample(confidence[groups], agrees[groups], groups)


def rising(low, high):
    return lambda confidence: low + (high - low) * confidence


def test_independent_items_get_the_exact_binomial_bound():
    agrees = np.arange(50) >= 4
    exact = binomtest(46, 50, alternative="greater").proportion_ci(0.95).low
    assert Counts.of(agrees, np.arange(50)).lower_bound() == pytest.approx(exact)


@pytest.mark.parametrize("wrong_groups", [0, 3])
def test_copies_of_an_item_count_once(wrong_groups):
    groups = np.repeat(np.arange(20), 16)
    assert Counts.of(groups >= wrong_groups, groups) == pytest.approx((20 - wrong_groups, wrong_groups))


@pytest.mark.parametrize("group_size", [1, 8])
def test_the_guarantee_holds_in_nine_draws_of_ten(group_size):
    random, chances = np.random.default_rng(0), (rising(0.55, 0.95), rising(0.6, 0.99))
    population, kept = judges(random, 20_000, *chances), []
    for _ in range(60):
        sample = judges(random, 400 * group_size, *chances, group_size=group_size)
        if (thresholds := ThresholdSearch(sample).choose(0.83)) is not None:
            kept.append(population.kept(thresholds)[0])
    assert sum(agrees.mean() < 0.83 for agrees in kept) <= 6
    assert sum(map(len, kept)) / 60 / len(population) > 0.5


def test_judges_just_under_the_target_seldom_get_a_threshold():
    random, flat = np.random.default_rng(0), rising(0.89, 0.89)
    found = [ThresholdSearch(judges(random, 300, flat, flat, flat)).choose(0.9) for _ in range(40)]
    assert sum(thresholds is not None for thresholds in found) <= 4


def test_a_perfect_judge_does_not_make_up_for_one_that_guesses():
    sample = judges(np.random.default_rng(0), 500, rising(0.5, 0.5), rising(1, 1))
    assert ThresholdSearch(sample).choose(0.9).tolist() == [np.inf, 0]


def test_more_labels_help_only_if_the_judge_is_good_enough():
    random = np.random.default_rng(0)
    perfect = ThresholdSearch(judges(random, 40, rising(1, 1)))
    assert perfect.choose(0.95) is None
    times = perfect.times_the_labels(0.95)
    assert ThresholdSearch(judges(random, round(40 * times) + 2, rising(1, 1))).choose(0.95) is not None
    assert times < 2.1
    assert ThresholdSearch(judges(random, 400, rising(0.6, 0.8))).times_the_labels(0.95) is None


def test_held_out_chances_match_the_agreement():
    sample = judges(np.random.default_rng(0), 4000, rising(0.5, 0.95), rising(0.7, 0.9))
    chances, agrees = held_out_chances(sample, np.array([0.7, 0.5]))
    for part in (chances < 0.8, chances >= 0.8):
        assert chances[part].mean() == pytest.approx(agrees[part].mean(), abs=0.025)
