"""Compares two rubrics by how close their verdicts are to the human labels of the same cases."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from amicus.analysis.agreement import spearman
from amicus.analysis.means import mean
from amicus.analysis.resamples import Floats, Interval, Ints, bootstrap, codes
from amicus.criterion import Criterion
from amicus.eval_runs.studies.rubrics.tune.cases import LabelledCase
from amicus.rubric import Rubric
from amicus.verdict import Verdict

Verdicts = Mapping[str, Verdict]


class BeforeAfter(BaseModel):
    """A figure under the old rubric and the new, with the paired 95% interval of the difference."""

    before: float | None
    after: float | None
    interval: Interval | None


class RubricComparison(BaseModel):
    """The agreement of an old and a new rubric with human labels.

    `closeness` is 1 minus the mean distance from the labels, as a share of the scale. `constant` is the
    closeness of giving all items the best single score. `unscored` counts items, before and after. `spearman`
    is the mean over criteria, on the labels that both rubrics scored.
    """

    closeness: BeforeAfter
    spearman: BeforeAfter
    criteria: dict[str, BeforeAfter]
    constant: float
    unscored: tuple[int, int]

    @property
    def gain(self) -> float:
        """The increase in closeness."""
        return (self.closeness.after or 0) - (self.closeness.before or 0)

    @property
    def is_closer(self) -> bool:
        """Whether the whole interval of the gain is above 0."""
        return bool(self.closeness.interval and self.closeness.interval[0] > 0)

    @property
    def orders_worse(self) -> bool:
        """Whether the new rubric ranks the items worse.

        Closeness alone can mislead: if most labels are equal, giving every item that score comes close.
        """
        ranks = self.spearman
        is_flat = ranks.after is None and ranks.before is not None
        return is_flat or bool(ranks.interval and ranks.interval[1] < 0)


def share_of(verdict: Verdict, criterion: Criterion) -> float:
    """Returns the judge's unfitted score as a share of the scale, or NaN if it gave none."""
    score = verdict.scores.get(criterion.name)
    return criterion.scale.share(score.own) if score else np.nan


def compare(
    rubric: Rubric, cases: Sequence[LabelledCase], before: Verdicts, after: Verdicts
) -> RubricComparison:
    """Compares the verdicts under two rubrics.

    A missing score counts as the largest possible error. An item that the old rubric left unscored counts as
    unchanged.
    """
    cells = [(case, name) for case in cases for name in case.labels]
    names, groups = np.array([name for _, name in cells]), codes([case.item.group_key for case, _ in cells])
    people, criteria = np.array([case.labels[name] for case, name in cells]), rubric.by_name
    old, new = (
        np.array([share_of(side[case.stored.id], criteria[name]) for case, name in cells])
        for side in (before, after)
    )
    was, now = (np.nan_to_num(1 - np.abs(scores - people)) for scores in (old, new))
    was = np.where([before[case.stored.id].status == "unscored" for case, _ in cells], now, was)
    columns = {name: names == name for name in criteria if name in names}
    both = ~np.isnan(old + new)

    def closeness(rows: Ints) -> BeforeAfter:
        interval = mean((now - was)[rows], groups[rows]).interval
        return BeforeAfter(before=was[rows].mean(), after=now[rows].mean(), interval=interval)

    def ranks(scores: Floats, rows: Ints) -> float:
        each = (rows[(column & both)[rows]] for column in columns.values())
        found = [spearman(scores[kept], people[kept]) for kept in each if len(kept)]
        return fmean([value for value in found if value is not None] or [np.nan])

    def unscored(side: Verdicts) -> int:
        return sum(side[case.stored.id].status == "unscored" for case in cases)

    every = np.arange(len(cells))
    first, second = (None if np.isnan(value := ranks(scores, every)) else value for scores in (old, new))
    interval = bootstrap(lambda rows: ranks(new, rows) - ranks(old, rows), groups, 300)
    off = sum(np.abs(people[column] - np.median(people[column])).sum() for column in columns.values())
    return RubricComparison(
        closeness=closeness(every),
        spearman=BeforeAfter(before=first, after=second, interval=interval),
        criteria={name: closeness(np.flatnonzero(column)) for name, column in columns.items()},
        constant=1 - off / len(cells),
        unscored=(unscored(before), unscored(after)),
    )
