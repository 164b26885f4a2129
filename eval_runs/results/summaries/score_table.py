"""A run's scores as columns of numbers, from which any subset of its rows can be summarised."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from amicus.analysis.resamples import Ints
from amicus.eval_runs.results.score_values import WEIGHTED, AnyVerdict
from amicus.eval_runs.results.slim_records import SlimItem, slim_pages
from amicus.eval_runs.results.summaries.cascade import settled_verdicts
from amicus.eval_runs.results.summaries.means import Mean, ScoreColumn
from amicus.eval_runs.results.summaries.totals import TotalsBuilder
from amicus.eval_runs.store.reviews import by_item, mean_scores, reviews_of
from amicus.eval_runs.store.run import PENDING, LatestInput, StoredRun
from amicus.verdict import describe_unjudged, optional_field

_MOST_EXAMPLES = 5


class Figures(BaseModel):
    """The counts and mean scores of a set of items.

    Items' own criteria differ, so they count only in `weighted`. `failed_required` counts the items that
    failed a required criterion, and `went_wrong` those in which the judge named a wrong step. `app_failed`
    counts those for which the app gave no output, which get the worst score. `for_review` counts those that
    a cascade left to people, and that still await their review.
    """

    items: int
    unscored: int
    criteria: dict[str, Mean]
    weighted: Mean
    failed_required: int
    went_wrong: int
    app_failed: int = optional_field(0)
    for_review: int = optional_field(0)


class ScoreTable:
    """The scores of a run's latest input, read once into columns.

    With `system`, it holds only that system's items. The empty string selects the items without a system.
    With `as_reviewed`, the items that were left to people have their reviewers' scores.
    """

    def __init__(self, run: StoredRun, system: str | None = None, as_reviewed: bool = False) -> None:
        self.run, self.totals_builder = LatestInput.of(run), TotalsBuilder(run)
        self.weighted = ScoreColumn(WEIGHTED)
        self.columns = list(map(ScoreColumn, run.manifest.rubric.criteria))
        self.systems: dict[str, list[int]] = defaultdict(list)
        self.required_failures: dict[str, list[str]] = {}
        self.first_unscored: list[str] = []
        self.methods: Counter[str] = Counter()
        self.tools: Counter[str] = Counter()
        self.tool_errors: Counter[str] = Counter()
        self.unjudged: Counter[str] = Counter()
        self.steps_judged = 0
        self._hashes = array("q")
        # The indices of the rows in each of these states.
        self._unscored, self._failed, self._wrong, self._app_failed, self._for_review = (
            array("q") for _ in range(5)
        )
        self._settled = settled_verdicts(self.run)
        # Only the reviews of randomly drawn items are an unbiased sample.
        self._reviews = by_item([review for review in reviews_of(run) if review.random])
        for items, verdicts in slim_pages(run):
            if system is not None:
                kept = [(item.system or "") == system for item in items]
                items, verdicts = list(compress(items, kept)), list(compress(verdicts, kept))
            self._extend(items, [self._settled.get(v.id, v) for v in verdicts] if as_reviewed else verdicts)

    @property
    def ids(self) -> list[str]:
        """The item id of each row."""
        return self.totals_builder.ids

    def figures(self, rows: Ints) -> Figures:
        """Computes the counts and means over `rows`."""
        unscored, failed, wrong, app_failed, for_review = (int(mask[rows].sum()) for mask in self._masks)

        def mean(column: ScoreColumn) -> Mean:
            return column.mean(rows, unscored, self._groups, self.ids)

        return Figures(
            items=len(rows),
            unscored=unscored,
            criteria={column.criterion.name: mean(column) for column in self.columns},
            weighted=mean(self.weighted),
            failed_required=failed,
            went_wrong=wrong,
            app_failed=app_failed,
            for_review=for_review,
        )

    def first_failing(self) -> dict[str, list[str]]:
        """Returns the first few items that fail, with the criteria. Own criteria count in `weighted`."""
        columns = self.columns + [self.weighted] * bool(self.run.manifest.rubric.criteria_from)
        failed = {c.criterion.name: ~(c.passed | np.isnan(c.scores)) for c in columns}
        rows = np.flatnonzero(np.any([*failed.values()], axis=0))[:_MOST_EXAMPLES]
        return {self.ids[row]: [name for name, mask in failed.items() if mask[row]] for row in rows}

    @cached_property
    def _masks(self) -> list[NDArray[np.bool_]]:
        """A Boolean mask for each list of flagged rows, built once so that each slice is cheap."""
        flags = self._unscored, self._failed, self._wrong, self._app_failed, self._for_review
        return [np.isin(np.arange(len(self.ids)), marked) for marked in flags]

    @cached_property
    def _groups(self) -> Ints:
        """Each row's group, numbered by its first row, since hashes differ from process to process."""
        _, first, inverse = np.unique(self._hashes, return_index=True, return_inverse=True)
        return first[inverse]

    def _extend(self, items: list[SlimItem], verdicts: Sequence[AnyVerdict]) -> None:
        labels = {}
        for row, (item, verdict) in enumerate(zip(items, verdicts, strict=True), len(self.ids)):
            if item.system:
                self.systems[item.system].append(row)
            if reviews := self._reviews.get(item.id):
                labels[row] = item.human | mean_scores(reviews)
            elif item.human:
                labels[row] = item.human
            if item.target_error and item.has_failed:
                self._app_failed.append(row)
            if verdict.status == "unscored":
                self._unscored.append(row)
            lacks_a_score = verdict.unjudged or verdict.error not in (None, PENDING)
            if lacks_a_score and len(self.first_unscored) < _MOST_EXAMPLES:
                self.first_unscored.append(verdict.id)
            if verdict.for_review and verdict.id not in self._settled:
                self._for_review.append(row)
            if verdict.first_wrong_step:
                self.steps_judged += 1
                if verdict.first_wrong_step.step:
                    self._wrong.append(row)
            if verdict.unjudged:
                self.unjudged[describe_unjudged(verdict.unjudged)] += 1
            if verdict.tool_errors:
                self.tool_errors.update(verdict.tool_errors.keys())
            if verdict.failed_required:
                self._failed.append(row)
                if len(self.required_failures) < _MOST_EXAMPLES:
                    self.required_failures[verdict.id] = verdict.failed_required
            if verdict.parts:
                self.tools.update(found.tool for part in verdict.parts.values() for found in part.evidence)
        self.weighted.extend(verdicts, {})
        for column in self.columns:
            column.extend(verdicts, labels)
        self.totals_builder.extend(verdicts)
        self._hashes.extend([hash(item.group or item.source) for item in items])
        self.methods.update([score.method for v in verdicts for score in v.scores.values()])
        self.tools.update([found.tool for v in verdicts for found in v.evidence])
