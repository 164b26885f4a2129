"""`amicus chat`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from amicus.app.options import JudgeOptions, with_judge_options
from amicus.errors import InputError


@with_judge_options
def chat(
    folder: Annotated[Path | None, Argument(metavar="[RUN]", help="A run to talk about.")] = None,
    *,
    item: Annotated[str | None, Option(metavar="ID", help="Open this item of the run.")] = None,
    resume: Annotated[str | None, Option(metavar="ID|last", help="Go on with a stored session.")] = None,
    listing: Annotated[bool, Option("--list", help="List the stored sessions.")] = False,
    options: JudgeOptions,
) -> None:
    """Talk with the judge: paste a text for a grade, ask why, dispute it, change the criteria."""
    from amicus.app.chat import converse, show_sessions
    from amicus.eval_runs.chat.saved import list_sessions, load_session
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.store.run import Run
    from amicus.eval_runs.stored_judge import judge_from, judge_of

    if listing:
        return show_sessions(list_sessions())
    if options.batch_api or options.ray:
        raise InputError("--batch-api and --ray are for batches. Leave them out of a chat.")
    if resume:
        saved = next(iter(list_sessions()), None) if resume == "last" else load_session(resume)
        if saved is None:
            raise InputError(f"There is no session '{resume}'. `amicus chat --list` shows those stored.")
        judge, resume = judge_from(saved.setup, **options.arguments()), saved.id
    else:
        judge = judge_of(Run(folder), **options.arguments()) if folder else Judge(**options.arguments())
    raise typer.Exit(converse(judge.session(resume, run=folder, item=item)))
