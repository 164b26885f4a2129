"""`amicus score`."""

import typer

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


@with_judge_options
def score(
    file: File,
    options: JudgeOptions,
    out: Out = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Grade every item of a file, and store the verdicts with their evidence."""
    from amicus.app.progress import ProgressBar
    from amicus.app.running import new_folder, resumable
    from amicus.app.terminal import show_json
    from amicus.app.views.summary import show_estimate, show_summary
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.summary import summarise

    if dry_run:
        estimate = Judge(**options.arguments()).estimate(mapped(file, columns), out=out, limit=limit)
        return show_json(estimate) if as_json else show_estimate(estimate)
    folder = out or new_folder(file)
    with resumable(folder), ProgressBar() as progress:
        run = Judge(**options.arguments(), on_event=progress).run(
            mapped(file, columns), out=folder, limit=limit
        )
    summary = summarise(run)
    show_json(summary) if as_json else show_summary(summary, run)
    if summary.unscored:
        raise typer.Exit(Status.INCOMPLETE)
