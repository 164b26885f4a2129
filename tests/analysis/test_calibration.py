import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

from amicus.analysis import calibration
from amicus.analysis.calibration import Curve, NoaLoss, calibrate, fit_calibra, fit_pride


def judge(rng, pairs=300, position=1.5, letter=1.0, noise=0.3):
    view = rng.normal(0, 2, pairs)
    log_odds = np.array([view + position, view - position, position - view]) + letter
    return view, expit(log_odds + rng.normal(0, noise, log_odds.shape))


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_the_formula_and_the_gradient_is_its_slope(seed):
    rng = np.random.default_rng(seed)
    asked, knots = logit(judge(rng)[1]), np.linspace(-6, 9, 12)
    loss, steps = NoaLoss.of(asked, knots, expit(knots), below=5), rng.normal(size=13)
    rises = [np.exp(side) / np.exp(side).sum() / 2 for side in (steps[:5], steps[5:])]
    g0, g1, g2 = np.interp(asked, knots, np.cumsum(np.concatenate(rises))[:-1])
    disagreement = np.mean((g0 + g2 - 1) ** 2 + (g0 - g1) ** 2) / loss.spread
    spread = np.mean((g0 - g2) ** 2) / loss.spread

    value, gradient = loss(steps)

    assert value == pytest.approx(
        disagreement - 0.05 * spread + calibration.SPREAD_PENALTY * (spread - 1) ** 2
    )
    assert gradient == pytest.approx(approx_fprime(steps, lambda x: loss(x)[0], 1e-7), abs=1e-5)


@pytest.mark.parametrize("fit", [fit_calibra, fit_pride])
@pytest.mark.parametrize("seed", range(12))
def test_the_map_rises_stays_in_range_and_does_not_collapse(fit, seed):
    rng = np.random.default_rng(seed)
    _, asked = judge(rng, rng.integers(20, 400), *rng.uniform(-2, 2, 2), noise=rng.uniform(0, 3))
    asked = [asked, expit(8 * logit(asked)), rng.binomial(5, asked) / 5][seed % 3]  # Saturated, then tied.

    curve = fit(*asked)

    mapped = np.array([curve(p) for p in np.sort([0, 1, *asked[0]])])
    assert np.all(np.diff(mapped) >= 0)
    assert 0 <= mapped[0] < 0.3 and 0.7 < mapped[-1] <= 1
    assert mapped[1:-1].std() > 0.1
    assert Curve.model_validate_json(curve.model_dump_json()) == curve


@pytest.mark.parametrize("fit", [fit_calibra, fit_pride])
def test_one_corrected_request_finds_the_winner_of_new_pairs(fit):
    rng = np.random.default_rng(0)
    curve = fit(*judge(rng)[1])
    view, (s0, _, _) = judge(rng, 1000)
    assert np.mean((s0 > 0.5) == (view > 0)) < 0.7
    assert np.mean([curve(p) > 0.5 for p in s0] == (view > 0)) > 0.93


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_judge_gets_equal_recall_in_both_positions(seed):
    """Its lean towards A varies by pair, and outweighs what it sees. The best map is then almost flat."""
    rng = np.random.default_rng(seed)
    view, lean = rng.normal(0, 0.1, 1200), rng.normal(0.3, 0.4, 1200)
    asked = expit(np.array([view + lean, view - lean, lean - view]) + rng.normal(0, 0.05, (3, 1200)))
    curve = np.vectorize(fit_calibra(*asked[:, :600]))
    wins = curve(asked[0, 600:]) > 0.5
    better = view[600:] > 0
    assert abs(wins[better].mean() - (~wins[~better]).mean()) < 0.2


def test_sampled_probabilities_are_split_between_two_values_and_not_tied():
    s0, s2 = [1.0] * 7 + [0.8] * 3, [0.8] * 3 + [1.0] * 7
    curve = fit_calibra(s0, s0, s2)
    assert curve(0.8) < 0.49 and curve(1.0) > 0.51


@pytest.mark.parametrize("groups", [np.arange(40), np.zeros(40, dtype=int)], ids=["many", "one"])
def test_a_curve_is_kept_only_if_it_helps_on_held_out_pairs(groups):
    biased, fair = (judge(np.random.default_rng(0), 40, bias, 0, noise=0)[1].T for bias in (2, 0))
    curve, held_out = calibrate(fit_calibra, biased, groups)
    assert curve == fit_calibra(*biased.T) and held_out.raw < 0.5 < 0.9 < held_out.calibrated
    curve, held_out = calibrate(fit_calibra, fair, groups)
    assert curve is None and held_out.raw == 1


def test_no_group_is_tested_on_a_curve_that_it_helped_to_fit():
    asked, groups, fitted_on = judge(np.random.default_rng(0), 30)[1].T, np.arange(30) // 3, []

    def fit(s0, s1, s2):
        fitted_on.append(set(groups[np.isin(asked[:, 0], s0)]))

        def curve(p, seen=fitted_on[-1]):
            assert groups[(asked == p).any(axis=1)][0] not in seen
            return p

        return curve

    assert calibrate(fit, asked, groups)[0] is None
    assert list(map(len, fitted_on)) == [8] * 5


@pytest.mark.parametrize("p", [0.0, 0.5, 0.9, 1.0])
def test_a_judge_that_ignores_the_answers_gives_ties(p):
    assert fit_calibra([p] * 5, [p] * 5, [p] * 5)(p) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("s1", [[], [0.1, 0.2], [np.nan], [1.5]])
def test_bad_input_is_named(s1):
    with pytest.raises(ValueError, match="s1"):
        fit_calibra([0.5], s1, [0.5])


def test_a_saved_curve_that_falls_is_refused():
    with pytest.raises(ValueError, match="calibrated must rise"):
        Curve(raw=[0, 1], calibrated=[1, 0])
