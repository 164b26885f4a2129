"""Makes one verdict of the verdicts of a panel's judges."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from amicus.analysis.panel import combine, disagreement, pair_confidence, score_confidence
from amicus.pair import winner_of
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import PartVerdict, Score, Verdict, WrongStep


class PanelResult(NamedTuple):
    """The fields of the joint verdict, how sure the judges are if that shows, and how far they are apart."""

    fields: dict[str, Any]
    sureness: float | None
    disagreement: float


def tally_winners(verdicts: Mapping[str, Verdict], weights: Mapping[str, float]) -> PanelResult:
    """For a pair."""
    names = sorted(verdicts)
    votes, say = [_vote(verdicts[name]) for name in names], [weights[name] for name in names]
    p_a = combine(votes, say)
    agreeing = [name for name, vote in zip(names, votes, strict=True) if winner_of(vote) == winner_of(p_a)]
    speaker = max(agreeing, key=weights.__getitem__, default=None)
    reason = f"{speaker}: {verdicts[speaker].reason}" if speaker else "The judges' votes cancel out."
    fields = {"p_a": p_a, "winner": winner_of(p_a), "reason": reason}
    return PanelResult(fields, pair_confidence(p_a), disagreement(votes, say))


def tally_verdicts(
    verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
) -> PanelResult:
    """For an item. `weighted` comes from the joint scores, so no one judge fails what is required."""
    tally = _tally_criteria(verdicts, weights, rubric)
    parts = {}
    for name, part in next(iter(verdicts.values())).parts.items():
        names = (*part.scores, *part.not_applicable, *part.unjudged)
        graded = rubric.having(c for c in rubric.criteria if c.name in names)
        said = {judge: verdict.parts[name] for judge, verdict in verdicts.items()}
        parts[name] = PartVerdict(**_tally_criteria(said, weights, graded).fields, evidence=part.evidence)
    return tally._replace(
        fields=tally.fields | {"parts": parts, "first_wrong_step": _wrong_step(verdicts, weights)}
    )


def tally_scores(
    verdicts: Mapping[str, Verdict | PartVerdict], weights: Mapping[str, float], scales: Mapping[str, Scale]
) -> PanelResult:
    """The judges are as sure, and as far apart, as on the score where they do worst.

    A score is left out if most of the weight says that it does not apply. A judge that could not judge a
    criterion has no vote on it, and if none could, the panel is not sure.
    """
    scores, sureness, apart = {}, list[float | None](), [0.0]
    for name, scale in scales.items():
        names = [judge for judge in sorted(verdicts) if name in verdicts[judge].scores]
        given, say = [verdicts[judge].scores[name] for judge in names], [weights[judge] for judge in names]
        voters = [judge for judge, said in verdicts.items() if name not in said.unjudged]
        if not voters:
            sureness.append(0)
            continue
        if len(names) < len(voters):
            applies, everyone = [float(judge in names) for judge in voters], [weights[j] for j in voters]
            apart.append(disagreement(applies, everyone))
            sureness.append(pair_confidence(share := combine(applies, everyone)))
            if share < 0.5:
                continue
        if settled := [score for score in given if score.method == "check"]:
            scores[name] = settled[0]
            continue
        scores[name] = _joint_score(names, given, say, scale)
        apart.append(disagreement([_place(score, scale) for score in given], say))
        shows = len(given) > 1 or (given[0].method != "single" and given[0].distribution)
        sureness.append(score_confidence([_places(score, scale) for score in given], say) if shows else None)
    known = [sure for sure in sureness if sure is not None]
    return PanelResult({"scores": scores}, min(known, default=1) if known == sureness else None, max(apart))


def _tally_criteria(
    verdicts: Mapping[str, Verdict | PartVerdict], weights: Mapping[str, float], rubric: Rubric
) -> PanelResult:
    tally = tally_scores(
        verdicts, weights, {criterion.name: criterion.scale for criterion in rubric.criteria}
    )
    scores = tally.fields["scores"]
    # A judge whose fit is on people's scale has scores and no weighted mean.
    on_scale = all(
        said.weighted is not None or said.unjudged or not said.scores for said in verdicts.values()
    )
    values = {name: score.value for name, score in scores.items()}
    tally.fields["unjudged"] = unjudged = {
        name: "; ".join(dict.fromkeys(said.unjudged[name] for said in verdicts.values()))
        for name in rubric.by_name
        if all(name in said.unjudged for said in verdicts.values())
    }
    tally.fields["weighted"] = rubric.weighted(values, unjudged) if on_scale else None
    tally.fields["failed_required"] = rubric.failed_required(values)
    tally.fields["not_applicable"] = [name for name in rubric.by_name if name not in scores | unjudged]
    return tally


def _wrong_step(verdicts: Mapping[str, Verdict], weights: Mapping[str, float]) -> WrongStep | None:
    """The step with the most weight behind it, and of equals the earliest."""
    said = {name: found for name in sorted(verdicts) if (found := verdicts[name].first_wrong_step)}

    def standing(name: str) -> tuple[float, float]:
        step = said[name].step
        return sum(weights[other] for other in said if said[other].step == step), -(step or math.inf)

    if (name := max(said, key=standing, default=None)) is None:
        return None
    return WrongStep(step=said[name].step, reason=f"{name}: {said[name].reason}")


def _vote(verdict: Verdict) -> float:
    """A judge that contradicts itself gives a tie, whichever way its probabilities lean."""
    return 0.5 if verdict.winner == "tie" or verdict.p_a is None else verdict.p_a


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
        better=closest.better,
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
