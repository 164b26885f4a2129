"""The data for a run's overview: its summary, score histograms and slices. It reads every item."""

from collections import defaultdict
from itertools import islice

import numpy as np
from pydantic import BaseModel

from amicus.app.web.page_data.criteria import has_overall
from amicus.app.web.page_data.histograms import Bar, criterion_bars, share_bars
from amicus.app.web.page_data.item_list import ItemQuery, matching
from amicus.eval_runs.results import failures
from amicus.eval_runs.results.slices.fields import find_fields, leaf_fields
from amicus.eval_runs.results.slices.values import SliceValue, largest, values_in
from amicus.eval_runs.results.summaries.pairs import PairSummary, summarise_pairs
from amicus.eval_runs.results.summaries.score_table import ScoreTable
from amicus.eval_runs.results.summaries.scores import Slice, Summary, slices_of, summarise_table
from amicus.eval_runs.store.run import LatestInput, StoredRun

_SAMPLE = 200
_LONGEST_VALUE = 60
_SUITE_FIELDS = ("row_id", "target_error")


class Overview(BaseModel):
    """A run's summary and a histogram for each criterion.

    The histogram under "" is of the overall score: `weighted`, or `p_a` for pairs. `fields` suggests fields
    to slice by. `with_faults` counts the items in which a tool found a fault.
    """

    summary: Summary | PairSummary
    distributions: dict[str, list[Bar]]
    with_faults: int
    fields: list[str] = []


class Sliced(BaseModel):
    """The largest slices of a field. `total` counts all of its slices."""

    field: str
    slices: list[Slice]
    total: int
    notes: list[str]


def overview(run: StoredRun) -> Overview:
    """Builds the overview of a run's latest input."""
    run = LatestInput.of(run)
    with_faults = len(matching(run, ItemQuery(status="faults")))
    if not run.manifest.task.scores_criteria:
        distributions = {}
        if run.manifest.task.overall == "p_a":
            distributions[""] = share_bars(np.array([verdict.p_a for _, verdict in run], float))
        return Overview(summary=summarise_pairs(run), distributions=distributions, with_faults=with_faults)
    score_table = ScoreTable(run)
    distributions = {"": share_bars(score_table.weighted.scores)} if has_overall(run) else {}
    for column in score_table.columns:
        distributions[column.criterion.name] = criterion_bars(column)
    return Overview(
        summary=summarise_table(score_table),
        distributions=distributions,
        with_faults=with_faults,
        fields=_slicing_fields(run),
    )


def sliced(run: StoredRun, name: str) -> Sliced:
    """Slices a run by the field `name`. Raises `InputError` if no item has it."""
    score_table = ScoreTable(run.of_items())
    [field] = find_fields([name], score_table.run)
    slices = slices_of(score_table, [field])[name]
    kinds = failures.require_kinds(run).kinds if field.is_kind else []
    notes = field.notes + [f"{kind.name}: {kind.definition}" for kind in kinds]
    return Sliced(field=name, slices=largest(slices), total=len(slices), notes=notes)


def _slicing_fields(run: StoredRun) -> list[str]:
    """Returns the kind of failure, and the extra fields whose values in a sample are short and repeated."""
    seen: dict[str, list[SliceValue]] = defaultdict(list)
    for item, _ in islice(run, _SAMPLE):
        for name, value in leaf_fields(item.model_extra or {}):
            seen[name] += values_in(value)
    stored = [failures.FIELD] if failures.current_kinds(run) else []
    return stored + [
        name
        for name, values in seen.items()
        if name not in (*stored, *_SUITE_FIELDS, run.manifest.rubric.criteria_from)
        and 1 < len(set(values)) < len(values)
        and all(len(value or "") <= _LONGEST_VALUE for value in values)
    ]
