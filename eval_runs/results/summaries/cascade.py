"""The summary of a run that was graded in stages: each stage's share and cost, and what is left to people."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from amicus.agent.panels.confidence import Covered, Label, agrees, covered_criteria
from amicus.agent.setup import PanelSetup
from amicus.analysis.resamples import codes
from amicus.analysis.thresholds import Counts
from amicus.errors import InputError, Unscorable
from amicus.eval_runs.results.score_values import AnyVerdict
from amicus.eval_runs.store.reviews import Review, by_item, mean_scores, most_chosen, reviews_of
from amicus.eval_runs.store.run import StoredRun
from amicus.item import Item, Row
from amicus.pair import Pair
from amicus.rubric import Rubric
from amicus.usage import Charge, confirmed_cost
from amicus.verdict import Score, Verdict

# The chance that one check reports a contradiction of a guarantee that holds.
_FALSE_ALARM = 0.05


class StageFigures(BaseModel):
    """How many items a stage was asked about, how many it decided, and what it cost in dollars."""

    stage: int
    judges: list[str]
    asked: int
    decided: int
    share: float
    cost: float | None


class GuaranteeCheck(BaseModel):
    """How many kept verdicts people have labelled, and how many agree with their label.

    They contradict the guarantee if so few agree that the target is above their 95% upper bound.
    """

    labelled: int
    agreed: int
    contradicts: bool


class CascadeSummary(BaseModel):
    """A run's stages. Of the items that are left `for_review`, people have `reviewed` some.

    `saving` is the share of `last_stage_alone` that was not spent. That is an estimate, in dollars, of
    asking only the last stage about every item. `check` tests the guarantee on random reviews, and
    `label_check` on the rows' own `human` and `ratings`.
    """

    stages: list[StageFigures]
    for_review: int
    reviewed: int
    last_stage_alone: float | None
    saving: float | None
    guarantee: str | None
    check: GuaranteeCheck | None
    label_check: GuaranteeCheck | None

    @property
    def checks(self) -> dict[str, GuaranteeCheck]:
        """The checks that could be made, by the source of their labels."""
        found = {"random reviews": self.check, "the run's labels": self.label_check}
        return {source: check for source, check in found.items() if check}

    @property
    def contradiction(self) -> str | None:
        """A warning if random reviews or the run's labels contradict the guarantee."""
        found = "".join(
            f"{source.capitalize()} contradict the guarantee: {check.agreed:,} of {check.labelled:,} kept "
            "verdicts agree with them. "
            for source, check in self.checks.items()
            if check.contradicts
        )
        return f"{found}Calibrate again, on a random sample of these items." if found else None


@dataclass
class StageCounter:
    """Counts a cascade's verdicts by stage, a page at a time."""

    run: StoredRun
    panel: PanelSetup
    _asked: Counter[int] = field(default_factory=Counter)
    _decided: Counter[int] = field(default_factory=Counter)
    _for_review: int = 0

    def extend(self, verdicts: Iterable[AnyVerdict]) -> None:
        """Adds verdicts to the counts."""
        stages = {member.name: member.stage for member in self.panel.members}
        for verdict in verdicts:
            self._asked.update({stages[name] for name in (*verdict.votes, *verdict.missing)})
            if verdict.for_review:
                self._for_review += 1
            elif verdict.votes:
                self._decided[max(stages[name] for name in verdict.votes)] += 1

    def summary(self, ids: Collection[str], charges: Collection[Charge]) -> CascadeSummary:
        """Returns the summary of the items in `ids`, which were added. `charges` are theirs."""
        numbers = sorted({member.stage for member in self.panel.members})
        stages = [self._stage(number, len(ids), charges) for number in numbers]
        guarantee, last = self.panel.guarantee, stages[-1]
        each = guarantee.last_judge_cost if guarantee else None
        if last.asked and last.cost and (not guarantee or last.judges == [guarantee.last_judge]):
            each = last.cost / last.asked
        alone, cost = each and each * stages[0].asked, confirmed_cost(charges)
        reviewed = _reviewed(self.run, set(ids))
        check = label_check = None
        if guarantee and guarantee.of_people:
            drawn = (_Labelled(e.row.group_key, e.verdict, e.random_label, e.covered) for e in reviewed)
            check = _check(drawn, guarantee.agreement)
            label_check = _check(_own_labels(self.run, set(ids), guarantee.criteria), guarantee.agreement)
        return CascadeSummary(
            stages=stages,
            for_review=self._for_review,
            reviewed=sum(entry.settles for entry in reviewed),
            last_stage_alone=alone,
            saving=1 - cost / alone if alone and cost is not None else None,
            guarantee=guarantee.statement if guarantee else None,
            check=check,
            label_check=label_check,
        )

    def _stage(self, number: int, items: int, charges: Collection[Charge]) -> StageFigures:
        judges = [member.name for member in self.panel.members if member.stage == number]
        return StageFigures(
            stage=number,
            judges=judges,
            asked=self._asked[number],
            decided=self._decided[number],
            share=self._decided[number] / max(items, 1),
            cost=confirmed_cost(
                [charge for charge in charges if self.panel.member_of(charge.thread) in judges]
            ),
        )


