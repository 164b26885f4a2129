"""`amicus diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.app.gate import Junit, Markdown, enforce
from amicus.app.options import AsJson


def diff(
    a: Annotated[Path, Argument(metavar="A", help="The baseline run's folder.")],
    b: Annotated[Path, Argument(metavar="B", help="The new run's folder.")],
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit with 1 if an interval lies wholly below 0, or B has unscored items that A scored.",
        ),
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Show how scores changed between two runs, and the items that moved most."""
    from amicus.app.terminal import show_json
    from amicus.app.views.diff import show_diff
    from amicus.eval_runs.reports.diff import diff_runs
    from amicus.eval_runs.reports.gate import check_diff
    from amicus.eval_runs.reports.gate_files import GateFiles
    from amicus.eval_runs.store.run import Run

    files = GateFiles("amicus diff", junit, markdown)
    files.clear()
    found = diff_runs(Run(a).of_items(), Run(b).of_items())
    checks = check_diff(found)
    files.write(checks, found.notes)
    show_json(found) if as_json else show_diff(found)
    if fail_on_regression:
        enforce(checks)
