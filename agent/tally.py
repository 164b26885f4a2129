"""Makes one verdict of the verdicts of a panel's judges."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from amicus.analysis.panel import combine, disagreement, pair_sureness, score_sureness
from amicus.pair import winner_of
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Score, Verdict


class Tally(NamedTuple):
    """The fields of the joint verdict. `sureness` is None where nothing shows how sure the judges are."""

    fields: dict[str, Any]
    sureness: float | None


def tally(verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric) -> Tally:
    names = sorted(verdicts)
    said, say = [verdicts[name] for name in names], [weights[name] for name in names]
    return _of_scores(names, said, say, rubric) if said[0].p_a is None else _of_pair(names, said, say)


def spread(verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric) -> float:
    """How far the judges are apart: on a pair, or on the criterion where they differ most."""
    said, say = list(verdicts.values()), [weights[name] for name in verdicts]
    if said[0].p_a is not None:
        return disagreement([_vote(verdict) for verdict in said], say)
    return max(
        disagreement([_place(verdict.scores[c.name], c.scale) for verdict in said], say)
        for c in rubric.criteria
    )


def _vote(verdict: Verdict) -> float:
    """A judge that contradicts itself gives a tie, whichever way its probabilities lean."""
    return 0.5 if verdict.winner == "tie" or verdict.p_a is None else verdict.p_a


def _of_pair(names: list[str], said: list[Verdict], weights: list[float]) -> Tally:
    votes = [_vote(verdict) for verdict in said]
    p_a = combine(votes, weights)
    agreeing = [i for i, vote in enumerate(votes) if winner_of(vote) == winner_of(p_a)]
    speaker = max(agreeing, key=weights.__getitem__, default=None)
    reason = (
        "The judges' votes cancel out." if speaker is None else f"{names[speaker]}: {said[speaker].reason}"
    )
    return Tally({"p_a": p_a, "winner": winner_of(p_a), "reason": reason}, pair_sureness(p_a))


def _of_scores(names: list[str], said: list[Verdict], weights: list[float], rubric: Rubric) -> Tally:
    scores, sureness = {}, []
    for criterion in rubric.criteria:
        given, scale = [verdict.scores[criterion.name] for verdict in said], criterion.scale
        scores[criterion.name] = _joint_score(names, given, weights, scale)
        if len(given) > 1 or (given[0].method != "single" and given[0].distribution):
            sureness.append(score_sureness([_places(score, scale) for score in given], weights))
    totals = [verdict.weighted for verdict in said if verdict.weighted is not None]
    weighted = combine(totals, weights) if len(totals) == len(said) else None
    known = len(sureness) == len(scores)
    return Tally({"scores": scores, "weighted": weighted}, min(sureness) if known else None)


def _joint_score(names: list[str], given: list[Score], weights: list[float], scale: Scale) -> Score:
    value = combine([score.value for score in given], weights)
    name, closest = min(zip(names, given, strict=True), key=lambda entry: abs(entry[1].value - value))
    if len(given) == 1:
        return closest.model_copy(update={"reason": f"{name}: {closest.reason}"})
    shares = [score.distribution or {scale.nearest(score.value): 1.0} for score in given]
    methods = {score.method for score in given}
    return Score(
        value=value,
        # Judges that answer once each are samples of the panel's opinion.
        method=closest.method if methods in ({"logprobs"}, {"fitted"}) else "samples",
        reason=f"{name}: {closest.reason}",
        label=closest.label and scale.nearest(value),
        distribution={
            point: mass
            for point in scale.points
            if (mass := combine([share.get(point, 0) for share in shares], weights))
        },
        weak=all(score.weak for score in given),
    )


def _place(score: Score, scale: Scale) -> float:
    """A fitted value may be on people's scale, so the judge's own is used."""
    return min(max(scale.share(score.own), 0), 1)


def _places(score: Score, scale: Scale) -> dict[float, float]:
    places: dict[float, float] = {}
    for point, probability in score.distribution.items():
        if (value := scale.value(point)) is not None:
            places[scale.share(value)] = places.get(scale.share(value), 0) + probability
    return places or {_place(score, scale): 1.0}
