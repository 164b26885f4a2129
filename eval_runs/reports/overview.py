"""The figures behind a run's charts. These read every item, unlike the queries in `browsing`."""

from contextlib import closing

import numpy as np
from pydantic import BaseModel

from amicus.errors import InputError
from amicus.eval_runs.agreement.report import Agreement, agree_run
from amicus.eval_runs.reports.pair_summary import PairSummary, summarise_pairs
from amicus.eval_runs.reports.summary import Summary, summarise
from amicus.eval_runs.review.reviews import reviews_of
from amicus.eval_runs.store.database import Store
from amicus.eval_runs.store.run import Run
from amicus.scale import Scale

_MOST_BARS = 11
_PLOT_CELLS = 40


class Bar(BaseModel):
    """The scores from `low` to `high`, both included."""

    label: str
    low: float
    high: float
    count: int


class Overview(BaseModel):
    """A run of pairs has one distribution, of `p_a`, under the empty name."""

    summary: Summary | PairSummary
    distributions: dict[str, list[Bar]]


class Plotted(BaseModel):
    """Each of the `dots` is a label, a score, and how many items lie about there."""

    figures: Agreement
    dots: list[tuple[float, float, int]]


class Agreements(BaseModel):
    criteria: dict[str, Plotted] = {}
    note: str = ""


def overview(run: Run) -> Overview:
    kind = run.manifest.kind
    summary = summarise(run) if kind == "score" else summarise_pairs(run)
    distributions = {}
    with closing(Store.for_reading(run.folder)) as store:
        if kind == "compare":
            found = store.db.execute("SELECT json_extract(body, '$.p_a') AS p FROM verdicts WHERE p NOTNULL")
            distributions[""] = _bars([p for (p,) in found], _evenly(0, 1))
        for criterion in run.manifest.rubric.criteria if kind == "score" else ():
            found = store.db.execute(
                "SELECT json_extract(value, '$.value') FROM verdicts, json_each(body, '$.scores') "
                "WHERE key = ?",
                [criterion.name],
            )
            distributions[criterion.name] = _bars([score for (score,) in found], _centres(criterion.scale))
    return Overview(summary=summary, distributions=distributions)


def agreement(run: Run) -> Agreements:
    """Empty for a run without labels."""
    with closing(Store.for_reading(run.folder)) as store:
        labels = "json_extract(body, '$.human') <> '{}' OR json_extract(body, '$.ratings') <> '{}'"
        labelled = store.db.execute(f"SELECT 1 FROM rows WHERE {labels} LIMIT 1").fetchone()
    if run.manifest.kind != "score" or not (labelled or reviews_of(run)):
        return Agreements()
    try:
        report = agree_run(run)
    except InputError as error:
        return Agreements(note=str(error))
    return Agreements(
        criteria={
            name: Plotted(figures=found, dots=_dots(found))
            for name, found in report.criteria.items()
            if found.items
        }
    )


def _evenly(low: float, high: float) -> dict[str, float]:
    return {f"{value:.3g}": float(value) for value in np.linspace(low, high, _MOST_BARS)}


def _centres(scale: Scale) -> dict[str, float]:
    if len(scale.points) > _MOST_BARS:
        return _evenly(scale.low, scale.high)
    return dict(sorted(scale.points.items(), key=lambda point: point[1]))


def _bars(scores: list[float], centres: dict[str, float]) -> list[Bar]:
    """Each score counts for the nearest centre."""
    values = np.array(list(centres.values()))
    edges = (values[1:] + values[:-1]) / 2
    counts = np.bincount(np.searchsorted(edges, scores, side="right"), minlength=len(values))
    lows = [min(values[0], min(scores, default=np.inf)), *edges]
    highs = [*np.nextafter(edges, -np.inf), max(values[-1], max(scores, default=-np.inf))]
    return [
        Bar(label=label, low=low, high=high, count=count)
        for label, low, high, count in zip(centres, lows, highs, counts.tolist(), strict=True)
    ]


def _dots(found: Agreement) -> list[tuple[float, float, int]]:
    """Near items are merged, which bounds the size of the plot."""
    points = np.column_stack([found.sample.human, found.sample.scores])
    cell = np.maximum(np.ptp(points, axis=0), 1e-9) / _PLOT_CELLS
    _, first, counts = np.unique(np.round(points / cell), axis=0, return_index=True, return_counts=True)
    return [(x, y, count) for (x, y), count in zip(points[first].tolist(), counts.tolist(), strict=True)]
