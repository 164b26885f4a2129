"""What one calibrated request recovers of the accuracy that asking every arrangement gains.

    python benchmarks/calibration.py [--first-seed 100] [--seeds 20]

A simulated judge's log-odds for the letter A are its view of the pair, plus a letter bias, plus a bias for
the first position, plus noise that is new in each request. No map of one request can average that noise
away, so "known bias", which subtracts the true bias, shows what is within reach.
"""

import argparse
import time
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from amicus.analysis.calibration import fit_calibra, fit_pride


class SimulatedJudge(NamedTuple):
    position: float
    letter: float
    noise: float
    sharpness: float = 1.0  # Above 1, the probabilities pile up at 0 and 1.
    lean: float = 0.0  # The spread of a letter bias that varies by pair, and is the same in all its requests.
    skill: float = 1.0


JUDGES = {
    "mild": SimulatedJudge(0.6, 0.3, 0.3),
    "position": SimulatedJudge(1.5, 0.0, 0.3),
    "letter": SimulatedJudge(0.0, 1.5, 0.3),
    "both": SimulatedJudge(1.5, 1.0, 0.3),
    "opposed": SimulatedJudge(-2.0, 0.7, 0.3),
    "severe": SimulatedJudge(2.5, 1.5, 0.3),
    "saturated": SimulatedJudge(1.5, 1.0, 0.3, sharpness=4),
    "noisy": SimulatedJudge(1.5, 1.0, 1.0),
    "weak": SimulatedJudge(0.3, 0.0, 0.05, lean=0.4, skill=0.05),
}


def ask(judge, pairs, rng):
    """Whether answer a is better, and P(A) in four arrangements: s0, s1, s2, and s2 with B shown first."""
    quality = rng.normal(0, 2, pairs)
    view = judge.skill * (quality + rng.normal(0, 1, pairs))
    a_is_lettered_a, lettered_a_is_first = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[:, :, None]
    log_odds = a_is_lettered_a * view + lettered_a_is_first * judge.position + judge.letter
    if judge.lean:
        log_odds += rng.normal(0, judge.lean, pairs)
    return quality > 0, expit(judge.sharpness * (log_odds + rng.normal(0, judge.noise, (4, pairs))))


def recalls(judge, sample, rng):
    """Each method's accuracy on the pairs where a is better, and on those where b is."""
    fitting = ask(judge, sample, rng)[1][:3]
    truth, (s0, s1, s2, s3) = ask(judge, 4000, rng)
    calibra, pride = fit_calibra(*fitting), fit_pride(*fitting)
    margins = {
        "none": s0 - 0.5,
        "every": s0 + s1 - s2 - s3,
        "swap": s0 - s2,
        "pride": _margin(pride, s0),
        "calibra": _margin(calibra, s0),
        "known bias": s0 - expit(judge.sharpness * (judge.position + judge.letter)),
    }
    right = {name: np.where(m == 0, 0.5, (m > 0) == truth) for name, m in margins.items()}
    return {name: (each[truth].mean(), each[~truth].mean()) for name, each in right.items()}


def _margin(curve, s0):
    """The sign of curve(s0) - 1/2. The curve rises, so a search saves calling it on every pair."""
    ordered = np.sort(s0)
    crossing = bisect_right(ordered, 0.5, key=curve)
    return np.where(s0 >= np.append(ordered, np.inf)[crossing], 1, -1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--sample", type=int, default=200, help="pairs to fit on")
    args = parser.parse_args()

    methods = ["calibra", "pride", "swap", "known bias"]
    print(
        "| judge | position, letter, noise | none | every |",
        " | ".join(methods),
        "| gap: none, calibra, pride |",
    )
    print("|---" * 9 + "|")
    for name, judge in JUDGES.items():
        runs = defaultdict(list)
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            for method, value in recalls(judge, args.sample, np.random.default_rng(seed)).items():
                runs[method].append(value)
        none, every = np.mean(runs["none"]), np.mean(runs["every"])
        shares = " | ".join(f"{(np.mean(runs[m]) - none) / (every - none):.0%}" for m in methods)
        biases = ", ".join(f"{value:g}" for value in judge[:3])
        gaps = ", ".join(f"{np.ptp(runs[m], axis=1).mean():.2f}" for m in ("none", "calibra", "pride"))
        print(f"| {name} | {biases} | {none:.3f} | {every:.3f} | {shares} | {gaps} |")

    asked = ask(JUDGES["both"], 10_000, np.random.default_rng(args.first_seed))[1][:3]
    started = time.perf_counter()
    fit_calibra(*asked)
    print(f"\nFitting 10,000 pairs takes {time.perf_counter() - started:.2f} s.")


if __name__ == "__main__":
    main()
