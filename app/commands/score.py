"""`amicus score`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from amicus.app.gate import By, FailUnder, Gates, Junit, Markdown, conclude
from amicus.app.live.options import Follow, SampleRate, wants_follow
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
from amicus.errors import InputError

if TYPE_CHECKING:
    from amicus.eval_runs.items.reading import Mapped, Source
    from amicus.events import Event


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
    if wants_follow(follow, sample_rate, dry_run, by, gate, fail_under, junit, markdown):
        from amicus.app.live.following import follow_lines

        return follow_lines(mapped(file, columns), options, out, limit, sample_rate)
    from amicus.app.progress import ProgressBar
    from amicus.app.running import new_folder, resumable
    from amicus.app.terminal import show_json
    from amicus.app.views.summary import show_estimate, show_summary
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.results.gate_files import GateFiles
    from amicus.eval_runs.results.gates import read_gates
    from amicus.eval_runs.results.gating import ALL_SCORED, decide, fields_of, require_tools
    from amicus.eval_runs.results.summary import summarise
    from amicus.eval_runs.store.run import LatestInput

    def watch(event: "Event") -> None:
        if event.kind == "start":
            _check_fields(folder, source, fields)
            reused.extend([f"Resumed: {event.done:,} verdicts were already in {folder}."] * bool(event.done))
        progress(event)

    reused: list[str] = []
    files = GateFiles("amicus score", *((None, None) if dry_run else (junit, markdown)))
    with files.deciding(ALL_SCORED):
        progress = ProgressBar()
        judge = Judge(**options, on_event=None if dry_run else watch)
        gates = read_gates(judge.rubric, gate or [], fail_under or [])
        require_tools(gates, judge.rubric, judge.tools)
        source, fields = mapped(file, columns), [*(by or []), *fields_of(gates)]
        if dry_run:
            items = _having(fields, source, limit, judge.rubric.reads_output)
            estimate = judge.estimate(items, out=out, limit=limit)
            return show_json(estimate) if as_json else show_estimate(estimate)
        folder = out or new_folder(file)
        with resumable(folder), _tidying(folder), progress:
            judge.run(source, out=folder, limit=limit)
        run = LatestInput(folder)
        summary = summarise(run, fields)
        outcomes = decide(gates, run, summary)
    files.write(outcomes, [*reused, *summary.notes])
    show_json(summary) if as_json else show_summary(summary, run)
    conclude(summary, outcomes, bool(gates))


class _NoSuchField(InputError):
    """Found when the rows are stored, and nothing is graded yet."""


def _check_fields(folder: Path, source: "Mapped", fields: list[str]) -> None:
    """In the stored rows, since the input may be a pipe that cannot be read twice."""
    from amicus.eval_runs.results.fields import find_fields, store_columns
    from amicus.eval_runs.store.run import LatestInput

    store_columns(folder, source.columns)
    try:
        find_fields(fields, LatestInput(folder))
    except InputError as error:
        raise _NoSuchField(error) from None


@contextmanager
def _tidying(folder: Path) -> Iterator[None]:
    """A misspelt field leaves no empty run behind."""
    is_new = not folder.exists()
    try:
        yield
    except _NoSuchField:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _having(fields: list[str], source: "Mapped", limit: int | None, needs_output: bool) -> "Source":
    """The items of a dry run, once they are known to have these fields."""
    from amicus.eval_runs.items.reading import read_rows, using
    from amicus.eval_runs.results.fields import find_field
    from amicus.item import Item

    if not fields:
        return source
    items = [item for _, item in islice(read_rows(using(source, source.columns), Item, needs_output), limit)]
    for name in fields:
        find_field(name, items, {column: field for field, column in source.columns.items()})
    return items
