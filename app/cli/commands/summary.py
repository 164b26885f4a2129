"""Commands that read a stored run."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.app.cli.gates import By, FailUnder, Gates, Junit, Markdown, enforce_gates
from amicus.app.cli.options import AsJson, RunFolder
from amicus.errors import InputError


class Format(StrEnum):
    jsonl = "jsonl"
    json = "json"
    csv = "csv"
    tsv = "tsv"
    xlsx = "xlsx"
    parquet = "parquet"


def summary(
    folder: RunFolder,
    by: By = None,
    gate: Gates = None,
    fail_under: FailUnder = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Sum up, slice and gate a stored run, without grading again."""
    from amicus.app.cli.commands.compare import show_pairs
    from amicus.app.cli.run_summary import show_summary
    from amicus.app.cli.terminal import show_json
    from amicus.eval_runs.results.gates.evaluation import ALL_SCORED, decide, fields_of
    from amicus.eval_runs.results.gates.files import GateFiles
    from amicus.eval_runs.results.gates.parser import read_gates
    from amicus.eval_runs.results.summaries.pairs import summarise_pairs
    from amicus.eval_runs.results.summaries.scores import summarise
    from amicus.eval_runs.store.run import LatestInput

    files = GateFiles("amicus summary", junit, markdown)
    with files.deciding(ALL_SCORED):
        run = LatestInput(folder)
        if not (run.manifest.task.scores_criteria or by or gate or fail_under or junit or markdown):
            return (show_json if as_json else show_pairs)(summarise_pairs(run))
        run.of_items()
        gates = read_gates(run.manifest.rubric, gate or [], fail_under or [])
        found = summarise(run, [*(by or []), *fields_of(gates)])
        outcomes = decide(gates, run, found)
    files.write(outcomes, found.notes)
    show_json(found) if as_json else show_summary(found, run)
    if gates:
        enforce_gates(outcomes)


def export(
    folder: RunFolder,
    format: Annotated[Format | None, Option(help="Default: by the name of --out, or jsonl.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Write a run's verdicts, one per item, in input order."""
    from amicus.eval_runs.results.exports.files import EXPORT_FILE, WRITERS
    from amicus.eval_runs.store.run import StoredRun

    run = StoredRun(folder)
    format = format or Format.__members__.get(out.suffix[1:].lower() if out else "", Format.jsonl)
    if not out and format in (Format.xlsx, Format.parquet) and sys.stdout.isatty():
        raise InputError(f"{format} is not for a terminal. Add --out FILE.")
    with EXPORT_FILE.open(out) if out else nullcontext(sys.stdout.buffer) as stream:
        WRITERS[format](run, stream)


def trace(
    folder: RunFolder,
    item: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: the plan and every item, in brief.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each prompt, reply, tool call and result of an item, with times and tokens."""
    from amicus.app.cli.commands.trace import show_overview, show_trace
    from amicus.app.cli.terminal import print_json
    from amicus.eval_runs.store.run import StoredRun

    run = StoredRun(folder)
    if as_json:
        ids = [run[item][0].id] if item else [None, *(row.id for row, _ in run)]
        for id_ in ids:
            for event in run.events(id_):
                print_json(event.model_dump_json())
    elif item:
        show_trace(run, item)
    else:
        show_overview(run)
