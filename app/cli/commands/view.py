"""`amicus view` and `amicus report`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from amicus.app.cli.gates import By
from amicus.app.cli.options import RunFolder
from amicus.errors import InputError


def view(
    folder: Annotated[
        Path | None, Argument(metavar="[RUN]", help="A run, or a folder of runs. Default: runs.")
    ] = None,
    rubric: Annotated[Path | None, Option(metavar="FILE", help="The file for the rubric editor.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Look through runs, items and traces in the browser."""
    from amicus.app.web.viewer.server import serve
    from amicus.eval_runs.store import manifest
    from amicus.eval_runs.store.run import StoredRun

    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a run, or a folder of runs.")
    root, page = folder or Path("runs"), ""
    if (root / manifest.FILE).exists():
        # The runs beside it are served too, to compare it with.
        found = StoredRun(root).folder.resolve()
        root, page = found.parent, f"runs/{quote(found.name, safe='')}"
    serve(root, page=page, rubric_file=rubric, port=port, open_browser=open_browser)


def report(
    folder: RunFolder,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: report.html in the run.")] = None,
    items: Annotated[
        int, Option(min=0, max=100_000, help="How many to give in full: unscored items, and the worst.")
    ] = 200,
    by: By = None,
) -> None:
    """Write a run as one HTML file that needs no server and no network."""
    from amicus.app.cli.terminal import say
    from amicus.app.web.report import REPORT_FILE, render_report
    from amicus.eval_runs.store.run import StoredRun

    out = out or folder / "report.html"
    REPORT_FILE.write(out, render_report(StoredRun(folder), items, by or []))
    say(out)
