"""A criterion: one quality to grade, which either the judge or a tool's check decides."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, Protocol, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from amicus.field_types import TextField, WrittenText
from amicus.item import Item
from amicus.scale import Better, Scale
from amicus.verdict import ROUNDING, optional_field, reaches

SourceField = Literal["input", "context", "reference"]
_MENTIONS_A_SOURCE = re.compile(
    r"\b(?:by|in|to|with|from|on|against) (?:the|its) (?:\w+ )?(?:context|source|passage|document)s?\b", re.I
)


class GivenScore(Protocol):
    """The fields of a score that decide whether it passes."""

    value: float
    label: str | None


class StrictModel(BaseModel):
    """The base of a rubric's models. An unknown field is an error, since it is usually a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Example(StrictModel):
    """An output with the score that it deserves, shown to the judge."""

    input: WrittenText = ""
    output: WrittenText
    score: FiniteFloat | str
    reason: str = ""


class Check(BaseModel):
    """A rule that decides a criterion without the judge, from a `tool` or from a `signal` of the item.

    Any other field is an option of the tool. `detail` picks one of the tool's other numbers. With `at_least`
    or `at_most` the check passes within those bounds, and otherwise when the tool gives its best value.
    """

    model_config = ConfigDict(extra="allow", frozen=True)

    tool: str = optional_field("")
    signal: str = optional_field("")
    detail: str = optional_field("")
    at_least: FiniteFloat | None = optional_field()
    at_most: FiniteFloat | None = optional_field()

    @model_validator(mode="before")
    @classmethod
    def _from_tool_name(cls, given: object) -> object:
        return {"tool": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if bool(self.tool) == bool(self.signal):
            raise ValueError(
                "name either a tool or a signal, as in {tool: format, json: true}, "
                "{tool: match, contains: refund} or {signal: latency, at_most: 2}"
            )
        if self.signal and (self.options or self.detail):
            raise ValueError(f"a signal takes at_least and at_most, not '{min(self.options or ['detail'])}'")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most, so nothing can pass")
        return self

    @property
    def options(self) -> dict[str, Any]:
        """The options to pass to the tool."""
        return dict(self.model_extra or {})

    @property
    def bounds(self) -> str:
        """The thresholds in words. Empty if it has none."""
        if self.at_least is None and self.at_most is None:
            return ""
        limits = {"at least": self.at_least, "at most": self.at_most}
        return " and ".join(f"{words} {limit:g}" for words, limit in limits.items() if limit is not None)

    def admits(self, value: float) -> bool:
        """Whether a value is within `at_least` and `at_most`."""
        above = self.at_least is None or reaches(value, self.at_least)
        return above and (self.at_most is None or reaches(self.at_most, value))


class Criterion(StrictModel):
    """One quality to score. `tools` names the tools that are relevant to it.

    `needs` lists fields of which an item must have at least one, or the item is unscored. An `optional`
    criterion is left out instead, as it is when the judge answers N/A. If a `required` criterion fails, the
    item's `weighted` is 0. With `better="lower"` the score is stored as given, and inverted wherever it is
    weighted.

    With a `check`, a tool decides, and the scale is pass/fail by default. `points` is a weight that may be
    negative: the criterion then describes a fault, which costs its points if it is met. With `each="passage"`
    every passage of the context is scored, and the score is their mean.
    """

    name: str = Field(min_length=1)
    definition: str = Field(min_length=1)
    scale: Scale = Field(default_factory=lambda: Scale.model_validate("1-5"))
    levels: dict[TextField, str] = {}
    examples: list[Example] = []
    weight: FiniteFloat = Field(default=1, ge=0)
    tools: list[str] = []
    needs: list[SourceField] = Field([], exclude_if=lambda needs: not needs)
    better: Better = optional_field("higher")
    optional: bool = optional_field(False)
    required: bool = optional_field(False)
    check: Check | None = optional_field()
    points: FiniteFloat | None = optional_field()
    each: Literal["passage"] | None = optional_field()

    @model_validator(mode="before")
    @classmethod
    def _add_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        implied: dict[str, Any] = {}
        if given.get("check"):
            implied |= {"scale": "pass/fail", "definition": given.get("name")}
        if isinstance(points := given.get("points"), int | float):
            better = "lower" if points < 0 else "higher"
            implied |= {"scale": "pass/fail", "weight": abs(points), "better": better}
        return implied | given

    @field_validator("points", mode="before")
    @classmethod
    def _check_points(cls, points: object) -> object:
        if isinstance(points, str | bool):
            raise ValueError("must be a number, without quotes")
        return points

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not name.strip() or any(mark in name for mark in "[]\n"):
            raise ValueError("must be one line without square brackets")
        return name.strip()

    @model_validator(mode="after")
    def _check_levels_and_examples(self) -> Self:
        for given in [*self.levels, *(example.score for example in self.examples)]:
            if self.scale.value(given) is None:
                raise ValueError(f"'{given}' is not on the scale of {self.name} ({self.scale})")
        return self

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        if self.check and self.each:
            raise ValueError("`each` is for a criterion that the judge scores, not for a check")
        if self.check and self.check.at_most is not None and self.better == "lower":
            raise ValueError("with at_most a low value passes, so `better: lower` would reward a failure")
        if self.is_penalty and self.better != "lower":
            raise ValueError("negative points mark a fault, for which lower is better")
        return self

    @property
    def sources(self) -> Sequence[SourceField]:
        """The fields of which an item needs one: `needs`, or any source if the definition mentions one."""
        if self.needs or self.check:
            return self.needs
        if self.each:
            return ["context"]
        return get_args(SourceField) if _MENTIONS_A_SOURCE.search(self.definition) else ()

    @property
    def is_penalty(self) -> bool:
        """Whether its points are negative."""
        return self.points is not None and self.points < 0

    def has_sources(self, item: Item) -> bool:
        """Whether the item has one of the `sources`, or the criterion needs none. Files count as context."""
        if item.attached and "context" in self.sources and not (self.check or self.each):
            return True
        return not self.sources or any(map(item.has, self.sources))

    def merit(self, value: float) -> float:
        """Rescales a value to run from 0 (worst) to 1 (best), whichever direction is better."""
        share = self.scale.share(value)
        return 1 - share if self.better == "lower" else share

    @property
    def pass_mark(self) -> float:
        """The lowest `merit` that passes. The midpoint passes, except on a scale of two points."""
        return 0.5 + (ROUNDING if len(self.scale.points) == 2 else -ROUNDING)

    def point(self, score: GivenScore | float, parts: Sequence[GivenScore] = ()) -> float:
        """Returns the value of the label that was given, or the score itself on a numeric scale.

        The two differ with logprobs, where a confident pass may score only 0.99. `parts` are the scores of
        the turns or passages, of which the item's score is the mean unless the criterion is required.
        """
        if isinstance(score, int | float):
            return score
        if self.scale.kind == "numeric":
            return score.value
        if parts and not self.required:
            return fmean(map(self.point, parts))
        return self.scale.points.get(score.label or "", score.value)

    def passes(self, score: GivenScore | float, parts: Sequence[GivenScore] = ()) -> bool:
        """Whether a score passes: its `point` is on the better half of the scale, and no part fails it."""
        return self.merit(self.point(score, parts)) >= self.pass_mark and not self.fails_in_part(parts)

    def fails_in_part(self, parts: Sequence[GivenScore]) -> bool:
        """Whether a turn or passage fails on a scale of two points, where all of them must pass."""
        return len(self.scale.points) == 2 and not all(map(self.passes, parts))

    def label(self, score: GivenScore, parts: Sequence[GivenScore]) -> str | None:
        """Returns the label for a mean of `parts`: the nearest of those that pass, or fail, as it does."""
        if self.scale.kind == "numeric":
            return None
        passed = self.passes(score, parts)
        alike = [label for label, value in self.scale.points.items() if self.passes(value) == passed]
        return self.scale.nearest(self.point(score, parts), self.better, alike)
