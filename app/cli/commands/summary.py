"""`amicus summary`: summarises, slices and gates a stored run."""

from amicus.app.cli.commands.compare import show_pairs
from amicus.app.cli.gates import By, FailUnder, Gates, Junit, Markdown, enforce_gates
from amicus.app.cli.options import AsJson, RunFolder
from amicus.app.cli.run_summary import show_summary
from amicus.app.cli.terminal import show_json
from amicus.eval_runs.results.gates.evaluation import ALL_SCORED, decide, fields_of
from amicus.eval_runs.results.gates.files import GateFiles
from amicus.eval_runs.results.gates.parser import read_gates
from amicus.eval_runs.results.summaries.pairs import summarise_pairs
from amicus.eval_runs.results.summaries.scores import summarise
from amicus.eval_runs.store.run import LatestInput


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