def label_of(reviews: Sequence[Review]) -> Label:
    """Returns the label that one row's reviews add up to. It is empty if there are none."""
    not_applicable = dict.fromkeys(name for review in reviews for name in review.not_applicable)
    return most_chosen(reviews) or not_applicable | mean_scores(reviews)


@dataclass(frozen=True)
class _Reviewed:
    """A reviewed row, with the criteria on which the cascade decides."""

    row: Row
    verdict: Verdict
    reviews: list[Review]
    covered: Covered

    @property
    def settles(self) -> bool:
        """Whether it was left to people, and they have answered all that was open."""
        label = label_of(self.reviews)
        return self.verdict.for_review and (isinstance(label, str) or self.covered.keys() <= label.keys())

    @property
    def random_label(self) -> Label:
        """The label from its random reviews, on the covered criteria. Empty if it has none."""
        label = label_of([review for review in self.reviews if review.random])
        return label if isinstance(label, str) else {n: v for n, v in label.items() if n in self.covered}


def _reviewed(run: StoredRun, ids: Collection[str] | None = None) -> list[_Reviewed]:
    manifest, found = run.manifest, []
    guarantee = manifest.panel and manifest.panel.guarantee
    distances = guarantee.criteria if guarantee else dict.fromkeys(manifest.rubric.by_name, 0.0)
    for id_, reviews in by_item(reviews_of(run)).items():
        if ids is None or id_ in ids:
            # The row may be of an earlier input, or have no valid criteria.
            with suppress(InputError, Unscorable):
                row, verdict = run[id_]
                found.append(
                    _Reviewed(row, verdict, reviews, covered_criteria(manifest.rubric, row, distances))
                )
    return found


class _Labelled(NamedTuple):
    group: str
    verdict: Verdict
    label: Label
    covered: Covered


def _own_labels(run: StoredRun, ids: Collection[str], distances: Mapping[str, float]) -> Iterator[_Labelled]:
    """Yields the rows in `ids` that have `human` or `ratings`. A label that is off its scale is left out."""
    for row, verdict in run:
        if verdict.id not in ids:
            continue
        if isinstance(row, Pair) and row.human:
            yield _Labelled(row.group_key, verdict, row.human, {})
        elif isinstance(row, Item) and (row.human or row.ratings) and verdict.status == "scored":
            covered = covered_criteria(run.manifest.rubric, row, distances)
            item, label = row.labelled_as(covered), {}
            for name, (criterion, _) in covered.items():
                ratings = [rating for rating in item.ratings.get(name, []) if rating is not None]
                written = item.human.get(name, fmean(ratings) if ratings else "")
                if (value := criterion.scale.value(written)) is not None:
                    label[name] = value
            yield _Labelled(row.group_key, verdict, label, covered)


def _check(labelled: Iterable[_Labelled], target: float) -> GuaranteeCheck | None:
    kept = [
        (entry.group, agrees(entry.verdict, entry.label, entry.covered))
        for entry in labelled
        if entry.verdict.votes and not entry.verdict.for_review and entry.label
    ]
    if not kept:
        return None
    agreed = np.array([does_agree for _, does_agree in kept])
    counts = Counts.of(agreed, codes([group for group, _ in kept]))
    return GuaranteeCheck(
        labelled=len(kept), agreed=agreed.sum(), contradicts=counts.upper_bound(_FALSE_ALARM) < target
    )


def settled_verdicts(run: StoredRun) -> dict[str, Verdict]:
    """Returns the verdicts that were left to people and have been reviewed, with the reviewers' scores."""
    if not (run.manifest.panel and run.manifest.panel.people):
        return {}
    return {
        entry.verdict.id: _with_scores(entry.verdict, label, run.manifest.rubric.for_item(entry.row))
        for entry in _reviewed(run)
        if entry.settles and not isinstance(label := label_of(entry.reviews), str)
    }


def _with_scores(verdict: Verdict, label: Mapping[str, float | None], rubric: Rubric) -> Verdict:
    if verdict.status == "unscored":
        return verdict
    settled = verdict.model_copy(deep=True)
    for scores in (settled.scores, *(part.scores for part in settled.parts.values())):
        for name in label:
            scores.pop(name, None)
    settled.scores |= {
        n: Score(value=value, method="single") for n, value in label.items() if value is not None
    }
    settled.unjudged = {name: cause for name, cause in verdict.unjudged.items() if name not in label}
    settled.weighted = rubric.weighted(settled.scores, settled.unjudged)
    settled.failed_required = rubric.failed_required(settled.scores)
    return settled
