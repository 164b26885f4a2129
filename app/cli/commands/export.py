"""`amicus export`: writes a run's verdicts to a file."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from amicus.app.cli.options import RunFolder
from amicus.errors import InputError
from amicus.eval_runs.results.exports.files import EXPORT_FILE, WRITERS
from amicus.eval_runs.store.run import StoredRun

ExportFormat = Literal["jsonl", "json", "csv", "tsv", "xlsx", "parquet"]


def export(
    folder: RunFolder,
    format: Annotated[ExportFormat | None, Option(help="Default: by the name of --out, or jsonl.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Write a run's verdicts, one per item, in input order."""
    run = StoredRun(folder)
    suffix = out.suffix[1:].lower() if out else ""
    write = WRITERS.get(format or suffix, WRITERS["jsonl"])
    if not out and format in ("xlsx", "parquet") and sys.stdout.isatty():
        raise InputError(f"{format} is not for a terminal. Add --out FILE.")
    with EXPORT_FILE.open(out) if out else nullcontext(sys.stdout.buffer) as stream:
        write(run, stream)
