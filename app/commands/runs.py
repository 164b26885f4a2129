"""Commands that read a stored run."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from amicus.app.options import AsJson, RunFolder


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


def export(folder: RunFolder, format: Annotated[Format, Option()] = Format.jsonl) -> None:
    """Print a run's verdicts, one per item, in input order."""
    from amicus.eval_runs.export import write_csv, write_jsonl
    from amicus.eval_runs.run import Run

    (write_csv if format is Format.csv else write_jsonl)(Run(folder), sys.stdout)


def trace(
    folder: RunFolder,
    item: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: the plan and every item, in brief.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each prompt, reply, tool call and result of an item, with times and tokens."""
    from amicus.app.views.trace import show_overview, show_trace
    from amicus.eval_runs.run import Run

    run = Run(folder)
    if as_json:
        ids = [run[item][0].id] if item else [None, *(row.id for row, _ in run)]
        for id_ in ids:
            sys.stdout.writelines(f"{event.model_dump_json()}\n" for event in run.events(id_))
    elif item:
        show_trace(run[item][1], run.events(item))
    else:
        show_overview(run)
