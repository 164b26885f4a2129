import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

from amicus.analysis import calibration
from amicus.analysis.calibration import Curve, NoaLoss, fit_calibra, fit_pride


def judge(rng, pairs=300, position=1.5, letter=1.0, noise=0.3):
    view = rng.normal(0, 2, pairs)
    log_odds = np.array([view + position, view - position, position - view]) + letter
    return view, expit(log_odds + rng.normal(0, noise, log_odds.shape))


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_the_formula_and_the_gradient_is_its_slope(seed):
    rng = np.random.default_rng(seed)
    asked, knots = logit(judge(rng)[1]), np.linspace(-6, 9, 12)
    loss, steps = NoaLoss.of(asked, knots, expit(knots)), rng.normal(size=13)
    g0, g1, g2 = np.interp(asked, knots, np.cumsum(np.exp(steps))[:-1] / np.exp(steps).sum())
    disagreement = np.mean((g0 + g2 - 1) ** 2 + calibration.ORDER_WEIGHT * (g0 - g1) ** 2) / loss.spread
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
