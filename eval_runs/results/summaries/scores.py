"""The summary of a run of scores. Unscored and not applicable items are counted, and never averaged."""

from collections.abc import Iterable

import numpy as np

from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slices.fields import ItemField, find_fields
from amicus.eval_runs.results.slices.values import MOST_SHOWN, SliceIndex, largest, named, values_in
from amicus.eval_runs.results.summaries.means import Mean, percent
from amicus.eval_runs.results.summaries.score_table import Figures, ScoreTable
from amicus.eval_runs.results.summaries.totals import Totals
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.suite_attempt import attempt_notes
from amicus.notebook_html import element, table
from amicus.verdict import optional_field

_MOST_CAUSES = 5


class Slice(Figures):
    """The figures of the items that have `value` in a field. None means that it is missing."""

    value: str | None


class Summary(Figures, Totals):
    """The totals and mean scores of a run: overall, by system and by slice.

    `slices` is keyed by field. `required_failures` lists the required criteria that the first few failing
    items failed. `tool_errors` counts the items on which each tool failed, and `steps_judged` those for which
    the judge said whether a step went wrong. `notes` has warnings, such as why a criterion has no score.

    `first_failing` has the first few items that fail any criterion, with those criteria, and `first_unscored`
    the first few that lack a score.
    """

    systems: dict[str, dict[str, Mean]]
    weighted_by_system: dict[str, Mean]
    slices: dict[str, list[Slice]]
    required_failures: dict[str, list[str]]
    first_failing: dict[str, list[str]] = optional_field({})
    first_unscored: list[str] = optional_field([])
    methods: dict[str, int]
    tool_calls: dict[str, int]
    tool_errors: dict[str, int] = optional_field({})
    steps_judged: int = optional_field(0)
    notes: list[str]

    def _repr_html_(self) -> str:
        parts = [("all", self.criteria, self.weighted)]
        parts += [(name, means, self.weighted_by_system[name]) for name, means in self.systems.items()]
        notes = list(self.notes)
        for field, slices in self.slices.items():
            parts += [(named(field, s.value), s.criteria, s.weighted) for s in largest(slices)]
            if len(slices) > MOST_SHOWN:
                notes.append(f"The {MOST_SHOWN} largest of {len(slices):,} slices by {field}.")
        if self.failed_required:
            notes.append(f"{self.failed_required:,} failed a required criterion.")
        rows = (
            [
                part,
                name,
                m.mean,
                *(m.interval or (None, None)),
                m.scored,
                m.not_applicable,
                m.unscored,
                percent(m.left_out),
            ]
            for part, means, weighted in parts
            for name, m in [*means.items(), (WEIGHTED.name, weighted)]
        )
        headings = ["items", "criterion", "mean", "95% from", "to", "scored", "N/A", "unscored", "left out"]
        return super()._repr_html_() + table(headings, rows) + "".join(element("p", note) for note in notes)


def summarise(run: StoredRun, by: Iterable[str] = (), system: str | None = None) -> Summary:
    """Summarises the run's latest input, or one `system`, with a slice for each value of the fields `by`.

    Raises `InputError` for a field that no item of the run has.
    """
    return summarise_table(ScoreTable(run, system), by)


def summarise_table(score_table: ScoreTable, by: Iterable[str] = ()) -> Summary:
    """Summarises a run that is already read into a `ScoreTable`. See `summarise`."""
    fields = find_fields(by, score_table.run)
    whole = score_table.figures(np.arange(len(score_table.ids)))
    by_system = {
        system: score_table.figures(np.asarray(rows)) for system, rows in score_table.systems.items()
    }
    return Summary(
        **dict(score_table.totals_builder.totals()) | dict(whole),
        systems={system: figures.criteria for system, figures in by_system.items()},
        weighted_by_system={system: figures.weighted for system, figures in by_system.items()},
        slices=slices_of(score_table, fields) if fields else {},
        required_failures=score_table.required_failures,
        first_failing=score_table.first_failing(),
        first_unscored=score_table.first_unscored,
        methods=score_table.methods,
        tool_calls=score_table.tools,
        tool_errors=score_table.tool_errors,
        steps_judged=score_table.steps_judged,
        notes=[
            *attempt_notes(score_table.run.folder),
            *_notes(score_table, whole.criteria),
            *(note for field in fields for note in field.notes),
        ],
    )


def slices_of(score_table: ScoreTable, fields: list[ItemField]) -> dict[str, list[Slice]]:
    """Computes the slices of each field. It reads the full items, since a field may be anywhere in one."""
    indexes = {field: SliceIndex() for field in fields}
    readers = {field: field.reader(score_table.run) for field in fields}
    rows = {id_: at for at, id_ in enumerate(score_table.ids)}
    for item, _ in score_table.run:
        if item.id in rows:
            for field, index in indexes.items():
                index.add(rows[item.id], values_in(readers[field](item)))
    return {
        field.name: [Slice(value=value, **dict(score_table.figures(rows))) for value, rows in index]
        for field, index in indexes.items()
    }


def _notes(score_table: ScoreTable, criteria: dict[str, Mean]) -> list[str]:
    columns, items = score_table.columns, len(score_table.ids)
    notes = [
        f"On {n:,} of {items:,}, {cause}." for cause, n in score_table.unjudged.most_common(_MOST_CAUSES)
    ]
    notes += [f"The tool {name} failed on {n:,} of {items:,}." for name, n in score_table.tool_errors.items()]
    notes += [
        f"No prediction-powered estimate for {column.criterion.name}: {column.off_scale:,} of its labels in "
        f"'human' are off the scale ({column.scale})."
        for column in columns
        if column.off_scale
    ]
    checks = {c.criterion.name: criteria[c.criterion.name] for c in columns if c.criterion.check}
    if unused := [name for name, mean in checks.items() if mean.not_applicable and not mean.scored]:
        notes.append(f"No item has what these checks read, so they tested nothing: {', '.join(unused)}.")
    if any(mean.prediction_powered for mean in criteria.values()):
        notes.append(
            "Prediction-powered estimates assume that the labelled items are a random sample. "
            "With few labels, or nearly all alike, their intervals are too narrow."
        )
    return notes
