"""Chooses a cascade's thresholds so that the verdicts it keeps reach a target agreement.

The method is Learn then Test (arXiv 2110.01052). A fifth of the labelled groups puts candidate thresholds in
order, from strict to lenient. The other groups test each candidate as a whole cascade, in that order, and a
sequence of tests stops at its first failure. The sequences share the error budget, which no stage has alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load on first use.

from amicus.analysis.chance import Bools, Knot, chance_at, fit_chance
from amicus.analysis.resamples import Floats, Ints, bundles, folds

ERROR_BUDGET = 0.1
_SEQUENCES = 2
_PARTS = 5
_THRESHOLDS_A_STAGE = 50
# The share that the strictest tested candidate keeps. A test of fewer verdicts would often fail by luck.
_FIRST_SHARE = 0.2
_MOST_TIMES_THE_LABELS = 100


class Counts(NamedTuple):
    """How many independent verdicts agree and disagree. See `Counts.of`."""

    agree: float
    disagree: float

    @classmethod
    def of(cls, agrees: Bools, groups: Ints) -> "Counts":
        """Divides the counts by the design effect of the groups (Korn and Graubard, 1998).

        The effect is estimated as if one more group had disagreed throughout. A sample that lacks such a
        group would otherwise pass for independent. It is exactly 1 if each item is a group of its own.
        """
        if not agrees.any():
            return cls(0, len(np.unique(groups)))
        sizes = np.bincount(groups)
        sizes, agreed = (
            np.append(sizes, sizes @ sizes / len(groups)),
            np.append(np.bincount(groups, agrees), 0),
        )
        share = agreed.sum() / sizes.sum()
        effect = max(np.square(agreed - share * sizes).sum() / (sizes.sum() * share * (1 - share)), 1)
        return cls(agrees.sum() / effect, (~agrees).sum() / effect)

    def lower_bound(self, error: float = ERROR_BUDGET / _SEQUENCES) -> float:
        """The one-sided Clopper-Pearson bound on the agreement. By default it is that of one test."""
        return float(scipy.special.betaincinv(self.agree, self.disagree + 1, error)) if self.agree else 0.0

    def upper_bound(self, error: float) -> float:
        """The same bound from above."""
        return 1 - Counts(self.disagree, self.agree).lower_bound(error)


@dataclass(frozen=True)
class Sample:
    """Labelled items, with a row for each item and a column for each stage.

    `confidence` runs from 0 to 1, and is NaN where a stage gave no verdict. `agrees` says whether the verdict
    matches the label. A stage whose threshold is infinite keeps nothing.
    """

    confidence: Floats
    agrees: Bools
    groups: Ints

    def __getitem__(self, rows: Ints | Bools) -> "Sample":
        return Sample(self.confidence[rows], self.agrees[rows], self.groups[rows])

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def stages(self) -> int:
        """The number of stages."""
        return int(self.confidence.shape[1])

    def kept_by(self, thresholds: Floats) -> Ints:
        """Returns the first stage that keeps each item, or the number of stages if none does."""
        is_kept = self.confidence >= thresholds
        return np.where(is_kept.any(axis=1), is_kept.argmax(axis=1), self.stages)

    def kept(self, thresholds: Floats) -> tuple[Bools, Ints]:
        """Returns whether each verdict that the cascade keeps agrees, and its group."""
        stages = self.kept_by(thresholds)
        rows = np.flatnonzero(stages < self.stages)
        return self.agrees[rows, stages[rows]], self.groups[rows]


class _Candidate(NamedTuple):
    """Thresholds, with the share of the items that they should keep and the agreement to expect."""

    thresholds: Floats
    share: float
    agreement: float


class ThresholdSearch:
    """Finds thresholds for any target on one sample."""

    def __init__(self, sample: Sample) -> None:
        is_for_order = bundles(sample.groups, _PARTS) == 0
        self._order, self._test = sample[is_for_order], sample[~is_for_order]
        self._curves = {
            stage: fit_chance(confidence, self._order.agrees[:, stage])
            for stage, confidence in enumerate(self._order.confidence.T)
            if not np.isnan(confidence).all()
        }

    def choose(self, target: float) -> Floats | None:
        """Returns the most lenient thresholds that pass their test, or None if none do."""
        candidates = self._candidates(target)
        passed = []
        for start in self._starts(candidates, target):
            for at in range(start, len(candidates)):
                if Counts.of(*self._test.kept(candidates[at].thresholds)).lower_bound() < target:
                    break
                passed.append(at)
        return candidates[max(passed)].thresholds if passed else None

    def times_the_labels(self, target: float) -> float | None:
        """Estimates how many times the labels a test would need to pass, or None if more would not help."""
        # The starts do not depend on the tested labels, so luck does not flatter their agreement.
        candidates = self._candidates(target)
        counts = [
            Counts.of(*self._test.kept(candidates[at].thresholds)) for at in self._starts(candidates, target)
        ]
        for times in np.geomspace(1.2, _MOST_TIMES_THE_LABELS, 50):
            if any(Counts(times * c.agree, times * c.disagree).lower_bound() >= target for c in counts):
                return float(times)
        return None

    def _candidates(self, target: float) -> list[_Candidate]:
        """Lowers one threshold at a time: the one that lets in the verdicts likeliest to agree."""
        order, thresholds = self._order, np.full(self._order.stages, np.inf)
        chances = np.zeros(order.confidence.shape)
        for stage, curve in self._curves.items():
            chances[:, stage] = chance_at(curve, order.confidence[:, stage])
        steps = [step for stage in self._curves for step in self._steps(stage, target)]
        candidates = []
        for _, threshold, stage in sorted(steps, reverse=True):
            thresholds = np.where(np.arange(order.stages) == stage, threshold, thresholds)
            stages = order.kept_by(thresholds)
            rows = np.flatnonzero(stages < order.stages)
            candidates.append(
                _Candidate(thresholds, len(rows) / len(order), chances[rows, stages[rows]].mean())
            )
        return candidates

    def _steps(self, stage: int, target: float) -> set[tuple[float, float, int]]:
        """Returns the chance at each threshold that a stage may have, with the threshold and the stage.

        A good stage must not make up for a bad one. So a threshold is left out if the stage alone would
        plainly miss the target with it, or would keep verdicts that plainly disagree more often than not.
        """
        shares = np.linspace(1, 0, _THRESHOLDS_A_STAGE)
        thresholds = np.nanquantile(self._order.confidence[:, stage], shares)
        chances = chance_at(self._curves[stage], thresholds)
        alone = np.array([chances[thresholds >= threshold].mean() for threshold in thresholds])
        standard_error = 0.5 / np.sqrt(len(np.unique(self._order.groups)))
        allowed = (alone + standard_error >= target) & (chances + standard_error >= 0.5)
        steps = {
            (chance, at, stage) for chance, at in zip(chances[allowed], thresholds[allowed], strict=True)
        }
        # Confidences under the lowest that was seen are likely to be worse.
        return steps | ({(chances[-1] - standard_error, 0.0, stage)} if allowed[-1] else set())

    def _starts(self, candidates: list[_Candidate], target: float) -> set[int]:
        """Returns where the sequences start: at a strict candidate, and at the one likeliest to pass."""
        if not candidates:
            return set()
        shares = np.array([candidate.share for candidate in candidates])
        kept = shares * len(np.unique(self._test.groups))
        expected = [
            Counts(n * c.agreement, n * (1 - c.agreement)) for n, c in zip(kept, candidates, strict=True)
        ]
        # A test that would fail on a single disagreement is too small to start with.
        can_pass = np.array([Counts(max(n - 1, 0), 1).lower_bound() >= target for n in kept])
        strict = np.flatnonzero((shares >= _FIRST_SHARE) & can_pass)
        likeliest = np.argmax([counts.lower_bound() for counts in expected])
        return {int(strict[0]) if len(strict) else len(candidates) - 1, int(likeliest)}


def chance_curves(sample: Sample, thresholds: Floats) -> dict[int, list[Knot]]:
    """Fits the curve of each stage that is asked, for the items that reach it, which are the harder ones."""
    kept_by = sample.kept_by(thresholds)
    return {
        stage: fit_chance(confidence, sample.agrees[:, stage], among=kept_by >= stage)
        for stage, confidence in enumerate(sample.confidence.T)
        if np.isfinite(thresholds[stage]) and not np.isnan(confidence).all()
    }


def held_out_chances(sample: Sample, thresholds: Floats) -> tuple[Floats, Bools]:
    """Returns the chance of each final verdict, by curves fitted without its group, and whether it agrees."""
    chances, agrees = np.full(len(sample), np.nan), np.zeros(len(sample), bool)
    kept_by = sample.kept_by(thresholds)
    for training, test in folds(sample.groups):
        for stage, curve in chance_curves(sample[training], thresholds).items():
            rows = test[(kept_by[test] >= stage) & ~np.isnan(sample.confidence[test, stage])]
            chances[rows], agrees[rows] = (
                chance_at(curve, sample.confidence[rows, stage]),
                sample.agrees[rows, stage],
            )
    return chances[~np.isnan(chances)], agrees[~np.isnan(chances)]
