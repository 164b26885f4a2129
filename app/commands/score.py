"""`amicus score`."""

from typing import Annotated

import typer

from amicus.app.gate import Junit, Markdown, enforce
from amicus.app.options import (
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
from amicus.app.status import Status
from amicus.errors import RunStopped


@with_judge_options()
def score(
    file: File,
    options: JudgeOptions,
    out: Out = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    columns: Columns = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CRITERION=SCORE",
            help="Exit with 1 if the mean is lower, or an item is unscored. Repeatable.",
        ),
    ] = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Grade every item of a file, and store the verdicts with their evidence."""
    from amicus.app.progress import ProgressBar
    from amicus.app.running import new_folder, resumable
    from amicus.app.terminal import show_json
    from amicus.app.views.summary import show_estimate, show_summary
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.reports.check import Check
    from amicus.eval_runs.reports.floors import ALL_SCORED, check_run, read_floors
    from amicus.eval_runs.reports.gate_files import GateFiles
    from amicus.eval_runs.reports.summary import summarise
    from amicus.eval_runs.store.run import LatestInput

    progress = ProgressBar()
    judge = Judge(**options.arguments(), on_event=None if dry_run else progress)
    floors = read_floors(fail_under or [], judge.rubric)
    if dry_run:
        estimate = judge.estimate(mapped(file, columns), out=out, limit=limit)
        return show_json(estimate) if as_json else show_estimate(estimate)
    files = GateFiles("amicus score", junit, markdown)
    files.clear()
    folder = out or new_folder(file)
    try:
        with resumable(folder), progress:
            judge.run(mapped(file, columns), out=folder, limit=limit)
    except RunStopped as error:
        files.write([Check.that(ALL_SCORED, False, f"The run stopped: {error}")])
        raise
    run = LatestInput(folder)
    summary = summarise(run)
    checks = check_run(summary, floors)
    files.write(checks)
    show_json(summary) if as_json else show_summary(summary, run)
    if floors:
        enforce(checks)
    if summary.unscored:
        raise typer.Exit(Status.INCOMPLETE)
