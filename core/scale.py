"""The values that a score can take."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, model_serializer, model_validator

Better = Literal["higher", "lower"]

_RANGE = re.compile(r"\s*(-?\d+)\s*(?:-|–|\.\.|to)\s*(-?\d+)\s*")
_PASS_FAIL = {"fail": 0.0, "pass": 1.0}
_SYNONYMS = {
    **dict.fromkeys(["no", "false", "failed", "0"], "fail"),
    **dict.fromkeys(["yes", "true", "passed", "1"], "pass"),
}
# Nobody who writes "yes/no" means that no is the better answer.
_OPPOSITES = [("no", "yes"), ("false", "true"), ("fail", "pass")]
_BOOLEAN_SYNONYMS = {"no": "false", "false": "no", "yes": "true", "true": "yes"}
_MAX_POINTS = 101
_SIGNIFICANT_DECIMALS = 9


class Scale(BaseModel):
    """The points that a score can take, each with a label and a value.

    It is written as `1-5`, `pass/fail`, `yes/no`, labels from worst to best, or a map of labels to values.
    """

    model_config = ConfigDict(frozen=True)

    kind: Literal["numeric", "pass/fail", "labelled"]
    points: dict[str, FiniteFloat]

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, written: Any) -> Any:
        if isinstance(written, str):
            if match := _RANGE.fullmatch(written):
                low, high = map(int, match.groups())
                if not 0 < high - low < _MAX_POINTS:
                    raise ValueError(f"'{written}' must rise, in at most {_MAX_POINTS - 1} steps")
                return {"kind": "numeric", "points": {str(n): n for n in range(low, high + 1)}}
            if set(re.split(r"\W", written.strip().lower())) == set(_PASS_FAIL):
                return {"kind": "pass/fail", "points": _PASS_FAIL}
            written = written.split("," if "," in written else "/")
        pairs: list[tuple[object, object]] = []
        if isinstance(written, list | tuple):
            backwards = tuple(str(label).strip().lower() for label in reversed(written)) in _OPPOSITES
            pairs = [(label, rank) for rank, label in enumerate(written[::-1] if backwards else written)]
        elif isinstance(written, dict):
            pairs = list(written.items())
        labels = [str(label).strip() for label, _ in pairs]
        if len(labels) < 2 or not all(labels) or len({label.lower() for label in labels}) < len(labels):
            raise ValueError("write a scale as '1-5', 'pass/fail', or distinct labels from worst to best")
        if not isinstance(written, dict) and all(re.fullmatch(r"-?\d+(\.\d+)?", label) for label in labels):
            pairs = [(label, float(label)) for label in labels]
        return {"kind": "labelled", "points": dict(zip(labels, (value for _, value in pairs), strict=True))}

    @model_validator(mode="after")
    def _check_range(self) -> "Scale":
        if self.low == self.high:
            raise ValueError("the labels of a scale need different values")
        return self

    @model_serializer
    def _serialise(self) -> str | dict[str, float]:
        return self.points if self.kind == "labelled" else str(self)

    def __str__(self) -> str:
        if self.kind == "numeric":
            return f"{self.low:g}-{self.high:g}"
        return "pass/fail" if self.kind == "pass/fail" else ", ".join(self.points)

    @cached_property
    def low(self) -> float:
        """The lowest value."""
        return min(self.points.values())

    @cached_property
    def high(self) -> float:
        """The highest value."""
        return max(self.points.values())

    @property
    def spellings(self) -> dict[str, str]:
        """Each way to write a point, in lower case, mapped to its label."""
        own = {label.lower(): label for label in self.points}
        if self.kind == "pass/fail":
            return own | _SYNONYMS
        if own.keys() in ({"no", "yes"}, {"false", "true"}):
            return own | {_BOOLEAN_SYNONYMS[word]: label for word, label in own.items()}
        return own

    def value(self, written: str | float) -> float | None:
        """The value of a label or a number, or None if it is off the scale."""
        if isinstance(written, str):
            if label := self.spellings.get(written.strip().lower()):
                return self.points[label]
            if self.kind != "numeric":
                return None
        try:
            number = float(str(written).replace(",", "."))
        except ValueError:
            return None
        return number if self.low <= number <= self.high else None

    def nearest(self, value: float, better: Better = "higher", among: Iterable[str] | None = None) -> str:
        """Returns the label closest to a value, of all or of those in `among`. On a tie it is the worse."""
        worst_first = sorted(among or self.points, key=self.points.__getitem__, reverse=better == "lower")
        return min(
            worst_first, key=lambda label: round(abs(self.points[label] - value), _SIGNIFICANT_DECIMALS)
        )

    def share(self, value: float) -> float:
        """Rescales a value to run from 0 (the lowest point) to 1 (the highest)."""
        return (value - self.low) / (self.high - self.low)
