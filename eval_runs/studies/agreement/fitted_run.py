"""`amicus apply`: applies fitted weights to the scores of a stored run, without calling the judge."""

from collections.abc import Sequence
from contextlib import aclosing, closing
from pathlib import Path

from amicus.agent.notices import Notices
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.agent.weights.fit_file import Fit
from amicus.agent.weights.fitted import FittedWeights, OtherScores
from amicus.errors import InputError
from amicus.eval_runs.store.archive import copy_run
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.run_lock import is_running
from amicus.event_loop import as_finished
from amicus.events import Decided
from amicus.item import Item
from amicus.options import option
from amicus.rubric import Rubric
from amicus.tools.base import Tool
from amicus.verdict import Verdict

_ITEMS_AT_ONCE = 16


async def apply_fit(fit: Fit, run: StoredRun, out: Path, tools: Sequence[Tool], others: OtherScores) -> None:
    """Writes a copy of the run with fitted scores to the new folder `out`. The fit's tools run again."""
    _check(fit, run, out, others)
    manifest, notices = run.manifest, Notices()
    weights = FittedWeights(fit, manifest.judge.model, manifest.rubric, tools, others)
    scored = ((item, verdict) for item, verdict in run if verdict.status == "scored" and not item.failure)
    work = (_fitted(item, verdict, manifest.rubric, weights, notices) for item, verdict in scored)
    with copy_run(run.folder, out) as draft, closing(RunDatabase.for_writing(draft)) as store:
        async with aclosing(as_finished(work, _ITEMS_AT_ONCE)) as verdicts:
            async for verdict in verdicts:
                store.record(Decided(item=verdict.id, verdict=verdict))
        manifest.model_copy(update={"fit": weights.describe()}).save(draft)


def _check(fit: Fit, run: StoredRun, out: Path, others: OtherScores) -> None:
    if out.exists():
        raise InputError(f"{out} exists already. Give a new folder as {option('out')}.")
    if is_running(run.folder):
        raise InputError(f"{run.folder} is still being graded. Wait until it is done.")
    if run.manifest.turns or run.manifest.panel or run.manifest.fit:
        raise InputError(
            f"The scores in {run.folder} are means of turns or votes, or are fitted already. Choose a run "
            f"with one judge's own scores, or grade the items again with {option('fit', 'FILE')}."
        )
    if sorted(others.judges) != sorted(fit.others):
        judges = ", ".join(fit.others) or "none"
        raise InputError(f"{option('with_runs')} takes the runs of the judges that the fit uses: {judges}.")


async def _fitted(
    item: Item, verdict: Verdict, rubric: Rubric, weights: FittedWeights, notices: Notices
) -> Verdict:
    toolbox = Toolbox(weights.tools, rubric.subject(item), Trace(item.id, notices=notices), cache=True)
    rubric, scores = rubric.for_item(item), await weights(verdict.scores, toolbox)
    fields = {
        "scores": scores,
        "weighted": rubric.weighted(scores, verdict.unjudged) if weights.keeps_scales else None,
        "failed_required": rubric.failed_required(scores),
        "evidence": [*verdict.evidence, *(new for new in toolbox.evidence if new not in verdict.evidence)],
        "tool_errors": verdict.tool_errors | toolbox.errors,
    }
    return verdict.model_copy(update=fields)
