"""A run in a few numbers. What is unscored or does not apply is counted, and never averaged."""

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
    """The items that have one `value` in a field. None is for those that have none."""

    value: str | None


class Summary(Figures, Totals):
    """`slices` are by field. `required_failures` names, for the first few items, what they failed.

    `tool_errors` counts the items on which a tool failed, and `steps_judged` those of which the judge said
    whether a step went wrong. The `notes` say why criteria are unjudged.
    """

    systems: dict[str, dict[str, Mean]]
    weighted_by_system: dict[str, Mean]
    slices: dict[str, list[Slice]]
    required_failures: dict[str, list[str]]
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
    """Of the latest input or one `system` in it, with a slice for each value of the fields `by`.

    Raises `InputError` for a field that no item of the run has.
    """
    return summarise_table(ScoreTable(run, system), by)


def summarise_table(tally: ScoreTable, by: Iterable[str] = ()) -> Summary:
    """As `summarise`, for a run that has been read."""
    fields = find_fields(by, tally.run)
    whole = tally.figures(np.arange(len(tally.ids)))
    by_system = {system: tally.figures(np.asarray(rows)) for system, rows in tally.systems.items()}
    return Summary(
        **dict(tally.totalling.totals()) | dict(whole),
        systems={system: figures.criteria for system, figures in by_system.items()},
        weighted_by_system={system: figures.weighted for system, figures in by_system.items()},
        slices=slices_of(tally, fields) if fields else {},
        required_failures=tally.required_failures,
        methods=tally.methods,
        tool_calls=tally.tools,
        tool_errors=tally.tool_errors,
        steps_judged=tally.steps_judged,
        notes=[
            *attempt_notes(tally.run.folder),
            *_notes(tally, whole.criteria),
            *(note for field in fields for note in field.notes),
        ],
    )


def slices_of(tally: ScoreTable, fields: list[ItemField]) -> dict[str, list[Slice]]:
    """A field may lie anywhere in an item, so this reads the items whole."""
    slicings, rows = {field: SliceIndex() for field in fields}, {id_: at for at, id_ in enumerate(tally.ids)}
    for item, _ in tally.run:
        if item.id in rows:
            for field, slicing in slicings.items():
                slicing.add(rows[item.id], values_in(field.of(item)))
    return {
        field.name: [Slice(value=value, **dict(tally.figures(rows))) for value, rows in slicing]
        for field, slicing in slicings.items()
    }


def _notes(tally: ScoreTable, criteria: dict[str, Mean]) -> list[str]:
    columns, items = tally.columns, len(tally.ids)
    notes = [f"On {n:,} of {items:,}, {cause}." for cause, n in tally.unjudged.most_common(_MOST_CAUSES)]
    notes += [f"The tool {name} failed on {n:,} of {items:,}." for name, n in tally.tool_errors.items()]
    notes += [
        f"No prediction-powered estimate for {column.criterion.name}: {column.off_scale:,} of its labels in "
        f"'human' are off the scale ({column.scale})."
        for column in columns
        if column.off_scale
    ]
    checks = {c.criterion.name: criteria[c.criterion.name] for c in columns if c.criterion.check}
    if idle := [name for name, mean in checks.items() if mean.not_applicable and not mean.scored]:
        notes.append(f"No item has what these checks read, so they tested nothing: {', '.join(idle)}.")
    if any(mean.prediction_powered for mean in criteria.values()):
        notes.append(
            "Prediction-powered estimates assume that the labelled items are a random sample. "
            "With few labels, or nearly all alike, their intervals are too narrow."
        )
    return notes
