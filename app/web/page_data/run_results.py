"""How a run came out: its score, its gates and the app's failures."""

from collections import Counter
from contextlib import closing

from msgspec import json
from pydantic import BaseModel

from amicus.app.web.page_data.criteria import has_overall
from amicus.app.web.page_data.run_header import read_calls
from amicus.errors import InputError
from amicus.eval_runs.results.gates.evaluation import decide, fields_of
from amicus.eval_runs.results.gates.parser import read_gates
from amicus.eval_runs.results.gates.result import GateResult
from amicus.eval_runs.results.slim_records import SlimItem
from amicus.eval_runs.results.summaries.pairs import summarise_pairs
from amicus.eval_runs.results.summaries.scores import summarise
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.gates import gates_in
from amicus.eval_runs.store.outputs import count_calls
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.store.run_lock import is_running

_MOST_CAUSES = 20
_ROWS_WITH_ERRORS = """
SELECT body FROM rows JOIN items USING (id) WHERE listed = 1 AND instr(body, '"target_error"')
"""


class Gates(BaseModel):
    """The results of a run's gates. While the run is going, they are only named, in `pending`."""

    results: list[GateResult] = []
    pending: list[str] = []


class AppFailure(BaseModel):
    """How many calls of one system failed with one cause."""

    system: str
    cause: str
    calls: int


class RunChecks(BaseModel):
    """A run's gates, and the most common failures of the app, which has `failed_calls` in all."""

    gates: Gates
    app_failures: list[AppFailure]
    failed_calls: int


class RunResult(BaseModel):
    """A run in brief. `score` is the figure that `measure` names. `unscored` leaves out pending items."""

    score: float | None
    measure: str
    unscored: int
    gates: Gates
    failed_calls: int


def run_checks(run: StoredRun) -> RunChecks:
    """Decides the run's gates as they stand, and counts the app's failures."""
    failures = _app_failures(run)
    return RunChecks(
        gates=_gates(LatestInput.of(run)),
        app_failures=[
            AppFailure(system=system, cause=cause, calls=calls)
            for (system, cause), calls in failures.most_common(_MOST_CAUSES)
        ],
        failed_calls=failures.total(),
    )


def run_result(run: StoredRun) -> RunResult:
    """Sums up a run for the list of runs."""
    score: float | None
    if run.manifest.task.scores_criteria:
        summary = summarise(run)
        means = {"overall": summary.weighted} if has_overall(run) else summary.criteria
        [(measure, mean)] = means.items()
        score, unscored = mean.mean, summary.unscored - summary.pending
    else:
        pairs = summarise_pairs(run)
        leader = max(pairs.leaderboard, key=lambda row: row.strength, default=None)
        score, measure = (leader.win_rate, f"win rate of {leader.system}") if leader else (None, "")
        unscored = pairs.unscored - pairs.pending
    checks = run_checks(run)
    return RunResult(
        score=score, measure=measure, unscored=unscored, gates=checks.gates, failed_calls=checks.failed_calls
    )


def _gates(run: StoredRun) -> Gates:
    try:
        stored = gates_in(run.folder)
        gates = read_gates(run.manifest.rubric, stored.gates, stored.fail_under)
        if not gates or is_running(run.folder):
            return Gates(pending=[gate.name for gate in gates])
        # A suite that stopped before grading has no items, and so none of the fields.
        fields = [] if read_calls(run) else fields_of(gates)
        return Gates(results=decide(gates, run, summarise(run, fields)))
    except InputError as error:
        return Gates(results=[GateResult.that("the gates can be decided", False, str(error))])


def _app_failures(run: StoredRun) -> Counter[tuple[str, str]]:
    if read_calls(run):
        return Counter({(c.target, c.cause): c.calls for c in count_calls(run.folder) if c.cause})
    if not run.manifest.task.scores_criteria:
        return Counter()
    with closing(RunDatabase.for_reading(run.folder)) as store:
        items = (json.decode(row, type=SlimItem) for (row,) in store.db.execute(_ROWS_WITH_ERRORS))
        return Counter((item.system or "", str(item.target_error)) for item in items if item.has_failed)
