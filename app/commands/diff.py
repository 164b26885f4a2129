"""`amicus diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.app.gate import By, Junit, Markdown, enforce
from amicus.app.options import AsJson
from amicus.errors import InputError


def diff(
    a: Annotated[Path, Argument(metavar="A", help="The baseline run's folder.")],
    b: Annotated[Path | None, Argument(metavar="[B]", help="The new run's folder.")] = None,
    systems: Annotated[
        str | None, Option(metavar="OLD,NEW", help="Compare two systems: of one run, or of A and of B.")
    ] = None,
    by: By = None,
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit with 1 on a sure change for the worse, or a new unscored item or required failure.",
        ),
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Show how scores changed between two runs or two systems, and the items that moved most."""
    from amicus.app.terminal import show_json
    from amicus.app.views.diff import show_diff
    from amicus.eval_runs.results.diff import diff_runs
    from amicus.eval_runs.results.gate_files import GateFiles
    from amicus.eval_runs.results.gating import FINISHED
    from amicus.eval_runs.results.outcome import Outcome
    from amicus.eval_runs.store.attempt import why_unfinished
    from amicus.eval_runs.store.run import StoredRun

    old, comma, new = (part.strip() for part in (systems or "").partition(","))
    has_two_sides = bool(old and new) if systems else b is not None
    if not has_two_sides:
        raise InputError("Give two runs, or one run and two of its systems: --systems OLD,NEW.")
    files = GateFiles("amicus diff", junit, markdown)
    with files.deciding("items are compared"):
        found = diff_runs(StoredRun(a), StoredRun(b or a), (old, new) if comma else None, by or [])
        if cause := why_unfinished(b or a):
            found.checks.append(Outcome.that(FINISHED, False, cause))
    files.write(found.checks, found.notes)
    show_json(found) if as_json else show_diff(found)
    if fail_on_regression:
        enforce(found.checks)
