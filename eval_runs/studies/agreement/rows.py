"""Pairs a run's scores with their human labels, one criterion at a time."""

from collections.abc import Iterable
from dataclasses import replace

from amicus.criterion import Criterion
from amicus.eval_runs.results.score_values import has_passed, part_scores
from amicus.eval_runs.store.criteria import OWN_CRITERIA, pooled
from amicus.eval_runs.studies.agreement.labels import Labelled, to_number
from amicus.eval_runs.studies.review.labels import ReviewLabels
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Verdict

# The scale on which criteria with different scales are pooled.
SHARE = Scale.model_validate("0-1")
# How many items a report lists on which the judge and people differ.
DISAGREEMENTS = 5


def rows_of(labels: ReviewLabels, rubric: Rubric, name: str) -> tuple[list[Labelled], Scale]:
    """Returns a criterion's labelled rows, and the scale of their scores.

    Items' own criteria with different scales are pooled as shares of their scales.
    """
    label_scale = labels.scales[name]
    found = [
        (criterion.scale, _row(item, verdict, criterion, rubric, labels, name))
        for item, verdict in labels.entries
        for criterion in pooled(rubric, item)[name]
    ]
    scales = [scale for scale, _ in found] if name == OWN_CRITERIA else [rubric.by_name[name].scale]
    if scales and all(scale == scales[0] for scale in scales):
        return [row for _, row in found], scales[0]
    return [_as_shares(row, scale, keep_labels=bool(label_scale)) for scale, row in found], SHARE


def judges_evidence(verdict: Verdict, rubric: Rubric) -> Iterable[Evidence]:
    """Returns a verdict's evidence without that of checks, whose tools may each have several setups."""
    checks = {criterion.check.tool.partition(":")[0] for criterion in rubric.criteria if criterion.check}
    left_out = {"signal", *checks} if checks else checks
    return [evidence for evidence in verdict.evidence if evidence.tool not in left_out]


def _row(
    item: Item, verdict: Verdict, criterion: Criterion, rubric: Rubric, labels: ReviewLabels, pool: str
) -> Labelled:
    name, scale = criterion.name, labels.scales[pool] or criterion.scale
    score, ratings = verdict.scores.get(name), item.ratings.get(name, [])
    given = [rating for rating in ratings if rating is not None]
    label = item.human.get(name, sum(given) / len(given) if given else "")
    # A call with arguments measured only a part of the item, so it is left out.
    evidence = judges_evidence(verdict, rubric)
    tools = {e.tool: e.value for e in evidence if e.value is not None and not e.arguments}
    return Labelled(
        id=f"{verdict.id}, {name}" if pool == OWN_CRITERIA else verdict.id,
        score=score.value if score else None,
        human=to_number(label, scale, f"Item '{verdict.id}', field 'human.{name}'"),
        group=item.group_key,
        system=item.system,
        ratings=ratings,
        tools={} if pool == OWN_CRITERIA else item.signals | tools,
        reason=score.reason if score else "",
        applies=labels.applies(verdict, name),
        point=point_given(criterion, verdict) if score else None,
    )


def point_given(criterion: Criterion, verdict: Verdict) -> float | None:
    """Returns the point that passes or fails as the score does. It is None on a range of numbers."""
    points = criterion.scale.points
    if len(points) == 2:
        return next(p for p in points.values() if criterion.passes(p) == has_passed(criterion, verdict))
    label = criterion.label(verdict.scores[criterion.name], part_scores(criterion, verdict))
    return None if label is None else points[label]


def _as_shares(row: Labelled, scale: Scale, keep_labels: bool) -> Labelled:
    def share(value: float | None) -> float | None:
        return None if value is None else scale.share(value)

    row = replace(row, score=share(row.score), point=share(row.point))
    return row if keep_labels else replace(row, human=share(row.human), ratings=[*map(share, row.ratings)])
