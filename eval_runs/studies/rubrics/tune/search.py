"""Searches for a rubric wording that agrees better with human labels, and tests it on held-out groups."""

from collections.abc import Sequence
from difflib import unified_diff
from typing import Any, Literal

from pydantic import BaseModel

from amicus import event_loop
from amicus.agent.build import build, rebuild, single_grader
from amicus.agent.engine import Engine, setup_of
from amicus.agent.grader import Grader
from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.limits.budget import BudgetSpent
from amicus.agent.restore import arguments_for
from amicus.agent.spec import Spec
from amicus.agent.tasks.score import ScoreTask
from amicus.agent.trace import Sink
from amicus.errors import InputError, Unscorable
from amicus.eval_runs.batch import run_batch
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.rubrics.tune.budget import SearchBudget
from amicus.eval_runs.studies.rubrics.tune.cases import (
    LabelledCase,
    Splits,
    count_groups,
    labelled_cases,
    split,
)
from amicus.eval_runs.studies.rubrics.tune.comparison import RubricComparison, Verdicts, compare
from amicus.eval_runs.studies.rubrics.tune.rewrite import rewrite
from amicus.options import option
from amicus.prompts.rubric_files import rubric_yaml
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Verdict

TuningStatus = Literal["improved", "no_gain", "orders_worse", "no_candidate", "incomplete"]


class Round(BaseModel):
    """One candidate's closeness on the validation set. It is `kept` if it is the best so far."""

    number: int
    before: float | None
    after: float | None
    unscored: int
    kept: bool


class SplitSize(BaseModel):
    """The numbers of items and groups in one of the three sets."""

    items: int
    groups: int


class Tuning(BaseModel):
    """The result of tuning.

    `rubric` is the run's own unless the outcome is "improved". `diff` shows the best candidate in either
    case.
    """

    outcome: TuningStatus
    rubric: Rubric
    diff: str
    test: RubricComparison | None
    rounds: list[Round]
    parts: dict[str, SplitSize]
    notes: list[str]


async def tune_rubric(
    run: StoredRun,
    *,
    rounds: int = 3,
    scales: dict[str, Scale] | None = None,
    on_event: Sink | None = None,
    **overrides: Any,
) -> Tuning:
    """Tunes a run's rubric to its human labels.

    `overrides` are arguments of `Judge`. `scales` are the labels' scales, as in `ReviewLabels`. Raises
    `InputError`, before any request, if there are too few labels, the budget is too small or the judge cannot
    write.
    """
    cases, notes = labelled_cases(run, scales or {})
    parts, stored = split(cases, run.manifest.rubric), run.manifest
    arguments = arguments_for(stored, **overrides | {"fit": "none"})
    if not stored.plan_given and "plan" not in overrides:
        # The judge's own plan was for the old wording, and a new run would not have it.
        arguments["plan"] = None
    spec = Spec.resolve(**arguments)
    if spec.chat_model is None and not capabilities_of(spec.judge).reasons:
        raise InputError(
            f"The embedded judge is too small to reword criteria. Name another with {option('model')}."
        )
    grader = single_grader(build(spec), "Tuning")
    # Scores are compared as the judge gave them, before any fit.
    ignored = {"fit"} if spec.plan is not None else {"fit", "plan"}
    differing = [name for name in stored.differences(setup_of(grader, ScoreTask())) if name not in ignored]
    if differing:
        notes.append(f"The run differs in its {' and '.join(differing)}, so the old rubric is graded anew.")
    known = {} if differing else {c.stored.id: c.stored for c in cases if c.stored.status == "scored"}
    return await event_loop.arun(_Search(grader, parts, known, notes, on_event).run(rounds))


class _Candidate:
    """A grader for one version of the rubric, with the verdicts that it has given so far."""

    def __init__(self, grader: Grader, verdicts: dict[str, Verdict]) -> None:
        self.grader, self.rubric, self.verdicts = grader, grader.rubric, verdicts

    def ungraded(self, cases: Sequence[LabelledCase]) -> list[LabelledCase]:
        """Returns the cases that have no verdict yet."""
        return [case for case in cases if case.stored.id not in self.verdicts]


