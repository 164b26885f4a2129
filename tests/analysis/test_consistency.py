import numpy as np
import pytest

from amicus.analysis.consistency import fleiss_kappa, icc


def test_kappa_by_hand():
    # Three pairs of four agree, and a has five of the eight votes.
    chance = (5 / 8) ** 2 + (3 / 8) ** 2
    table = [[0.9, 0.8], [0.7, 0.6], [0.1, 0.2], [0.9, 0.1], [np.nan, 0.3]]
    assert fleiss_kappa(table) == pytest.approx((0.75 - chance) / (1 - chance))


def test_icc_counts_a_constant_lean_against_the_judge():
    # Mean squares: 0.08 between pairs, 0.06 between arrangements, none left over.
    assert icc([[0.1, 0.3], [0.3, 0.5], [0.5, 0.7]]) == pytest.approx(0.08 / (0.08 + 2 * 0.06 / 3))


@pytest.mark.parametrize("measure", [fleiss_kappa, icc])
class TestBoth:
    def test_one_for_copies_and_zero_for_noise(self, measure):
        table = np.random.default_rng(0).random((2000, 3))
        assert measure(table[:, [0, 0, 0]]) == pytest.approx(1)
        assert measure(table) == pytest.approx(0, abs=0.05)
        assert measure(1 - table[::-1, ::-1]) == pytest.approx(measure(table))

    @pytest.mark.parametrize("table", [[], [[0.1, 0.9]], [[0.1], [0.9]], [[0.7] * 3] * 5])
    def test_undefined(self, measure, table):
        assert measure(table) is None
