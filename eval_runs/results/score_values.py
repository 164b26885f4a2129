"""Reads one criterion's value from a verdict, and decides whether it passes."""

from statistics import fmean

from amicus.criterion import Criterion
from amicus.eval_runs.results.slim_records import SlimScore, SlimVerdict
from amicus.evidence import Evidence
from amicus.scale import Scale
from amicus.verdict import Score, Verdict

# The weighted overall score as a criterion, so that summaries, gates and diffs treat it like any other.
WEIGHTED = Criterion(name="weighted", definition="All criteria together.", scale=Scale.model_validate("0-1"))


AnyVerdict = Verdict | SlimVerdict


def value_of(criterion: Criterion, verdict: AnyVerdict) -> float | None:
    """Returns the criterion's score, or None if it is missing or does not apply to the item."""
    if criterion is WEIGHTED:
        return verdict.weighted
    return score.value if (score := verdict.scores.get(criterion.name)) else None


def is_unjudged(criterion: Criterion, verdict: AnyVerdict) -> bool:
    """Whether the item was scored, but has no score for this criterion although it applies."""
    if criterion is WEIGHTED:
        return bool(verdict.unjudged) and verdict.weighted is None
    return criterion.name in verdict.unjudged


def point_of(criterion: Criterion, verdict: AnyVerdict) -> float | None:
    """Returns the value of the label that the judge chose, or the score itself on a numeric scale.

    The two differ with logprobs, where the score of a confident pass may be only 0.99.
    """
    if criterion.scale.kind == "numeric" or not (whole := verdict.scores.get(criterion.name)):
        return value_of(criterion, verdict)
    points = criterion.scale.points
    # The label of a mean of turns is only the nearest one, which would hide a turn that failed.
    if verdict.parts and not criterion.required and (parts := _part_scores(criterion, verdict)):
        return fmean(points.get(score.label or "", score.value) for score in parts)
    return points.get(whole.label or "", whole.value)


def has_passed(criterion: Criterion, verdict: AnyVerdict) -> bool:
    """Whether the verdict has a passing score for the criterion."""
    point = point_of(criterion, verdict)
    return point is not None and criterion.passes(point) and not fails_in_part(criterion, verdict)


def fails_in_part(criterion: Criterion, verdict: AnyVerdict) -> bool:
    """Whether any turn or passage fails a criterion with a two-point scale, on which all must pass."""
    parts = _part_scores(criterion, verdict) if len(criterion.scale.points) == 2 else []
    return not all(criterion.passes(score.value) for score in parts)


def _part_scores(criterion: Criterion, verdict: AnyVerdict) -> list[Score | SlimScore]:
    return [part.scores[criterion.name] for part in verdict.parts.values() if criterion.name in part.scores]


def evidence_of(verdict: Verdict) -> list[Evidence]:
    """Returns the verdict's evidence together with that of its turns and passages."""
    return [*verdict.evidence, *(found for part in verdict.parts.values() for found in part.evidence)]
