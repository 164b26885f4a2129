"""`amicus audit`: tests a judge for biases."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import (
    AsJson,
    Columns,
    DryRun,
    File,
    JudgeOptions,
    Limit,
    Out,
    mapped,
    with_judge_options,
)
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.run_folder import new_run_folder, resumable
from amicus.app.cli.run_totals import show_estimate, show_totals
from amicus.app.cli.terminal import interval, say, show_json, show_table, with_interval
from amicus.eval_runs.datasets.loader import draw_sample

if TYPE_CHECKING:
    from amicus.eval_runs.studies.audit.report import Audit


Sample = Annotated[
    int, typer.Option(min=1, metavar="N", help="Items to alter. Each is graded up to 9 times.")
]
Own = Annotated[
    list[str] | None,
    typer.Option(metavar="SYSTEM", help="A system that is the judge's own model. Repeatable."),
]

_CHECK_TITLES = {"length": "length (doubled)"}


@with_judge_options()
def audit(
    file: File,
    options: JudgeOptions,
    sample: Sample = 50,
    own: Own = None,
    out: Out = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Test a judge for biases, by altering a sample of items and seeing how the scores move."""
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.studies.audit.report import audit as run_audit
    from amicus.eval_runs.studies.audit.report import with_alterations
    from amicus.eval_runs.studies.judge_options import for_rubric, rubric_of, without_checks

    source = for_rubric(mapped(file, columns, options.get("tools")), rubric_of(options))
    options, items = without_checks(options, "audit"), draw_sample(source, sample, limit)
    if dry_run:
        estimate = Judge(**options).estimate(with_alterations(items), out=out)
        return show_json(estimate) if as_json else show_estimate(estimate)
    folder = out or new_run_folder(file)
    with resumable(folder), ProgressBar() as progress:
        report = run_audit(items, out=folder, own=own or (), on_event=progress, **options)
    show_json(report) if as_json else show_audit(report)
    if report.totals.unscored:
        raise typer.Exit(ExitStatus.INCOMPLETE)


def show_audit(audit: Audit) -> None:
    """Prints how far each alteration moved the scores, and the problems found."""
    show_table(
        ["check", "criterion", "moved", "shift", "95% interval"],
        (
            [
                _CHECK_TITLES.get(check.name, check.name),
                name + " (lower is better)" * (shift.better == "lower"),
                shift.moved or "",
                f"{shift.value:+z.2f}",
                interval(shift.interval),
            ]
            for check in audit.checks
            for name, shift in check.criteria.items()
        ),
        text_columns=3,
    )
    show_table(
        ["check", "finding", "items", "skipped", "unscored"],
        ([check.name, check.finding, check.items, check.skipped, check.unscored] for check in audit.checks),
        text_columns=2,
    )
    for name, noise in audit.noise.items():
        say(f"Asked again, {name} differs by {with_interval(noise.value, noise.interval)} on average.")
    for note in dict.fromkeys(check.note for check in audit.checks if check.note):
        names = ", ".join(check.name for check in audit.checks if check.note == note)
        say(f"Not tested ({names}): {note}.")
    if audit.problems:
        say(f"Problems found: {', '.join(audit.problems)}.", "bold red")
    elif any(check.finding != "not tested" for check in audit.checks):
        say("No problem found. The intervals show how large a bias this sample could hide.")
    say("An altered copy has the id CHECK:ID.", "dim")
    show_totals(audit.totals)
