"""From the scores of an item's turns or passages to its own."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from amicus.criterion import Criterion
from amicus.verdict import Part, Score


def rolled_up(
    parts: Mapping[str, Part], criteria: Iterable[Criterion]
) -> tuple[dict[str, Score], dict[str, str]]:
    """The mean over the parts that a criterion applies to, with the reason of the worst; and the unjudged.

    A required criterion must hold throughout, so it gets the worst part's score. One that is unjudged in any
    part is unjudged in the whole, since a mean of the other parts would pass for it.
    """
    scores, unjudged = {}, {}
    for criterion in criteria:
        name = criterion.name
        if causes := [part.unjudged[name] for part in parts.values() if name in part.unjudged]:
            unjudged[name] = causes[0]
        elif given := {place: part.scores[name] for place, part in parts.items() if name in part.scores}:
            scores[name] = _joint(given, criterion)
    return scores, unjudged


def _joint(given: Mapping[str, Score], criterion: Criterion) -> Score:
    place, worst = min(given.items(), key=lambda entry: criterion.merit(entry[1].value))
    if criterion.required:
        return worst.model_copy(update={"reason": f"The worst of {len(given)}, {place}: {worst.reason}"})
    value = fmean(score.value for score in given.values())
    return Score(
        value=value,
        method=worst.method,
        reason=f"The mean of {len(given)}. The worst, {place}: {worst.reason}",
        label=worst.label and criterion.scale.nearest(value),
        judged=None if worst.judged is None else fmean(score.own for score in given.values()),
    )
