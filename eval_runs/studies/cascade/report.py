"""Finds the cascade for a target agreement, and builds its panel."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from pydantic import BaseModel

from amicus.agent.panels.guarantee import fingerprints, rubric_fingerprint
from amicus.agent.panels.panel_file import Panel
from amicus.agent.restore import member_for
from amicus.agent.setup import REVISION, CalibratedStage, Guarantee, describe_guarantee
from amicus.agent.spec import Procedure
from amicus.analysis.chance import ReliabilityBin, reliability
from amicus.analysis.resamples import Floats
from amicus.analysis.thresholds import ThresholdSearch, chance_curves, held_out_chances
from amicus.errors import InputError
from amicus.eval_runs.results.summaries.totals import run_cost
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.cascade.sample import read_runs
from amicus.options import option

_USUAL_TARGETS = (0.8, 0.85, 0.9, 0.95)
_LOWEST_TARGET = 0.5


class StageOutcome(BaseModel):
    """A judge's threshold, or None if it is not asked, with the shares that it is asked about and decides."""

    judge: str
    threshold: float | None
    asked: float
    decided: float


class Outcome(BaseModel):
    """What the cascade for one target does on the labelled items. It has no stages if it is out of reach.

    `agreement` is measured on the verdicts that the guarantee covers. `cost` is in dollars an item.
    """

    target: float
    stages: list[StageOutcome] = []
    agreement: float | None = None
    decided: float = 0
    cost: float | None = None


class CascadeReport(BaseModel):
    """The `chosen` cascade, and those for other `targets`.

    `agrees_with` is "people" or the last judge's name. If the target is out of reach, `in_reach` is the
    cascade for the highest one that is not, and `more_labels` estimates how many more would reach it, unless
    no number would. `reliability` compares the calibrated chances with labels that their fit did not see.
    """

    agrees_with: str
    items: int
    groups: int
    chosen: Outcome
    guarantee: str | None = None
    targets: list[Outcome]
    last_judge_cost: float | None
    in_reach: Outcome | None = None
    more_labels: int | None = None
    reliability: list[ReliabilityBin] = []
    notes: list[str]


