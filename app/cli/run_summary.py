"""Prints the summary of a run of items, for `amicus score`, `summary`, `run` and `apply`."""

from collections.abc import Iterator, Sequence, Sized

from amicus.app.cli.run_totals import show_totals
from amicus.app.cli.terminal import interval, number, say, show_table, with_interval
from amicus.criterion import Criterion
from amicus.eval_runs.results.gates.evaluation import describe_required_failures
from amicus.eval_runs.results.score_values import WEIGHTED, is_unjudged, value_of
from amicus.eval_runs.results.slices.values import MOST_SHOWN, largest
from amicus.eval_runs.results.summaries.means import Mean, left_out_note, percent
from amicus.eval_runs.results.summaries.scores import Summary
from amicus.eval_runs.store.run import StoredRun
from amicus.verdict import METHOD_WORDS, Verdict

_MAX_LABEL_LENGTH = 60
_FEW_ITEMS = 10


def show_summary(summary: Summary, run: StoredRun) -> None:
    """Prints the means by criterion, system and slice, and then the run's totals."""
    rubric = run.manifest.rubric
    # With one criterion, `weighted` would only repeat it.
    shows_weighted = rubric.criteria_from or len(rubric.criteria) > 1
    criteria = rubric.criteria + [WEIGHTED] * bool(shows_weighted)
    if summary.items <= _FEW_ITEMS:
        _show_items([verdict for _, verdict in run], criteria, bool(summary.steps_judged))
    means = _means_by_column(criteria, summary.criteria, summary.weighted)
    counts = ["scored", *["N/A"] * any(mean.not_applicable for mean in means), "unscored"]
    counts += ["left out"] * any(mean.scored and mean.left_out for mean in means)
    show_table(
        ["criterion", "scale", "mean", "95% interval", *counts],
        (
            [
                criterion.name,
                _scale(criterion),
                number(m.mean),
                interval(m.interval),
                *map(_count_cells(m).get, counts),
            ]
            for criterion, m in zip(criteria, means, strict=True)
        ),
        text_columns=2,
    )
    if summary.systems and "system" not in summary.slices:
        weighted = summary.weighted_by_system
        _show_groups("system", criteria, [(name, m, weighted[name]) for name, m in summary.systems.items()])
    for field, slices in summary.slices.items():
        shown = largest(slices)
        groups = [(slice_label(part.value), part.criteria, part.weighted) for part in shown]
        _show_groups(field, criteria, groups, [part.failed_required for part in shown])
        show_slices_omitted(field, slices)
    if any(mean.scored and not mean.interval for mean in means):
        say("An interval needs scores that vary, from two or more groups (different inputs).", "dim")
    if summary.items > _FEW_ITEMS:
        _name_items(summary)
    if summary.failed_required:
        say(describe_required_failures(summary), "red")
    if summary.app_failed:
        say(
            f"The app failed on {summary.app_failed:,} of {summary.items:,}. Those have the worst scores.",
            "red",
        )
    if summary.steps_judged:
        say(f"The judge named a wrong step in {summary.went_wrong:,} of {summary.steps_judged:,}.")
    _show_prediction_powered(summary)
    methods = {METHOD_WORDS[method]: count for method, count in summary.methods.items()}
    say(f"Methods: {_counts(methods)}. Evidence: {_counts(summary.tool_calls)}.")
    show_totals(summary)


def _means_by_column(criteria: list[Criterion], means: dict[str, Mean], weighted: Mean) -> list[Mean]:
    return [weighted if criterion is WEIGHTED else means[criterion.name] for criterion in criteria]


def _scale(criterion: Criterion) -> str:
    lower, required = criterion.better == "lower", criterion.required
    return f"{criterion.scale}{', lower is better' * lower}{', required' * required}"


def _count_cells(mean: Mean) -> dict[str, object]:
    return {
        "scored": mean.scored,
        "N/A": mean.not_applicable,
        "unscored": mean.unscored,
        "left out": percent(mean.left_out),
    }


def _show_items(verdicts: list[Verdict], criteria: list[Criterion], with_step: bool) -> None:
    def cells(verdict: Verdict) -> Iterator[object]:
        yield verdict.id
        for criterion in criteria:
            value = value_of(criterion, verdict)
            applies = value is not None or verdict.status == "unscored" or is_unjudged(criterion, verdict)
            yield number(value) if applies else "N/A"
        if with_step:
            yield (verdict.first_wrong_step.step or "none") if verdict.first_wrong_step else number(None)

    headings = ["item", *(c.name for c in criteria), *["first wrong step"] * with_step]
    show_table(headings, (list(cells(verdict)) for verdict in verdicts))


def _name_items(summary: Summary) -> None:
    failing = [f"{id_} ({', '.join(names)})" for id_, names in summary.first_failing.items()]
    for kind, named in ("failing", failing), ("unscored", summary.first_unscored):
        if named:
            say(f"First {kind}: {', '.join(named)}.")


def _show_groups(
    heading: str,
    criteria: list[Criterion],
    groups: list[tuple[str, dict[str, Mean], Mean]],
    failed: Sequence[int] = (),
) -> None:
    """Prints a row of means for each group. `failed` counts each group's failures of a required criterion."""

    def cell(mean: Mean) -> str:
        remarks = [f"{percent(mean.left_out)} left out"] * bool(mean.scored and mean.left_out)
        remarks += [f"{mean.not_applicable:,} N/A"] * bool(mean.not_applicable)
        return with_interval(mean.mean, mean.interval) + f" ({', '.join(remarks)})" * bool(remarks)

    rows: list[list[object]] = [
        [name, *map(cell, _means_by_column(criteria, means, w)), *_item_counts([w, *means.values()])]
        for name, means, w in groups
    ]
    headings = [heading, *(criterion.name for criterion in criteria), "scored", "unscored"]
    if any(failed):
        headings.append("failed required")
        rows = [[*row, count] for row, count in zip(rows, failed, strict=True)]
    show_table(headings, rows)


def _item_counts(means: list[Mean]) -> tuple[int, int]:
    """Returns the numbers of scored and unscored items, for the criterion that was judged most often."""
    mean = min(means, key=lambda mean: mean.unscored)
    return mean.scored + mean.not_applicable, mean.unscored


def _show_prediction_powered(summary: Summary) -> None:
    rows = [
        [
            system,
            name,
            number(mean.mean) + left_out_note(mean.left_out),
            with_interval(corrected.mean, corrected.interval),
            corrected.labelled,
        ]
        for system, means in [("all", summary.criteria), *summary.systems.items()]
        for name, mean in means.items()
        if (corrected := mean.prediction_powered)
    ]
    if rows:
        show_table(["system", "criterion", "judge", "people, prediction-powered", "labels"], rows, 2)
    for note in summary.notes:
        say(note)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"


def slice_label(value: str | None) -> str:
    """Returns a slice's value as one short line."""
    line = "(missing)" if value is None else " ".join(value.split())
    return line if len(line) <= _MAX_LABEL_LENGTH else f"{line[: _MAX_LABEL_LENGTH - 1]}…"


def show_slices_omitted(field: str, slices: Sized) -> None:
    """Prints a note if the table shows only the largest slices."""
    if len(slices) > MOST_SHOWN:
        say(f"These are the {MOST_SHOWN} largest of {len(slices):,} slices by {field}. --json has them all.")
