"""Helpers for users' tests: an assertion on a verdict, and a scripted judge that needs no model."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import AIMessage, BaseMessage

from amicus.errors import InputError, unknown
from amicus.verdict import Score, Verdict, describe_unjudged, reaches

Scores = int | str | Mapping[str, int | str]

_SCORE_LINE = re.compile(r"^Score(?:-\w+)?\[(.+)\]: <", re.MULTILINE)
_OUTPUT = re.compile(r"^<(output[-\w]*)>\n(.*?)\n</\1>", re.MULTILINE | re.DOTALL)
_VERDICT_LINES = re.compile(
    r"^# The lines of your verdict\n((?:(?:Score|Step)(?:-\w+)?\[.*\n?)+)\s*\Z", re.MULTILINE
)
_MARK = re.compile(r"^Score(-\w+)\[.+\]: <", re.MULTILINE)
_PASSAGE = re.compile(r", passage \d+$")
_COMPARISON = re.compile(r"\s*([<>]=)\s*(-?\d+(?:\.\d+)?)\s*")
_NA = "N/A"


def assert_scores(
    verdict: Verdict, floors: Mapping[str, float | str] | None = None, /, **named: float | str
) -> None:
    """Fails unless each named criterion meets its bound or has exactly the given label.

    Give the bounds by criterion, as keywords or as the mapping `floors`. `weighted` takes one too. A number
    is a minimum, or a maximum where lower is better. A bound such as "<= 2" states its direction, and "N/A"
    requires that the criterion not apply. The assertion also fails if the verdict is unscored or left to
    people, if a required criterion failed, or if a named criterion is unjudged.

    Raises `AssertionError` with the reasons and the evidence. Raises `InputError` for no bound, an unknown
    criterion, or a label on a numeric scale.
    """
    __tracebackhide__ = True
    wanted = {**(floors or {}), **named}
    if not wanted:
        raise InputError("Name a criterion and its lowest score, as in assert_scores(verdict, quality=4).")
    if verdict.status == "unscored":
        problems = [f"The item is unscored: {verdict.error}"]
    else:
        problems = list(_problems(verdict, wanted))
    if verdict.for_review:
        problems.append("No stage of the cascade is sure of this item, so it is left to people.")
    if problems:
        problems += [str(verdict.first_wrong_step)] if verdict.first_wrong_step else []
        from_parts = [found for part in verdict.parts.values() for found in part.evidence]
        evidence = [found.describe_call() for found in verdict.evidence + from_parts] or ["none"]
        raise AssertionError("\n".join([*problems, "Evidence:", *evidence]))


def _problems(verdict: Verdict, wanted: Mapping[str, float | str]) -> Iterator[str]:
    scores: dict[str, Score | None] = {"weighted": None, **dict.fromkeys(verdict.not_applicable)}
    if verdict.weighted is not None:
        scores["weighted"] = Score(value=verdict.weighted, method="single", reason=verdict.headline)
    scores |= verdict.scores
    for name, bound in wanted.items():
        if name not in scores | verdict.unjudged:
            raise unknown("criterion", name, [*scores, *verdict.unjudged])
        if name in verdict.unjudged:
            yield f"{name} has no score: {verdict.unjudged[name]}"
        elif name == "weighted" and verdict.unjudged and scores[name] is None:
            yield f"weighted has no value, as there is {describe_unjudged(verdict.unjudged)}"
        elif (score := scores[name]) is None:
            yield from [f"{name} does not apply, so it is not {bound}."] * (str(bound).upper() != _NA)
        elif problem := _shortfall(score, bound):
            yield f"{name} is {problem}.\nReason: {score.reason or 'none'}"
    for name in verdict.failed_required:
        yield f"{name} is required, and failed.\nReason: {verdict.scores[name].reason or 'none'}"


def _shortfall(score: Score, bound: float | str) -> str | None:
    is_lower = score.better == "lower"
    if isinstance(bound, str) and (comparison := _COMPARISON.fullmatch(bound)):
        bound, is_lower = float(comparison[2]), comparison[1] == "<="
    if not isinstance(bound, str):
        if is_lower:
            return None if reaches(bound, score.value) else f"{score.value:g}, over {bound:g}"
        return None if reaches(score.value, bound) else f"{score.value:g}, under {bound:g}"
    if score.label is None and bound.upper() != _NA:
        raise InputError(f"'{bound}' is a label, and this scale has none. Give a number.")
    given = score.label or f"{score.value:g}"
    return None if given.lower() == bound.lower() else f"{given}, not {bound}"


class ScriptedJudge(SimpleChatModel):
    """A chat model that gives the scores it is told to: `Judge(ScriptedJudge(scores=4), rubric="summary")`.

    `scores` is one point of the scale for every criterion, a mapping from criteria to points, or a function
    from the output's text to either. The tools in `consults` are called first, and really run. If the rubric
    asks for the first wrong step, it names `wrong_step`. It works with the built-in prompts, and keeps no
    state, so the order of a batch does not matter.
    """

    scores: Scores | Callable[[str], Scores]
    reason: str = "As scripted."
    consults: Sequence[str] = ()
    wrong_step: int | None = None

    @property
    def _llm_type(self) -> str:
        return "amicus-scripted"

    def _call(self, messages: list[BaseMessage], *_: Any, **__: Any) -> str:
        # An item may contain lines like these, but it is inside tags and so cannot end the message.
        own = _VERDICT_LINES.search(messages[1].text) if messages[1:] else None
        form = own[1] if own else messages[0].text
        criteria = {line: _PASSAGE.sub("", line) for line in _SCORE_LINE.findall(form)}
        output = _OUTPUT.search("\n".join(message.text for message in messages[1:]))
        if not (criteria and output):
            return self.reason
        if self.consults and not any(isinstance(message, AIMessage) for message in messages):
            return "\n".join(f"Call: {tool}" for tool in self.consults)
        given = self.scores(output[2]) if callable(self.scores) else self.scores
        scores = given if isinstance(given, Mapping) else dict.fromkeys(criteria.values(), given)
        if missing := [name for name in dict.fromkeys(criteria.values()) if name not in scores]:
            raise InputError(f"The ScriptedJudge has no score for {', '.join(missing)}. Add it to `scores`.")
        mark = "".join(_MARK.findall(f"{form}\n{messages[0].text}")[-1:])
        lines = [f"Step{mark}[first wrong]: {self.wrong_step or 'none'}"] * ("[first wrong]" in form)
        lines += [f"Score{mark}[{line}]: {scores[name]}" for line, name in criteria.items()]
        return "\n".join(f"{self.reason}\n{line}" for line in lines)
