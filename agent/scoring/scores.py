"""Turns replies into scores: weighted by token probabilities, averaged over samples, or as stated."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from amicus.agent.models.logprobs import Token
from amicus.agent.models.reply_format import UNKNOWN, ReplyFormat
from amicus.agent.models.request import Request
from amicus.agent.scoring.probabilities import read_probabilities
from amicus.agent.scoring.reply_parser.parser import Unreadable, parse_reply
from amicus.agent.scoring.reply_parser.tool_calls import find_calls, parse_arguments
from amicus.events import Call, Reply
from amicus.verdict import Score, WrongStep


class Answers(NamedTuple):
    """A reply's scores, and its reason for each slot that it answered `unknown`. N/A is in neither."""

    scores: dict[str, Score]
    unknown: dict[str, str]


def interpret(request: Request, reply: Reply, tokens: Sequence[Token]) -> Reply:
    """Adds to a reply the tool calls in its text and the probabilities of its scores.

    This is done before a reply is stored, because its tokens are many times its size and are not kept.
    """
    calls = [
        Call(id=call.id, name=call.name, arguments=parse_arguments(call.arguments)) for call in reply.calls
    ]
    if not calls and request.tools:
        calls = find_calls(reply.text, [tool["function"]["name"] for tool in request.tools])
    odds = (
        read_probabilities(reply.text, tokens, request.form)
        if request.form and request.logprobs and tokens
        else {}
    )
    return reply.model_copy(update={"calls": calls, "odds": odds})


def read_scores(reply: Reply, form: ReplyFormat) -> Answers:
    """Returns what the judge answered for each slot. Raises `Unreadable`."""
    answers = parse_reply(reply.text, form, reply.cut_short)
    scores, unknown = {}, {}
    for slot in form.slots:
        points, (point, reason) = slot.scale.points, answers[slot.name]
        if point not in points:
            if point == UNKNOWN:
                unknown[slot.name] = reason
            continue
        odds = reply.odds.get(slot.name, {})
        # A rank's probabilities depend on the ranks written before it, so their means would be no ranking.
        # Stored probabilities that leave out the stated point were taken from the wrong tokens.
        if form.is_ranking or not odds.get(point) or not odds.keys() <= points.keys():
            odds = {}
        scores[slot.name] = Score(
            value=sum(points[label] * share for label, share in odds.items()) if odds else points[point],
            method="logprobs" if odds else "single",
            reason=reason,
            label=None if slot.scale.kind == "numeric" else point,
            distribution=odds,
        )
    return Answers(scores, unknown)


def read_wrong_step(reply: Reply, form: ReplyFormat) -> WrongStep | None:
    """Returns the first wrong step that a readable reply names, or None if it has no such line."""
    if not form.step or not (answer := parse_reply(reply.text, form, reply.cut_short).get(form.step.name)):
        return None
    if answer.point == UNKNOWN:
        return None
    return WrongStep(step=int(form.step.scale.points.get(answer.point, 0)) or None, reason=answer.reason)


def is_readable(reply: Reply, form: ReplyFormat) -> bool:
    """Whether the reply holds a whole verdict."""
    with contextlib.suppress(Unreadable):
        return bool(parse_reply(reply.text, form, reply.cut_short))
    return False


def with_samples(first: Answers, replies: Sequence[Reply], form: ReplyFormat) -> Answers:
    """Replaces each stated score by the mean of the readable samples.

    A majority decides on N/A. `unknown` stands if the first reply gives it, or at least half of the samples.
    """
    samples = [first, *(read_scores(reply, form) for reply in replies if is_readable(reply, form))]
    scores, unknown = dict(first.scores), {}
    for slot in form.slots:
        votes = [sample.scores for sample in samples if slot.name not in sample.unknown]
        drawn = [vote[slot.name] for vote in votes if slot.name in vote]
        if slot.name in first.unknown or 2 * len(votes) <= len(samples):
            scores.pop(slot.name, None)
            unknown[slot.name] = next(s.unknown[slot.name] for s in samples if slot.name in s.unknown)
        elif 2 * len(drawn) < len(votes):
            scores.pop(slot.name, None)
        elif len(votes) == 1:
            scores[slot.name] = drawn[0]
        elif slot.name not in scores or scores[slot.name].method == "single":
            mean = fmean(score.value for score in drawn)
            counts = Counter(slot.scale.nearest(score.value) for score in drawn)
            commonest = [point for point, count in counts.items() if count == max(counts.values())]
            given = None if slot.scale.kind == "numeric" else slot.scale.nearest(mean, slot.better, commonest)
            scores[slot.name] = Score(
                value=mean,
                method="samples",
                reason=min(drawn, key=lambda score: (score.label != given, abs(score.value - mean))).reason,
                label=given,
                distribution={
                    label: counts[label] / len(drawn) for label in slot.scale.points if counts[label]
                },
            )
    return Answers(scores, unknown)
