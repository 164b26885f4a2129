"""`amicus score`: grades a file of items."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from amicus.app.cli.gates import By, FailUnder, Gates, Junit, Markdown, exit_by_result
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
from amicus.app.cli.run_totals import show_estimate
from amicus.app.cli.terminal import show_json
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Mapped, Source, read_rows, with_used_fields
from amicus.eval_runs.results.gates.files import GateFiles
from amicus.events import Event
from amicus.item import Item

Follow = Annotated[
    bool, Option("--follow", help="Grade JSON Lines as they arrive, and print each verdict as a line.")
]
SampleRate = Annotated[
    float | None, Option(metavar="SHARE", help="With --follow, grade this share of the items, from 0 to 1.")
]


@with_judge_options()
def score(
    file: File,
    options: JudgeOptions,
    out: Out = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    follow: Follow = False,
    sample_rate: SampleRate = None,
    columns: Columns = None,
    by: By = None,
    gate: Gates = None,
    fail_under: FailUnder = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Grade every item of a file, and store the verdicts with their evidence."""
    from amicus.app.cli.run_summary import show_summary
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.results.gates.evaluation import ALL_SCORED, decide, fields_of, require_tools
    from amicus.eval_runs.results.gates.parser import read_gates
    from amicus.eval_runs.results.summaries.scores import summarise
    from amicus.eval_runs.store.gates import store_gates
    from amicus.eval_runs.store.run import LatestInput

    if _wants_follow(follow, sample_rate, dry_run, by, gate, fail_under, junit, markdown):
        from amicus.app.cli.commands.score_follow import follow_lines

        return follow_lines(mapped(file, columns), options, out, limit, sample_rate)

    def on_event(event: Event) -> None:
        if event.kind == "start":
            _check_fields(folder, source, fields)
            store_gates(folder, gate or [], fail_under or [])
            resume_notes.extend(
                [f"Resumed: {event.done:,} verdicts were already in {folder}."] * bool(event.done)
            )
        progress(event)

    resume_notes: list[str] = []
    files = GateFiles("amicus score", *((None, None) if dry_run else (junit, markdown)))
    with files.deciding(ALL_SCORED):
        progress = ProgressBar()
        judge = Judge(**options, on_event=None if dry_run else on_event)
        gates = read_gates(judge.rubric, gate or [], fail_under or [])
        require_tools(gates, judge.rubric, judge.tools)
        source, fields = mapped(file, columns), [*(by or []), *fields_of(gates)]
        if dry_run:
            items = _items_with_fields(fields, source, limit, judge.rubric.reads_output)
            estimate = judge.estimate(items, out=out, limit=limit)
            return show_json(estimate) if as_json else show_estimate(estimate)
        folder = out or new_run_folder(file)
        with resumable(folder), _remove_new_run_on_bad_field(folder), progress:
            judge.run(source, out=folder, limit=limit)
        run = LatestInput(folder)
        summary = summarise(run, fields)
        outcomes = decide(gates, run, summary)
    files.write(outcomes, [*resume_notes, *summary.notes])
    show_json(summary) if as_json else show_summary(summary, run)
    exit_by_result(summary, outcomes, bool(gates))


class _NoSuchField(InputError):
    """A field of `--by` or of a gate is in no item. It is raised before any item is graded."""


def _check_fields(folder: Path, source: Mapped, fields: list[str]) -> None:
    """Checks that the fields exist. It reads the stored rows, since a pipe cannot be read twice."""
    from amicus.eval_runs.results.slices.fields import find_fields, store_columns
    from amicus.eval_runs.store.run import LatestInput

    store_columns(folder, source.columns)
    try:
        find_fields(fields, LatestInput(folder))
    except InputError as error:
        raise _NoSuchField(error) from None


@contextmanager
def _remove_new_run_on_bad_field(folder: Path) -> Iterator[None]:
    """Removes a new run's folder if a field is misspelt, so that no empty run is left."""
    is_new = not folder.exists()
    try:
        yield
    except _NoSuchField:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _items_with_fields(fields: list[str], source: Mapped, limit: int | None, needs_output: bool) -> Source:
    """Returns the items for a dry run, after checking that they have these fields."""
    from amicus.eval_runs.results.slices.fields import find_field

    if not fields:
        return source
    items = [
        item
        for _, item in islice(read_rows(with_used_fields(source, source.columns), Item, needs_output), limit)
    ]
    for name in fields:
        find_field(name, items, {column: field for field, column in source.columns.items()})
    return items


def _wants_follow(follow: bool, sample_rate: float | None, *batch_options: object) -> bool:
    """Returns `follow`, after raising `InputError` for any option that would have no effect."""
    if sample_rate is not None and not follow:
        raise InputError("--sample-rate needs --follow.")
    if sample_rate is not None and not 0 <= sample_rate <= 1:
        raise InputError("--sample-rate must be from 0 to 1.")
    if follow and any(batch_options):
        raise InputError(
            "--follow prints verdicts, and has no estimate, slices or gates. Use `amicus summary` on its run."
        )
    return follow
