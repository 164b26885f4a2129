"""One line of a gate's result."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel


class GateResult(BaseModel):
    """`name` says what should hold, and `detail` what was found."""

    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str

    @classmethod
    def that(cls, name: str, holds: bool | None, detail: str) -> Self:
        """With None, it could not be told."""
        return cls(
            name=name, result="skipped" if holds is None else "passed" if holds else "failed", detail=detail
        )


def failures(outcomes: Iterable[GateResult]) -> list[GateResult]:
    return [outcome for outcome in outcomes if outcome.result == "failed"]