class CascadeStudy:
    """Runs of the same items, cheapest judge first. Raises `InputError` if they cannot form a cascade.

    `criteria` limits the guarantee to some criteria, and `within` is how far a score may be from its label.
    """

    def __init__(
        self,
        runs: Sequence[StoredRun],
        criteria: Sequence[str] = (),
        within: float | None = None,
        ignore_labels: bool = False,
    ) -> None:
        _check_runs(runs)
        self._runs, self._members = (
            runs,
            [
                member_for(run.manifest, run.manifest.price if run.manifest.price_given else None)
                for run in runs
            ],
        )
        judges = [member.judge for member in self._members]
        self._names = [f"{j} (stage {n})" if judges.count(j) > 1 else j for n, j in enumerate(judges, 1)]
        self._data = read_runs(runs, criteria, within, ignore_labels)
        self._search = ThresholdSearch(self._data.sample)
        costs = (run_cost(run, self._data.ids).cost for run in runs)
        self._costs = [None if cost is None else cost / len(self._data.ids) for cost in costs]

    def report(self, target: float) -> CascadeReport:
        """Returns what can be guaranteed at the target, and at the usual ones."""
        data, thresholds = self._data, self._search.choose(target)
        outcomes = {each: self._outcome(each) for each in sorted({*_USUAL_TARGETS, target})}
        report = CascadeReport(
            agrees_with="people" if data.of_people else self._names[-1],
            items=len(data.sample),
            groups=len(set(data.sample.groups)),
            chosen=outcomes[target],
            targets=list(outcomes.values()),
            last_judge_cost=self._costs[-1],
            notes=data.notes + self._notes(),
        )
        if thresholds is None:
            lower = (
                percent / 100 for percent in range(ceil(100 * target) - 1, int(100 * _LOWEST_TARGET) - 1, -1)
            )
            report.in_reach = next((found for found in map(self._outcome, lower) if found.stages), None)
            if times := self._search.times_the_labels(target):
                report.more_labels = ceil((times - 1) * report.items / 10) * 10
            return report
        report.guarantee = describe_guarantee(
            target, None if data.of_people else self._names[-1], data.distances
        )
        if data.of_people:
            report.reliability = reliability(*held_out_chances(data.sample, thresholds))
        return report

    def panel(self, target: float) -> Panel | None:
        """Returns the panel that keeps the target, or None if it is out of reach."""
        data, thresholds = self._data, self._search.choose(target)
        if thresholds is None:
            return None
        curves = chance_curves(data.sample, thresholds) if data.of_people else {}
        stages = {}
        for at, (run, found) in enumerate(zip(self._runs, self._stages(thresholds), strict=True)):
            if found.threshold is not None:
                setup = run.manifest
                stages[found.judge] = CalibratedStage(
                    judge=self._members[at].judge,
                    threshold=found.threshold,
                    asked=round(found.asked, 4),
                    procedure=Procedure(**setup.model_dump(include=set(Procedure.model_fields))),
                    tools=list(setup.tools),
                    file_tools=setup.file_tools,
                    plan=setup.plan or "",
                    plan_given=setup.plan_given,
                    pairs=setup.debias,
                    fingerprints=fingerprints(setup),
                    chance=[(confidence, round(chance, 4)) for confidence, chance in curves.get(at, [])],
                )
        rubric = self._runs[0].manifest.rubric
        guarantee = Guarantee(
            agreement=target,
            of_people=data.of_people,
            items=len(data.sample),
            rubric=rubric.name,
            rubric_fingerprint=rubric_fingerprint(rubric),
            criteria=data.distances,
            last_judge=self._names[-1],
            last_judge_cost=self._costs[-1],
            stages=stages,
        )
        members = [
            member.model_copy(
                update={
                    "name": None if name == member.judge else name,
                    "stage": stage,
                    "weight": float(name in stages),
                }
            )
            for stage, (name, member) in enumerate(zip(self._names, self._members, strict=True), 1)
        ]
        guarantee.checksum = guarantee.expected_checksum()
        return Panel(members=members, people=True, guarantee=guarantee)

    def _outcome(self, target: float) -> Outcome:
        if (thresholds := self._search.choose(target)) is None:
            return Outcome(target=target)
        stages = self._stages(thresholds)
        asked = [(stage.asked, cost) for stage, cost in zip(stages, self._costs, strict=True) if stage.asked]
        costs = [share * cost for share, cost in asked if cost is not None]
        return Outcome(
            target=target,
            stages=stages,
            agreement=self._data.sample.kept(thresholds)[0].mean(),
            decided=min(sum(stage.decided for stage in stages), 1),
            cost=sum(costs) if len(costs) == len(asked) else None,
        )

    def _stages(self, thresholds: Floats) -> list[StageOutcome]:
        kept_by = self._data.sample.kept_by(thresholds)
        # Without people's labels, the last judge decides all that reaches it.
        every = thresholds if self._data.of_people else np.append(thresholds, 0)
        return [
            StageOutcome(
                judge=name,
                threshold=threshold if np.isfinite(threshold) else None,
                asked=(kept_by >= at).mean() if np.isfinite(threshold) else 0,
                decided=(kept_by == at).mean(),
            )
            for at, (name, threshold) in enumerate(zip(self._names, every, strict=True))
        ]

    def _notes(self) -> list[str]:
        notes = [
            f"{name} shows no confidence, so it can decide only all items or none. "
            f"Grade again with {option('samples', 5)} or {option('confidence')}."
            for name, confidence in zip(self._names, self._data.sample.confidence.T, strict=False)
            if not np.nan_to_num(confidence).any()
        ]
        if (known := [cost for cost in self._costs if cost]) != sorted(known):
            notes.append("A judge costs more than a later one. Name the cheapest run first.")
        return notes


def _check_runs(runs: Sequence[StoredRun]) -> None:
    first = runs[0].manifest
    if len({run.folder.resolve() for run in runs}) < len(runs):
        raise InputError("A run is named twice. Name each judge's run once, cheapest first.")
    for run in runs:
        setup, where = run.manifest, run.folder
        if setup.kind not in ("score", "compare"):
            raise InputError(
                f"{where} was made by `{setup.kind}`. A cascade takes runs of `score` or `compare`."
            )
        if setup.panel:
            raise InputError(
                f"{where} was graded by a panel. Name a run of each single judge, cheapest first."
            )
        if not setup.rubric.needs_judge:
            raise InputError(f"The rubric of {where} has only checks, so it needs no cascade.")
        if setup.fit and not setup.fit.startswith("built in"):
            raise InputError(
                f"{where} has fitted scores, whose fit may have seen the labels. Name the unfitted run."
            )
        if setup.revision < REVISION:
            raise InputError(
                f"{where} was graded with the prompts of an earlier Amicus, so its confidences are not those "
                f"that a new run would have. Grade the items again, with another {option('out')}."
            )
        same = {
            "command": setup.kind == first.kind,
            "rubric": rubric_fingerprint(setup.rubric) == rubric_fingerprint(first.rubric),
            "prompts": setup.prompts == first.prompts,
            option("turns"): setup.turns == first.turns,
        }
        if different := next((name for name, is_same in same.items() if not is_same), None):
            raise InputError(
                f"{runs[0].folder} and {where} differ in their {different}. Grade both in the same way."
            )
