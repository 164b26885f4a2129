"""Grades with a panel. The judges of a stage vote at once, and the next stage is asked only if unsure."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from amicus.agent.engine import Engine, setup_of
from amicus.agent.grader import Grader
from amicus.agent.models.limits.budget import BudgetSpent
from amicus.agent.notices import Notices
from amicus.agent.panels.confidence import confidence_of, covered_criteria
from amicus.agent.panels.guarantee import check_judges, check_task, task_of
from amicus.agent.panels.panel_file import Panel
from amicus.agent.setup import CalibratedStage, MemberSetup, ModelRef, PanelSetup, Setup
from amicus.agent.spec import Spec
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Trace
from amicus.analysis.chance import chance_at
from amicus.analysis.panel import is_confident
from amicus.errors import AmicusError, InputError, RunStopped, Unscorable
from amicus.event_loop import gather
from amicus.options import option
from amicus.verdict import Verdict, Vote

T = TypeVar("T")
_INDENT = "\n    "


class PanelEngine(Engine):
    """The engine of a panel. The last stage that answers decides, and all stages' votes are kept."""

    def __init__(self, spec: Spec, graders: Sequence[Grader]) -> None:
        super().__init__(spec, graders)
        self.panel: Panel = spec.panel
        ordered = sorted(
            zip(self.panel.voting, graders, strict=True), key=lambda one: (one[0].stage, one[0].label)
        )
        self._members = {member.label: member for member, _ in ordered}
        self._graders = {member.label: grader for member, grader in ordered}
        self._weights = {member.label: member.weight for member, _ in ordered}
        self._stages = [
            [member.label for member, _ in ordered if member.stage == stage]
            for stage in sorted({member.stage for member, _ in ordered})
        ]
        # Each run has its own notices, so a judge that dropped out of one run is tried again in the next.
        self._dropped: WeakKeyDictionary[Notices, dict[str, AmicusError]] = WeakKeyDictionary()
        self._calibrated = self.panel.guarantee.stages if self.panel.guarantee else {}
        if self.panel.guarantee:
            check_judges(self.panel.guarantee, self._graders)

    @property
    def name(self) -> str:
        return f"panel of {', '.join(self._members)}"

    def calibrated_stages(self, task: Task) -> Sequence[CalibratedStage]:
        check_task(self.panel.guarantee, task)
        return [self._calibrated[member.label] for member in self.panel.voting if self._calibrated]

    def describe(self, task: Task) -> Setup:
        check_task(self.panel.guarantee, task)
        own = {name: setup_of(grader, task) for name, grader in self._graders.items()}
        members = [
            MemberSetup(**dict(own[name].judge), name=name, weight=m.weight, stage=m.stage, fit=own[name].fit)
            for name, m in self._members.items()
        ]
        panel = PanelSetup(
            members=members, sure=self.panel.sure, people=self.panel.people, guarantee=self.panel.guarantee
        )
        judge = ModelRef(model=self.name)
        return next(iter(own.values())).model_copy(update={"judge": judge, "panel": panel})

    async def plan(self, trace: Trace) -> str:
        if self.spec.plan is not None:
            return self.spec.plan
        if self._calibrated:
            return join_plans({name: stage.plan for name, stage in self._calibrated.items()})
        plans, _ = await self._ask(
            list(self._graders), trace, lambda name, own: self._graders[name].plan(own)
        )
        return join_plans(plans)

    async def grade(self, task: Task, row: Any, plan: str, trace: Trace) -> Verdict:
        check_task(self.panel.guarantee, task)
        plans = split_plans(plan)

        async def vote(name: str, own: Trace) -> Verdict:
            grader = self._graders[name]
            if stage := self._calibrated.get(name):
                return await task_of(stage).decide(row, grader, stage.plan, own)
            # A judge that was down when the run began has no plan on record.
            its_plan = plans[name] if name in plans else await grader.plan(own)
            return await task.decide(row, grader, its_plan, own)

        answered: dict[str, Verdict] = {}
        missing: dict[str, str] = {}
        fields: dict[str, Any] = {}
        confidences: dict[str, float | None] = {}
        sure = False
        for stage in self._stages:
            verdicts, failed = await self._ask(stage, trace, vote)
            answered |= verdicts
            missing |= failed | {name: v.error or "" for name, v in verdicts.items() if v.status != "scored"}
            if scored := {name: verdict for name, verdict in verdicts.items() if name not in missing}:
                fields, confidence, _ = task.combine(row, scored, self._weights, self.spec.rubric)
                fields["stage"] = self._stage_of(stage[0])
                if calibrated := self._calibrated.get(stage[0]):
                    confidences[stage[0]] = confidence = self._confidence(task, row, scored[stage[0]])
                    sure = confidence is not None and confidence >= calibrated.threshold
                    if confidence is not None and calibrated.chance:
                        fields["chance"] = float(chance_at(calibrated.chance, confidence))
                else:
                    sure = self._is_sure(confidence, stage, trace)
                if sure:
                    break

        voters = {name: verdict for name, verdict in answered.items() if name not in missing}
        evidence = {one.model_dump_json(): one for verdict in answered.values() for one in verdict.evidence}
        causes = "; ".join(f"{name}: {cause}" for name, cause in missing.items())
        return Verdict(
            id=row.id or "",
            status="scored" if voters else "unscored",
            **fields,
            votes={
                name: Vote(
                    weight=self._weights[name],
                    stage=self._stage_of(name),
                    confidence=confidences.get(name),
                    scores=v.scores,
                    unjudged=v.unjudged,
                    winner=v.winner,
                    p_a=v.p_a,
                    reason=v.reason,
                )
                for name, v in voters.items()
            },
            missing=missing,
            disagreement=task.combine(row, voters, self._weights, self.spec.rubric).disagreement
            if voters
            else None,
            for_review=self.panel.people and not sure,
            evidence=list(evidence.values()),
            tool_errors={name: error for v in answered.values() for name, error in v.tool_errors.items()},
            usage=trace.usage,
            error=None if voters else f"no judge of the panel could grade it ({causes})",
            abstained=not voters and all(name in answered and answered[name].abstained for name in missing),
        )

    def _stage_of(self, name: str) -> int | None:
        return self._members[name].stage if self.panel.people or len(self._stages) > 1 else None

    def _confidence(self, task: Task, row: Any, verdict: Verdict) -> float | None:
        assert self.panel.guarantee
        distances = self.panel.guarantee.criteria
        covered = covered_criteria(self.spec.rubric, row, distances) if task.scores_criteria else {}
        return confidence_of(verdict, covered)

    def _is_sure(self, confidence: float | None, stage: list[str], trace: Trace) -> bool:
        if confidence is None and len(stage) == 1 and (self.panel.people or stage != self._stages[-1]):
            trace.notices.say(
                f"One score without logprobs does not show how sure {stage[0]} is, so it is passed on. "
                f"Give {option('samples', 3)}, or add a second judge to that stage."
            )
        return is_confident(confidence or 0, self.panel.sure)

    async def _ask(
        self, names: Sequence[str], trace: Trace, work: Callable[[str, Trace], Awaitable[T]]
    ) -> tuple[dict[str, T], dict[str, str]]:
        """Runs `work` for each judge, and returns the results and the causes of the failures."""
        dropped = self._dropped.setdefault(trace.notices, {})

        async def attempt(name: str) -> T | AmicusError:
            if name in dropped:
                return dropped[name]
            try:
                return await work(name, trace.branch(name))
            except BudgetSpent:
                raise
            except Unscorable as error:
                return error
            except (RunStopped, InputError) as error:
                return dropped.setdefault(name, error)

        results = dict(zip(names, await gather(attempt(name) for name in names), strict=True))
        if len(dropped) == len(self._graders):
            self._dropped.pop(trace.notices, None)
            kind = InputError if all(isinstance(e, InputError) for e in dropped.values()) else RunStopped
            causes = "".join(f"\n{name}: {dropped[name]}" for name in self._graders)
            raise kind(f"No judge of the panel is left.{causes}")
        for name, error in dropped.items():
            trace.notices.say(f"The panel goes on without {name}. {error}", topic=f"panel without {name}")
        return (
            {name: result for name, result in results.items() if not isinstance(result, AmicusError)},
            {name: str(result) for name, result in results.items() if isinstance(result, AmicusError)},
        )


def join_plans(plans: Mapping[str, str]) -> str:
    """Joins the members' plans. Each is indented, so that none of its lines can pass for a heading."""
    return "\n".join(
        f"Plan of {name}:{_INDENT}" + plan.replace("\n", _INDENT) for name, plan in plans.items() if plan
    )


def split_plans(joined: str) -> dict[str, str]:
    """Undoes `join_plans`."""
    found = re.findall(rf"^Plan of (.+):((?:{_INDENT}.*)+)", joined, re.MULTILINE)
    return {name: plan.replace(_INDENT, "\n")[1:] for name, plan in found}
