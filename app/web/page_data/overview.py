"""The figures behind a run's charts. These read every item, unlike the queries in `listing`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
from pydantic import BaseModel

from amicus.analysis.resamples import Floats
from amicus.app.web.page_data.criteria import has_overall
from amicus.criterion import Criterion
from amicus.eval_runs.results.slices.fields import find_fields
from amicus.eval_runs.results.slices.values import SliceValue, largest, values_in
from amicus.eval_runs.results.summaries.pairs import PairSummary, summarise_pairs
from amicus.eval_runs.results.summaries.score_table import ScoreTable
from amicus.eval_runs.results.summaries.scores import Slice, Summary, slices_of, summarise_table
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.scale import Scale

_MOST_BARS = 11
_SAMPLE = 200
_LONGEST_VALUE = 60
_OF_A_SUITE = ("row_id", "target_error")


class Bar(BaseModel):
    """The scores from `low` to `high`, both included. It `fails` on the worse half of a criterion's scale."""

    label: str
    low: float
    high: float
    count: int
    fails: bool


class Overview(BaseModel):
    """The empty name has the distribution of the overall score: `weighted`, or `p_a` for pairs.

    `fields` are some that the items could be sliced by.
    """

    summary: Summary | PairSummary
    distributions: dict[str, list[Bar]]
    fields: list[str] = []


class Sliced(BaseModel):
    """The largest of the `total` slices of a field."""

    field: str
    slices: list[Slice]
    total: int
    notes: list[str]


def overview(run: StoredRun) -> Overview:
    run = LatestInput.of(run)
    if not run.manifest.task.scores_criteria:
        distributions = {}
        if run.manifest.task.overall == "p_a":
            distributions[""] = _bars(np.array([verdict.p_a for _, verdict in run], float), _evenly(0, 1))
        return Overview(summary=summarise_pairs(run), distributions=distributions)
    tally = ScoreTable(run)
    distributions = {"": _bars(tally.weighted.scores, _evenly(0, 1))} if has_overall(run) else {}
    for column in tally.columns:
        distributions[column.criterion.name] = _bars(column.scores, _centres(column.scale), column.criterion)
    return Overview(summary=summarise_table(tally), distributions=distributions, fields=_slicing_fields(run))


def sliced(run: StoredRun, name: str) -> Sliced:
    """Raises `InputError` for a field that no item has."""
    tally = ScoreTable(run.of_items())
    [field] = find_fields([name], tally.run)
    slices = slices_of(tally, [field])[name]
    return Sliced(field=name, slices=largest(slices), total=len(slices), notes=field.notes)


def _slicing_fields(run: StoredRun) -> list[str]:
    """The items' own fields whose values, in the first few items, are short and come again."""
    seen: dict[str, list[SliceValue]] = defaultdict(list)
    for item, _ in islice(run, _SAMPLE):
        for name, value in _leaves(item.model_extra):
            seen[name] += values_in(value)
    return [
        name
        for name, values in seen.items()
        if name not in (*_OF_A_SUITE, run.manifest.rubric.criteria_from)
        and 1 < len(set(values)) < len(values)
        and all(len(value or "") <= _LONGEST_VALUE for value in values)
    ]


def _leaves(fields: dict[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in _leaves(value))
        else:
            yield name, value


def _evenly(low: float, high: float) -> dict[str, float]:
    return {f"{value:.3g}": float(value) for value in np.linspace(low, high, _MOST_BARS)}


def _centres(scale: Scale) -> dict[str, float]:
    if len(scale.points) > _MOST_BARS:
        return _evenly(scale.low, scale.high)
    return dict(sorted(scale.points.items(), key=lambda point: point[1]))


def _bars(scores: Floats, centres: dict[str, float], criterion: Criterion | None = None) -> list[Bar]:
    """Each score counts for the nearest centre, and NaN for none."""
    scores, values = scores[~np.isnan(scores)], np.array(list(centres.values()))
    edges = (values[1:] + values[:-1]) / 2
    counts = np.bincount(np.searchsorted(edges, scores, side="right"), minlength=len(values))
    lows = [scores.min(initial=values[0]), *edges]
    highs = [*np.nextafter(edges, -np.inf), scores.max(initial=values[-1])]
    return [
        Bar(
            label=label,
            low=low,
            high=high,
            count=count,
            fails=bool(criterion and not criterion.passes(value)),
        )
        for (label, value), low, high, count in zip(
            centres.items(), lows, highs, counts.tolist(), strict=True
        )
    ]
