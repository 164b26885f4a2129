"""What a verdict's scores come to, under the rubric that they were given by."""

from statistics import fmean

from amicus.criterion import Criterion
from amicus.eval_runs.results.slim_records import SlimScore, SlimVerdict
from amicus.evidence import Evidence
from amicus.scale import Scale
from amicus.verdict import Score, Verdict

# So that it is averaged, bounded and compared as any criterion is.
WEIGHTED = Criterion(name="weighted", definition="All criteria together.", scale=Scale.model_validate("0-1"))


AnyVerdict = Verdict | SlimVerdict


def value_of(criterion: Criterion, verdict: AnyVerdict) -> float | None:
    """None if the item is unscored, or the criterion is unjudged or does not apply to it."""
    if criterion is WEIGHTED:
        return verdict.weighted
    return score.value if (score := verdict.scores.get(criterion.name)) else None


def is_unjudged(criterion: Criterion, verdict: AnyVerdict) -> bool:
    """Whether a scored item has no value for a criterion that applies to it."""
    if criterion is WEIGHTED:
        return bool(verdict.unjudged) and verdict.weighted is None
    return criterion.name in verdict.unjudged


def point_of(criterion: Criterion, verdict: AnyVerdict) -> float | None:
    """The value with labels at face value: with logprobs, a sure pass is worth only 0.99."""
    if criterion.scale.kind == "numeric" or not (whole := verdict.scores.get(criterion.name)):
        return value_of(criterion, verdict)
    points = criterion.scale.points
    # The label of a mean of turns is only the nearest one, which would hide a turn that failed.
    if verdict.parts and not criterion.required and (parts := _of_parts(criterion, verdict)):
        return fmean(points.get(score.label or "", score.value) for score in parts)
    return points.get(whole.label or "", whole.value)


def has_passed(criterion: Criterion, verdict: AnyVerdict) -> bool:
    point = point_of(criterion, verdict)
    return point is not None and criterion.passes(point) and not fails_in_part(criterion, verdict)


def fails_in_part(criterion: Criterion, verdict: AnyVerdict) -> bool:
    """Between just two points every turn or passage must pass, since most of a pass is none."""
    parts = _of_parts(criterion, verdict) if len(criterion.scale.points) == 2 else []
    return not all(criterion.passes(score.value) for score in parts)


def _of_parts(criterion: Criterion, verdict: AnyVerdict) -> list[Score | SlimScore]:
    return [part.scores[criterion.name] for part in verdict.parts.values() if criterion.name in part.scores]


def evidence_of(verdict: Verdict) -> list[Evidence]:
    """With that of its turns."""
    return [*verdict.evidence, *(found for part in verdict.parts.values() for found in part.evidence)]
