"""The change in scores over paired items. Every difference is B minus A."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from pydantic import BaseModel

from amicus.analysis.means import mean
from amicus.analysis.resamples import Interval, Ints, codes
from amicus.criterion import Criterion
from amicus.eval_runs.results.diffs.item_pairs import Matches
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.verdict import ROUNDING, optional_field

Direction = Literal["better", "worse"]


class Change(BaseModel):
    """The change in one criterion's mean, over the `compared` items that have its score in both runs.

    `interval` is the 95% confidence interval of the difference, and needs two groups. `better` and `worse`
    count items. `direction` says whether higher or lower is better. `left_out` is the share of the items that
    the means leave out.
    """

    a: float
    b: float
    difference: float
    interval: Interval | None
    better: int
    worse: int
    compared: int
    direction: Literal["higher", "lower"]
    left_out: float = 0.0

    @property
    def regressed(self) -> bool:
        """Whether the whole interval is on the worse side of 0."""
        low, high = self.interval or (0, 0)
        return low > 0 if self.direction == "lower" else high < 0


class MissingScores(BaseModel):
    """Counts the items that both runs scored, but that lack one criterion's score in A, in B or in both."""

    in_a: int
    in_b: int
    in_both: int

    def __str__(self) -> str:
        counts = {"only in A": self.in_a, "only in B": self.in_b, "in both": self.in_both}
        return ", ".join(f"{count:,} {where}" for where, count in counts.items() if count)


class Changes(BaseModel):
    """The changes in all criteria, over the `compared` items that both runs scored.

    A criterion with no paired scores is left out. `newly_failed` counts the items that fail a required
    criterion in B but not in A. `unjudged` counts the items to which a criterion applies but that have no
    score for it.
    """

    compared: int
    criteria: dict[str, Change]
    weighted: Change | None
    not_applicable: dict[str, MissingScores]
    unjudged: dict[str, MissingScores] = optional_field({})
    newly_failed: int


class ItemChange(BaseModel):
    """One item's score on one criterion, in both runs."""

    id_a: str
    id_b: str
    criterion: str
    a: float
    b: float
    worse: bool


class PairedScores:
    """The scores of paired items in both runs, with a column for each of `criteria`."""

    def __init__(self, matches: Matches, criteria: list[Criterion]) -> None:
        self._matches, self._criteria = matches, criteria
        self._before, self._after = (np.array([pair[side].scores for pair in matches]) for side in (0, 1))
        self._unjudged = [np.array([pair[side].unjudged for pair in matches]) for side in (0, 1)]
        steps = self._after - self._before
        # Rounding in a probability-weighted score is not a change.
        self._steps = np.where(np.abs(steps) <= ROUNDING, 0, steps)
        self._gains = self._steps * [-1 if criterion.better == "lower" else 1 for criterion in criteria]
        self._groups = codes([x.group for x, _ in matches])
        self._scored = np.array([x.scored and y.scored for x, y in matches])
        self._newly_failed = np.array([bool(set(y.failed) - set(x.failed)) for x, y in matches])

    def changes(self, rows: Ints, unpaired: int = 0) -> Changes:
        """Computes the changes over `rows`. `unpaired` counts the items that only one run has."""
        items, rows = len(rows) + unpaired, rows[self._scored[rows]]
        failed = int(self._newly_failed[rows].sum())
        found = Changes(
            compared=len(rows),
            criteria={},
            weighted=None,
            not_applicable={},
            unjudged={},
            newly_failed=failed,
        )
        for column, criterion in enumerate(self._criteria):
            in_a, in_b = np.isnan(self._before[rows, column]), np.isnan(self._after[rows, column])
            unjudged_a, unjudged_b = (side[rows, column] for side in self._unjudged)
            kinds = (
                (found.not_applicable, in_a & ~unjudged_a, in_b & ~unjudged_b),
                (found.unjudged, unjudged_a, unjudged_b),
            )
            for counts, a, b in kinds:
                if (a | b).any():
                    both = int((a & b).sum())
                    gaps = MissingScores(in_a=int(a.sum()) - both, in_b=int(b.sum()) - both, in_both=both)
                    counts.setdefault(criterion.name, gaps)
            if not len(pairs := rows[~(in_a | in_b)]):
                continue
            if criterion is WEIGHTED:
                found.weighted = self._change(pairs, column, items)
            else:
                found.criteria[criterion.name] = self._change(pairs, column, items)
        return found

    def _change(self, rows: Ints, column: int, items: int) -> Change:
        difference, interval = mean(self._steps[rows, column], self._groups[rows])
        # With few groups the interval is wider than any difference can be. A fit may have a wider scale.
        scale = self._criteria[column].scale
        most = max(scale.high - scale.low, float(np.abs(self._steps[rows, column]).max()))
        return Change(
            a=self._before[rows, column].mean(),
            b=self._after[rows, column].mean(),
            difference=difference,
            interval=interval and (max(interval[0], -most), min(interval[1], most)),
            better=int((self._gains[rows, column] > 0).sum()),
            worse=int((self._gains[rows, column] < 0).sum()),
            compared=len(rows),
            direction=self._criteria[column].better,
            left_out=(items - len(rows)) / items,
        )

    def changed(self, names: Collection[str], direction: Direction | None = None) -> list[tuple[int, int]]:
        """Finds the items whose scores on these criteria changed, in either `direction` or in one.

        Each comes once, as its row and the column of its largest change, and the largest come first.
        Changes are measured as shares of their scales, so that a wide scale does not lead the list.
        """
        per_point = [(c.name in names) / (c.scale.high - c.scale.low) for c in self._criteria]
        gains = np.nan_to_num(self._gains) * per_point
        shares = np.abs(gains) if direction is None else gains if direction == "better" else -gains
        largest = shares.max(axis=1)
        rows = np.argsort(-largest, kind="stable")[: np.count_nonzero(largest > 0)]
        return list(zip(rows.tolist(), shares[rows].argmax(axis=1).tolist(), strict=True))

    def item_change(self, row: int, column: int) -> ItemChange:
        """Describes one of the changes that `changed` found."""
        (x, y), name = self._matches[row], self._criteria[column].name
        worse = bool(self._gains[row, column] < 0)
        return ItemChange(
            id_a=x.id, id_b=y.id, criterion=name, a=x.scores[column], b=y.scores[column], worse=worse
        )
