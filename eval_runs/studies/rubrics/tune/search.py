"""Rewords a rubric until the judge agrees with people more, and tests that on groups kept aside."""

from collections.abc import Sequence
from difflib import unified_diff
from typing import Any, Literal

from pydantic import BaseModel

from amicus import event_loop
from amicus.agent.build import build, rebuild, single_grader
from amicus.agent.engine import Grader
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
    """A candidate on the part for choosing. It is `kept` if it is the best so far."""

    number: int
    before: float | None
    after: float | None
    unscored: int
    kept: bool


class SplitSize(BaseModel):
    items: int
    groups: int


class Tuning(BaseModel):
    """`rubric` is the run's own unless the outcome is "improved". `diff` shows the candidate either way."""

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
    """`overrides` are arguments of `Judge`, and `scales` are people's, as `labelled_cases` takes them.

    Raises `InputError`, before any request, if the labels, the budget or the judge will not do.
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
    excused = {"fit"} if spec.plan is not None else {"fit", "plan"}
    differing = [name for name in stored.differences(grader.describe(ScoreTask())) if name not in excused]
    if differing:
        notes.append(f"The run differs in its {' and '.join(differing)}, so the old rubric is graded anew.")
    known = {} if differing else {c.stored.id: c.stored for c in cases if c.stored.status == "scored"}
    return await event_loop.arun(_Search(grader, parts, known, notes, on_event).run(rounds))


class _Graded:
    """A rubric's judge, with the verdicts that it has given so far."""

    def __init__(self, grader: Grader, verdicts: dict[str, Verdict]) -> None:
        self.grader, self.rubric, self.verdicts = grader, grader.rubric, verdicts

    def lacking(self, cases: Sequence[LabelledCase]) -> list[LabelledCase]:
        return [case for case in cases if case.stored.id not in self.verdicts]


class _Search:
    """Hill climbing: each round rewords the best rubric so far."""

    def __init__(
        self, grader: Grader, parts: Splits, known: dict[str, Verdict], notes: list[str], sink: Sink | None
    ) -> None:
        self._old = self._best = _Graded(grader, known)
        self._parts, self._notes, self._sink = parts, notes, sink
        self._allowance = SearchBudget(grader.spec.budget)
        self._rounds: list[Round] = []
        self._failed: list[Rubric] = []
        self._gain = 0.0

    async def run(self, rounds: int) -> Tuning:
        old, (read, choose, _), allowance = self._old, self._parts, self._allowance
        first = allowance.cost(old.grader, [*old.lacking([*read, *choose]), *choose])
        try:
            allowance.require(first + allowance.request(old.grader) + self._test_cost(old))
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
        """False if there is no new candidate."""
        best, choose, allowance = self._best, self._parts.choose, self._allowance
        # A round that cannot be finished is not begun.
        work = allowance.cost(best.grader, [*best.lacking(self._parts.read), *choose])
        allowance.require(work + self._test_cost(best))
        with allowance.keeping(self._test_cost(best)):
            rubric = await self._reworded(best)
        if rubric in (best.rubric, *self._failed):
            return False
        candidate = _Graded(rebuild(best.grader, rubric=rubric), {})
        kept_back = max(self._test_cost(best), self._test_cost(candidate))
        allowance.require(allowance.cost(candidate.grader, choose) + kept_back)
        with allowance.keeping(kept_back):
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

    async def _reworded(self, best: _Graded) -> Rubric:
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

    def _test_cost(self, candidate: _Graded) -> float:
        test, old, cost = self._parts.test, self._old, self._allowance.cost
        return (
            cost(candidate.grader, test)
            + cost(old.grader, old.lacking(test))
            + self._allowance.request(old.grader)
        )

    async def _compare(self, candidate: _Graded, cases: Sequence[LabelledCase]) -> RubricComparison:
        before = await self._grade(self._old, cases)
        return compare(self._old.rubric, cases, before, await self._grade(candidate, cases))

    async def _grade(self, graded: _Graded, cases: Sequence[LabelledCase]) -> Verdicts:
        if lacking := graded.lacking(cases):
            rows, spent = [(f"Item '{c.stored.id}'", c.item) for c in lacking], self._allowance.spent
            fresh = [v async for v in run_batch(graded.grader, ScoreTask(), rows, None, self._sink)]
            graded.verdicts |= {verdict.id: verdict for verdict in fresh}
            self._allowance.learn(graded.grader, lacking, self._allowance.spent - spent)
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
