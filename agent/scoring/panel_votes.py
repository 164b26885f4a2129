"""Combines the verdicts of a panel's judges into one, by a weighted vote."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from amicus.analysis.panel import combine, disagreement, pair_confidence, score_confidence
from amicus.pair import winner_of
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import PartVerdict, Score, Verdict, WrongStep


class PanelResult(NamedTuple):
    """The fields of the combined verdict, the panel's confidence (None if unknown) and its disagreement."""

    fields: dict[str, Any]
    confidence: float | None
    disagreement: float


def tally_winners(verdicts: Mapping[str, Verdict], weights: Mapping[str, float]) -> PanelResult:
    """Combines the judges' verdicts on a pair."""
    names = sorted(verdicts)
    votes, vote_weights = [_vote(verdicts[name]) for name in names], [weights[name] for name in names]
    p_a = combine(votes, vote_weights)
    agreeing = [name for name, vote in zip(names, votes, strict=True) if winner_of(vote) == winner_of(p_a)]
    speaker = max(agreeing, key=weights.__getitem__, default=None)
    reason = f"{speaker}: {verdicts[speaker].reason}" if speaker else "The judges' votes cancel out."
    fields = {"p_a": p_a, "winner": winner_of(p_a), "reason": reason}
    return PanelResult(fields, pair_confidence(p_a), disagreement(votes, vote_weights))


def tally_verdicts(
    verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
) -> PanelResult:
    """Combines the judges' verdicts on an item. Required criteria are tested on the combined scores."""
    result = _tally_criteria(verdicts, weights, rubric)
    parts = {}
    for name, part in next(iter(verdicts.values())).parts.items():
        names = (*part.scores, *part.not_applicable, *part.unjudged)
        graded = rubric.having(c for c in rubric.criteria if c.name in names)
        votes = {judge: verdict.parts[name] for judge, verdict in verdicts.items()}
        parts[name] = PartVerdict(**_tally_criteria(votes, weights, graded).fields, evidence=part.evidence)
    scores = result.fields["scores"]
    for name, score in scores.items():
        if given := [part.scores[name] for part in parts.values() if name in part.scores]:
            scores[name] = score.model_copy(update={"label": rubric.by_name[name].label(score, given)})
    return result._replace(
        fields=result.fields | {"parts": parts, "first_wrong_step": _wrong_step(verdicts, weights)}
    )


def tally_scores(
    verdicts: Mapping[str, Verdict | PartVerdict], weights: Mapping[str, float], scales: Mapping[str, Scale]
) -> PanelResult:
    """Combines each score. Confidence and disagreement are those of the score where they are worst.

    A score is left out if most of the weight says that it does not apply. A judge that could not judge a
    criterion has no vote on it, and if none could, the panel's confidence is 0.
    """
    scores, confidences, disagreements = {}, list[float | None](), [0.0]
    for name, scale in scales.items():
        names = [judge for judge in sorted(verdicts) if name in verdicts[judge].scores]
        given = [verdicts[judge].scores[name] for judge in names]
        vote_weights = [weights[judge] for judge in names]
        voters = [judge for judge, vote in verdicts.items() if name not in vote.unjudged]
        if not voters:
            confidences.append(0)
            continue
        if len(names) < len(voters):
            applies, everyone = [float(judge in names) for judge in voters], [weights[j] for j in voters]
            disagreements.append(disagreement(applies, everyone))
            confidences.append(pair_confidence(share := combine(applies, everyone)))
            if share < 0.5:
                continue
        if checked := [score for score in given if score.method == "check"]:
            scores[name] = checked[0]
            continue
        scores[name] = _joint_score(names, given, vote_weights, scale)
        disagreements.append(disagreement([_normalized(score, scale) for score in given], vote_weights))
        shows_confidence = len(given) > 1 or (given[0].method != "single" and given[0].distribution)
        confidences.append(
            score_confidence([_normalized_distribution(score, scale) for score in given], vote_weights)
            if shows_confidence
            else None
        )
    known = [sure for sure in confidences if sure is not None]
    return PanelResult(
        {"scores": scores}, min(known, default=1) if known == confidences else None, max(disagreements)
    )


def _tally_criteria(
    verdicts: Mapping[str, Verdict | PartVerdict], weights: Mapping[str, float], rubric: Rubric
) -> PanelResult:
    result = tally_scores(
        verdicts, weights, {criterion.name: criterion.scale for criterion in rubric.criteria}
    )
    scores = result.fields["scores"]
    # A judge whose fit is on people's scale has scores and no weighted mean.
    on_scale = all(
        vote.weighted is not None or vote.unjudged or not vote.scores for vote in verdicts.values()
    )
    result.fields["unjudged"] = unjudged = {
        name: "; ".join(dict.fromkeys(vote.unjudged[name] for vote in verdicts.values()))
        for name in rubric.by_name
        if all(name in vote.unjudged for vote in verdicts.values())
    }
    result.fields["weighted"] = rubric.weighted(scores, unjudged) if on_scale else None
    result.fields["failed_required"] = rubric.failed_required(scores)
    result.fields["not_applicable"] = [name for name in rubric.by_name if name not in scores | unjudged]
    return result


def _wrong_step(verdicts: Mapping[str, Verdict], weights: Mapping[str, float]) -> WrongStep | None:
    """Returns the step with the most weight behind it, and on a tie the earliest."""
    steps = {name: found for name in sorted(verdicts) if (found := verdicts[name].first_wrong_step)}

    def support(name: str) -> tuple[float, float]:
        step = steps[name].step
        return sum(weights[other] for other in steps if steps[other].step == step), -(step or math.inf)

    if (name := max(steps, key=support, default=None)) is None:
        return None
    return WrongStep(step=steps[name].step, reason=f"{name}: {steps[name].reason}")


def _vote(verdict: Verdict) -> float:
    """A judge that contradicts itself gives a tie, whichever way its probabilities lean."""
    return 0.5 if verdict.winner == "tie" or verdict.p_a is None else verdict.p_a


def _joint_score(names: list[str], given: list[Score], weights: list[float], scale: Scale) -> Score:
    value = combine([score.value for score in given], weights)
    if len(given) == 1:
        return given[0].model_copy(update={"reason": f"{names[0]}: {given[0].reason}"})
    label = given[0].label and scale.nearest(value, given[0].better)
    name, closest = min(
        zip(names, given, strict=True), key=lambda vote: (vote[1].label != label, abs(vote[1].value - value))
    )
    shares = [score.distribution or {scale.nearest(score.value): 1.0} for score in given]
    methods = {score.method for score in given}
    return Score(
        value=value,
        # Judges that answer once each are samples of the panel's opinion.
        method=closest.method if methods in ({"logprobs"}, {"fitted"}) else "samples",
        reason=f"{name}: {closest.reason}",
        label=label,
        distribution={
            point: mass
            for point in scale.points
            if (mass := combine([share.get(point, 0) for share in shares], weights))
        },
        better=closest.better,
    )


def _normalized(score: Score, scale: Scale) -> float:
    """Returns the judge's own score from 0 to 1. A fitted value could be on another scale."""
    return min(max(scale.share(score.own), 0), 1)


def _normalized_distribution(score: Score, scale: Scale) -> dict[float, float]:
    distribution: dict[float, float] = {}
    for point, probability in score.distribution.items():
        if (value := scale.value(point)) is not None:
            distribution[scale.share(value)] = distribution.get(scale.share(value), 0) + probability
    return distribution or {_normalized(score, scale): 1.0}
