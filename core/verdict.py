"""The judge's result for one item."""

from typing import Literal

from pydantic import BaseModel, FiniteFloat

from amicus.evidence import Evidence

Method = Literal["logprobs", "samples", "single", "fitted"]


class Usage(BaseModel):
    """What was paid for. Replies that came from the cache are not counted."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Score(BaseModel):
    """A criterion's value, how the number was made, and why.

    `distribution` gives the judge's probability, or share of samples, for each point of the scale.
    A fitted score keeps the judge's own value in `judged`, and may have a 90% `interval` for what
    people would say. `weak` marks a score of the embedded judge that no evidence informs.
    """

    value: FiniteFloat
    method: Method
    reason: str = ""
    label: str | None = None
    distribution: dict[str, float] = {}
    judged: float | None = None
    interval: tuple[float, float] | None = None
    weak: bool = False


class Verdict(BaseModel):
    """Scores with their evidence or, for an unscored item, the cause and no number at all.

    `weighted` is the rubric's weighted mean of the scores, from 0 to 1.
    """

    id: str
    status: Literal["scored", "unscored"]
    scores: dict[str, Score] = {}
    weighted: float | None = None
    evidence: list[Evidence] = []
    usage: Usage = Usage()
    error: str | None = None
