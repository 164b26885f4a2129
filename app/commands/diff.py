"""`amicus diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amicus.app.options import AsJson
from amicus.app.status import Status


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
    as_json: AsJson = False,
) -> None:
    """Show how scores changed between two runs, and the items that moved most."""
    from amicus.app.terminal import show_json
    from amicus.app.views.diff import show_diff
    from amicus.eval_runs.diff import diff_runs
    from amicus.eval_runs.run import Run

    found = diff_runs(Run(a).of_items(), Run(b).of_items())
    show_json(found) if as_json else show_diff(found)
    if fail_on_regression and found.regressions:
        raise Exit(Status.GATE_FAILED)
