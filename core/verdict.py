"""The judge's result for one item."""

from collections.abc import Mapping
from functools import partial
from operator import eq
from typing import Any, Literal

from pydantic import BaseModel, Field, FiniteFloat

from amicus.evidence import Evidence
from amicus.notebook_html import element, evidence_html, table
from amicus.pair import Winner
from amicus.usage import Usage

Method = Literal["logprobs", "samples", "single", "fitted", "check"]
METHOD_WORDS: dict[str, str] = {
    "logprobs": "token probabilities",
    "samples": "several replies",
    "single": "one reply",
    "fitted": "fitted weights",
    "check": "check",
}
ROUNDING = 1e-9


def optional_field(default: Any = None) -> Any:
    """Returns a pydantic field that is left out of the JSON while it has its default."""
    is_default = partial(eq, default)
    if isinstance(default, list | dict):
        # Pydantic would make a deep copy for each instance, which is far slower.
        return Field(default_factory=default.copy, exclude_if=is_default)
    return Field(default, exclude_if=is_default)


class Score(BaseModel):
    """One criterion's value, with the method that produced it and the judge's reason.

    `distribution` gives the judge's probability, or share of samples, for each point of the scale. A fitted
    score keeps the judge's own value in `judged`, if the judge was asked, and may have a 90% `interval` for a
    human rating. `weak` is true only in runs of earlier releases, whose embedded judge stored its guesses.
    `confidence` is what the judge stated, from 0 to 1, if it was asked.
    """

    value: FiniteFloat
    method: Method
    reason: str = ""
    label: str | None = None
    distribution: dict[str, float] = Field(default_factory=dict)
    judged: float | None = None
    interval: tuple[float, float] | None = None
    weak: bool = False
    confidence: float | None = optional_field()
    better: Literal["higher", "lower"] = optional_field("higher")

    @property
    def own(self) -> float:
        """The judge's value before any fitting, or the fitted value if the judge was not asked."""
        return self.value if self.judged is None else self.judged


def reaches(value: float, floor: float) -> bool:
    """Whether `value >= floor`, allowing for floating-point error in a probability-weighted score."""
    return value >= floor - ROUNDING


def describe_unjudged(unjudged: Mapping[str, str]) -> str:
    """Describes why criteria have no score, grouping those with the same cause."""
    names: dict[str, list[str]] = {}
    for name, cause in unjudged.items():
        names.setdefault(cause, []).append(name)
    return "; ".join(f"no score for {', '.join(each)}: {cause}" for cause, each in names.items())


class Vote(BaseModel):
    """The result from one judge of a panel, with its weight.

    In a cascade it has the judge's `stage`, and with a guarantee its `confidence`, from 0 to 1.
    """

    weight: float
    stage: int | None = optional_field()
    confidence: float | None = optional_field()
    scores: dict[str, Score] = optional_field({})
    unjudged: dict[str, str] = optional_field({})
    winner: Winner | None = optional_field()
    p_a: float | None = optional_field()
    reason: str = optional_field("")


class PartVerdict(BaseModel):
    """The scores of one turn of a conversation, or of one passage. Its evidence refers to that part."""

    scores: dict[str, Score] = {}
    not_applicable: list[str] = optional_field([])
    unjudged: dict[str, str] = optional_field({})
    weighted: float | None = optional_field()
    evidence: list[Evidence] = optional_field([])


class WrongStep(BaseModel):
    """Where a run first went wrong, counted from 1 over its messages. `step` is None if it never did."""

    step: int | None
    reason: str = ""

    def __str__(self) -> str:
        return f"First wrong step: {self.step or 'none'}. {self.reason}".strip()


class Verdict(BaseModel):
    """The scores for one item, with their evidence. An unscored item has an `error` and no numbers.

    `weighted` is the rubric's weighted mean of the scores, from 0 to 1. A criterion that does not apply has
    no score, and is listed in `not_applicable`. A required one that failed is in `failed_required`. If turns
    or passages were graded one by one, `parts` has each, such as "turn 2", and `scores` has their means.

    `unjudged` maps each criterion that applies but has no score to the cause. `weighted` is then None, unless
    that criterion could not change it. If no criterion could be judged, the item is unscored.

    `abstained` marks an item that is unscored because the judge answered `unknown`. A resumed run keeps that
    verdict, while it tries other unscored items again.

    A pair has `winner` and `p_a`, the probability that `a` is better, in place of scores. For each order in
    which it was shown, `arrangements` holds the probability that the judge gave the letter A.

    A panel keeps each judge's `votes`, their `disagreement` from 0 to 1, and why a judge is `missing`.
    `for_review` marks a verdict that a cascade leaves to people, and `stage` is the stage that gave it. If
    the cascade was calibrated on labels, `chance` is the probability that people would agree.

    `tool_errors` maps each tool that failed to the cause. The judge decided without that tool's result.
    """

    id: str
    status: Literal["scored", "unscored"]
    scores: dict[str, Score] = Field(default_factory=dict)
    weighted: float | None = None
    not_applicable: list[str] = optional_field([])
    unjudged: dict[str, str] = optional_field({})
    failed_required: list[str] = optional_field([])
    parts: dict[str, PartVerdict] = optional_field({})
    first_wrong_step: WrongStep | None = optional_field()
    winner: Winner | None = optional_field()
    p_a: float | None = optional_field()
    reason: str = optional_field("")
    method: Method | None = optional_field()
    arrangements: dict[str, float] = optional_field({})
    votes: dict[str, Vote] = optional_field({})
    missing: dict[str, str] = optional_field({})
    disagreement: float | None = optional_field()
    for_review: bool = optional_field(False)
    stage: int | None = optional_field()
    chance: float | None = optional_field()
    evidence: list[Evidence] = []
    tool_errors: dict[str, str] = optional_field({})
    usage: Usage = Usage()
    error: str | None = None
    abstained: bool = optional_field(False)

    @property
    def headline(self) -> str:
        """The result in brief or, for an unscored item, the cause."""
        if self.status == "unscored":
            return f"unscored: {self.error}"
        given = ", ".join(filter(None, [_headline(self), *(f"{name} N/A" for name in self.not_applicable)]))
        return "; ".join(filter(None, [given, describe_unjudged(self.unjudged)]))

    def _repr_html_(self) -> str:
        scores = (
            [name, _format_score(s), METHOD_WORDS[s.method], s.reason] for name, s in self.scores.items()
        )
        votes = ([name, _headline(vote)] for name, vote in self.votes.items())
        return (
            element("p", f"{self.id}: {self.headline}" if self.id else self.headline)
            + (element("p", self.reason) if self.reason else "")
            + (element("p", str(self.first_wrong_step)) if self.first_wrong_step else "")
            + table(["criterion", "score", "method", "reason"], scores)
            + table(["judge", "vote"], [*votes, *self.missing.items()])
            + "".join(map(evidence_html, self.evidence))
            + table(["failed tool", "cause"], self.tool_errors.items())
        )


def _headline(result: Verdict | Vote) -> str:
    if result.winner:
        return f"winner {result.winner} (p_a {result.p_a:.2f})"
    return ", ".join(f"{name} {score.value:.2f}" for name, score in result.scores.items())


def _format_score(score: Score) -> str:
    bounds = " [{:.2f}, {:.2f}]".format(*score.interval) if score.interval else ""
    return f"{score.label or f'{score.value:.2f}'}{bounds}"