class _Search:
    """Hill climbing: each round rewords the best rubric so far."""

    def __init__(
        self, grader: Grader, parts: Splits, known: dict[str, Verdict], notes: list[str], sink: Sink | None
    ) -> None:
        self._old = self._best = _Candidate(grader, known)
        self._parts, self._notes, self._sink = parts, notes, sink
        self._budget = SearchBudget(grader.spec.budget)
        self._rounds: list[Round] = []
        self._failed: list[Rubric] = []
        self._gain = 0.0

    async def run(self, rounds: int) -> Tuning:
        """Searches for up to `rounds` rounds, and then tests the best candidate."""
        old, (read, choose, _), budget = self._old, self._parts, self._budget
        first = budget.cost(old.grader, [*old.ungraded([*read, *choose]), *choose])
        try:
            budget.require(first + budget.request_cost(old.grader) + self._test_cost(old))
        except BudgetSpent as error:
            raise InputError(f"{error} Raise {option('budget')}.") from None
        for number in range(1, rounds + 1):
            try:
                if await self._round(number):
                    continue
                self._notes.append(f"In round {number} the judge found nothing new to try.")
                break
            except BudgetSpent:
                self._notes.append(
                    f"The search stopped in round {number}, to leave {option('budget')} for the test."
                )
            except Unscorable as error:
                self._notes.append(f"The search stopped in round {number}: {error}.")
            if not self._rounds:
                return self._report("incomplete")
            break
        return self._report("no_candidate") if self._best is old else await self._test()

    async def _round(self, number: int) -> bool:
        """Rewords the best rubric and evaluates it. Returns False if there was no new candidate."""
        best, choose, budget = self._best, self._parts.choose, self._budget
        # A round that cannot be finished is not begun.
        work = budget.cost(best.grader, [*best.ungraded(self._parts.read), *choose])
        budget.require(work + self._test_cost(best))
        with budget.reserve(self._test_cost(best)):
            rubric = await self._reworded(best)
        if rubric in (best.rubric, *self._failed):
            return False
        candidate = _Candidate(rebuild(best.grader, rubric=rubric), {})
        reserved = max(self._test_cost(best), self._test_cost(candidate))
        budget.require(budget.cost(candidate.grader, choose) + reserved)
        with budget.reserve(reserved):
            found = await self._compare(candidate, choose)
        if kept := found.gain > self._gain + 1e-9 and not found.orders_worse:
            self._best, self._gain = candidate, found.gain
        else:
            self._failed.append(rubric)
        before, after = found.closeness.before, found.closeness.after
        self._rounds.append(
            Round(number=number, before=before, after=after, unscored=found.unscored[1], kept=kept)
        )
        return True

    async def _reworded(self, best: _Candidate) -> Rubric:
        read = self._parts.read
        verdicts = await self._grade(best, read)
        if all(verdicts[case.stored.id].status == "unscored" for case in read):
            raise Unscorable("no item was scored, so there are no disagreements to read")
        reworded = await event_loop.gather(
            rewrite(best.grader, first, read, verdicts, [r.by_name[first.name] for r in self._failed])
            for first in self._old.rubric.criteria
        )
        return best.rubric.having(reworded)

    async def _test(self) -> Tuning:
        try:
            found = await self._compare(self._best, self._parts.test)
        except BudgetSpent as error:
            self._notes.append(str(error))
            return self._report("incomplete")
        if not found.is_closer:
            return self._report("no_gain", found)
        return self._report("orders_worse" if found.orders_worse else "improved", found)

    def _test_cost(self, candidate: _Candidate) -> float:
        test, old, cost = self._parts.test, self._old, self._budget.cost
        return (
            cost(candidate.grader, test)
            + cost(old.grader, old.ungraded(test))
            + self._budget.request_cost(old.grader)
        )

    async def _compare(self, candidate: _Candidate, cases: Sequence[LabelledCase]) -> RubricComparison:
        before = await self._grade(self._old, cases)
        return compare(self._old.rubric, cases, before, await self._grade(candidate, cases))

    async def _grade(self, graded: _Candidate, cases: Sequence[LabelledCase]) -> Verdicts:
        if ungraded := graded.ungraded(cases):
            rows, spent = [(f"Item '{c.stored.id}'", c.item) for c in ungraded], self._budget.spent
            engine = Engine(graded.grader.spec, [graded.grader])
            fresh = [v async for v in run_batch(engine, ScoreTask(), rows, None, self._sink)]
            graded.verdicts |= {verdict.id: verdict for verdict in fresh}
            self._budget.record_cost(graded.grader, ungraded, self._budget.spent - spent)
            if failed := [verdict for verdict in fresh if verdict.status == "unscored"]:
                which = "the old rubric" if graded is self._old else "a candidate"
                self._notes.append(
                    f"Under {which}, {len(failed)} of {len(fresh)} items were not scored. "
                    f"The first: {failed[0].error}"
                )
        return graded.verdicts

    def _report(self, outcome: TuningStatus, test: RubricComparison | None = None) -> Tuning:
        old, new = (rubric_yaml(side.rubric).splitlines() for side in (self._old, self._best))
        return Tuning(
            outcome=outcome,
            rubric=(self._best if outcome == "improved" else self._old).rubric,
            diff="\n".join(unified_diff(old, new, "before", "after", lineterm="")),
            test=test,
            rounds=self._rounds,
            parts={
                n: SplitSize(items=len(p), groups=count_groups(p)) for n, p in self._parts._asdict().items()
            },
            notes=self._notes,
        )
