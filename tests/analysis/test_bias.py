import numpy as np
import pytest

from amicus.analysis.bias import holm, mean_shift, trait_effect


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([]) == []


def test_copies_within_a_group_add_no_certainty():
    moves, groups = np.random.default_rng(1).normal(0.2, 1, 20), np.arange(20)
    once, copied = mean_shift(moves, groups), mean_shift(np.repeat(moves, 10), np.repeat(groups, 10))
    assert copied.interval == pytest.approx(once.interval)
    assert copied.p == once.p


def test_a_few_groups_give_no_interval_and_no_test():
    effect = mean_shift(np.ones(40), np.arange(40) % 4)
    assert (effect.value, effect.interval, effect.p) == (1, None, None)


def test_length_that_goes_with_quality_is_no_bias_though_labels_are_noisy():
    random = np.random.default_rng(2)
    quality, groups = random.normal(size=400), np.arange(400) // 4
    human, judged, length = (quality + random.normal(0, 0.6, 400) for _ in range(3))
    fair = trait_effect(judged, human, length, [], groups)
    assert fair.interval[0] > 0, "one regression alone would raise an alarm"
    assert fair.p == 1
    assert trait_effect(judged + 3 * length, human, length, [], groups).value > 3


def test_a_trait_that_never_varies_has_no_slope():
    scores = np.arange(20.0)
    assert trait_effect(scores, scores, np.ones(20), [], np.arange(20)) is None
