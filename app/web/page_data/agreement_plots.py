"""The data for the viewer's scatter plots of a run's scores against human labels."""

from contextlib import closing

import numpy as np
from pydantic import BaseModel

from amicus.errors import InputError
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.reviews import has_pairs, reviews_of
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.pairs import PairAgreement, agree_pairs
from amicus.eval_runs.studies.agreement.report import Agreement, agree_run
from amicus.eval_runs.studies.agreement.steps import StepReport

_PLOT_CELLS = 40


class AgreementPlot(BaseModel):
    """One criterion's agreement figures and points. Each of `dots` is a label, a score and a count."""

    figures: Agreement
    dots: list[tuple[float, float, int]]


class AgreementPlots(BaseModel):
    """A plot for each labelled criterion, or the figures of `pairs`. `note` says why there are none."""

    criteria: dict[str, AgreementPlot] = {}
    pairs: PairAgreement | None = None
    steps: StepReport | None = None
    note: str = ""


def agreement(run: StoredRun) -> AgreementPlots:
    """Builds the plots for a run. There are none if it has no labels."""
    with closing(RunDatabase.for_reading(run.folder)) as store:
        labels = "json_extract(body, '$.human') <> '{}' OR json_extract(body, '$.ratings') <> '{}'"
        labelled = store.db.execute(f"SELECT 1 FROM rows WHERE {labels} LIMIT 1").fetchone()
    if not (run.manifest.task.scores_criteria or has_pairs(run)) or not (labelled or reviews_of(run)):
        return AgreementPlots()
    try:
        if has_pairs(run):
            return AgreementPlots(pairs=agree_pairs(run))
        report = agree_run(run)
    except InputError as error:
        return AgreementPlots(note=str(error))
    return AgreementPlots(
        criteria={
            name: AgreementPlot(figures=found, dots=_dots(found))
            for name, found in report.criteria.items()
            if found.items
        },
        steps=report.first_wrong_step,
    )


def _dots(found: Agreement) -> list[tuple[float, float, int]]:
    """Returns the points of a plot. Nearby items are merged, which bounds its size."""
    points = np.column_stack([found.sample.human, found.sample.scores])
    cell = np.maximum(np.ptp(points, axis=0), 1e-9) / _PLOT_CELLS
    _, first, counts = np.unique(np.round(points / cell), axis=0, return_index=True, return_counts=True)
    return [(x, y, count) for (x, y), count in zip(points[first].tolist(), counts.tolist(), strict=True)]
