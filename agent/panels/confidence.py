"""What a cascade's guarantee is about: how sure a judge is of a verdict, and whether a label agrees with it.

`amicus cascade` and the runs that apply its panel file both call these functions, so a run applies the same
confidence that was calibrated.
"""

from collections.abc import Mapping
from math import fsum

from amicus.criterion import Criterion
from amicus.item import Row
from amicus.pair import Winner
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Score, Verdict, reaches

# The winner of a pair, or an item's value by criterion, where None means N/A.
Label = Winner | Mapping[str, float | None]
# By name, each criterion that the guarantee covers, and how far a score may be from its label.
Covered = Mapping[str, tuple[Criterion, float]]


def default_distance(scale: Scale) -> float:
    """A quarter of a numeric scale in whole points, such as 1 on 1-5. Labels must be the same."""
    return (scale.high - scale.low) // 4 if scale.kind == "numeric" else 0


def covered_criteria(rubric: Rubric, row: Row, distances: Mapping[str, float]) -> Covered:
    """Returns the criteria in `distances`, and the row's own. Raises `Unscorable` if those are invalid."""
    return {
        c.name: (c, distances.get(c.name, default_distance(c.scale)))
        for c in rubric.for_item(row).judged.criteria
        if c.name in distances or c.name not in rubric.by_name
    }


def confidence_of(verdict: Verdict, covered: Covered) -> float | None:
    """Returns the probability that the judge itself gives to a label that would agree with its verdict.

    It is that of the least sure criterion, turn or passage, and 0 if the judge shows none. It is None if the
    verdict is incomplete, and so cannot be kept.
    """
    if verdict.status == "unscored" or covered.keys() & verdict.unjudged.keys():
        return None
    if verdict.p_a is not None:
        return 0 if verdict.winner == "tie" else max(verdict.p_a, 1 - verdict.p_a)
    confidences = []
    for name, (criterion, distance) in covered.items():
        parts = [part.scores[name] for part in verdict.parts.values() if name in part.scores]
        scores = parts or ([verdict.scores[name]] if name in verdict.scores else [])
        confidences += [_score_confidence(score, criterion.scale, distance) for score in scores]
    return min(confidences, default=0)


def agrees(verdict: Verdict, label: Label, covered: Covered) -> bool:
    """Whether the verdict names the label's winner, or is close enough on every criterion that it has."""
    if isinstance(label, str):
        return verdict.winner == label
    given = values_of(verdict, covered)
    return all(
        name in given and _is_close(given[name], label[name], criterion.scale, distance)
        for name, (criterion, distance) in covered.items()
        if name in label
    )


def values_of(verdict: Verdict, covered: Covered) -> dict[str, float | None]:
    """Returns a verdict's scores in the form of a label."""
    scores = {name: score for name, score in verdict.scores.items() if name in covered}
    values = {name: _value(score, covered[name][0].scale) for name, score in scores.items()}
    return dict.fromkeys(covered.keys() & verdict.not_applicable) | values


def _value(score: Score, scale: Scale) -> float:
    return scale.points.get(score.label or "", score.value)


def _score_confidence(score: Score, scale: Scale, distance: float) -> float:
    if score.distribution:
        value = _value(score, scale)
        close = (
            p
            for point, p in score.distribution.items()
            if _is_close(value, scale.value(point), scale, distance)
        )
        return min(fsum(close), 1)
    if score.method == "fitted" and len(scale.points) == 2:
        return 0.5 + min(abs(scale.share(score.value) - 0.5), 0.5)
    return 1 if score.method == "check" else score.confidence or 0


def _is_close(one: float | None, other: float | None, scale: Scale, distance: float) -> bool:
    if one is None or other is None:
        return one is other
    if distance:
        return reaches(distance, abs(one - other))
    # A label halfway between two points, as when two raters differ, agrees with neither.
    point = scale.points[scale.nearest(one)]
    return all(abs(other - point) < abs(other - rest) for rest in scale.points.values() if rest != point)
