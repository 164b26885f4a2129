"""Reads one criterion's value from a verdict, and decides whether it passes."""

from amicus.criterion import Criterion
from amicus.eval_runs.results.slim_records import SlimScore, SlimVerdict
from amicus.evidence import Evidence
from amicus.scale import Scale
from amicus.verdict import PartVerdict, Score, Verdict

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
    """Returns the `Criterion.point` of the verdict's score, or None if it has none."""
    if criterion.scale.kind == "numeric" or not (score := verdict.scores.get(criterion.name)):
        return value_of(criterion, verdict)
    return criterion.point(score, part_scores(criterion, verdict))


def has_passed(criterion: Criterion, graded: AnyVerdict | PartVerdict) -> bool:
    """Whether a verdict, or one of its parts, has a passing score for the criterion."""
    score = graded.weighted if criterion is WEIGHTED else graded.scores.get(criterion.name)
    return score is not None and criterion.passes(score, part_scores(criterion, graded))


def part_scores(criterion: Criterion, graded: AnyVerdict | PartVerdict) -> list[Score | SlimScore]:
    """Returns the criterion's scores on the verdict's turns or passages."""
    parts = () if isinstance(graded, PartVerdict) or not graded.parts else graded.parts.values()
    return [part.scores[criterion.name] for part in parts if criterion.name in part.scores]


def evidence_of(verdict: Verdict) -> list[Evidence]:
    """Returns the verdict's evidence together with that of its turns and passages."""
    return [*verdict.evidence, *(found for part in verdict.parts.values() for found in part.evidence)]
