"""The options for slices and gates, and the exit status that the gates' results give."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.terminal import err, plain
from amicus.eval_runs.results.gates.result import GateResult, failures

if TYPE_CHECKING:
    from amicus.eval_runs.results.summaries.scores import Summary


By = Annotated[
    list[str] | None, Option(metavar="FIELD", help="Also give figures for each value of a field. Repeatable.")
]
Gates = Annotated[
    list[str] | None,
    Option(
        metavar="BOUND",
        help="Exit with 1 unless it holds, as in 'quality >= 4', 'pass_rate(valid) >= 95%', "
        "'worst(quality) >= 2', 'weighted >= 0.8 by topic' or 'unscored <= 2%'. Repeatable.",
    ),
]
FailUnder = Annotated[
    list[str] | None,
    Option(
        metavar="CRITERION=SCORE",
        help="Exit with 1 if the mean is worse, or an item is unscored. Repeatable.",
    ),
]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write the gate's checks as JUnit XML.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write the gate's checks as Markdown.")]


def enforce_gates(outcomes: Sequence[GateResult]) -> None:
    """Prints each gate's result on stderr, so that --json stays JSON. Exits with 1 if one failed."""
    styles = {"passed": "green", "failed": "red", "skipped": "yellow"}
    for outcome in outcomes:
        err.print(plain(f"Check {outcome.result}: {outcome.name}. {outcome.detail}", styles[outcome.result]))
    if failures(outcomes):
        raise Exit(ExitStatus.GATE_FAILED)


def exit_by_result(summary: Summary, outcomes: Sequence[GateResult], is_gated: bool) -> None:
    """Sets the exit status after grading: by the gates or, without any, by whether every item is scored."""
    if is_gated:
        enforce_gates(outcomes)
    elif summary.unscored or summary.app_failed:
        raise Exit(ExitStatus.INCOMPLETE)
