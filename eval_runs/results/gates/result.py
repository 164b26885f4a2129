"""The result of one gate, shared by run gates and the regression gate of a diff."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel


class GateResult(BaseModel):
    """Whether one condition held. `name` states the condition, and `detail` says what was found."""

    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str

    @classmethod
    def that(cls, name: str, holds: bool | None, detail: str) -> Self:
        """Builds a result that is passed, failed or, if `holds` is None, skipped."""
        return cls(
            name=name, result="skipped" if holds is None else "passed" if holds else "failed", detail=detail
        )


def failures(results: Iterable[GateResult]) -> list[GateResult]:
    """Returns the results that failed."""
    return [result for result in results if result.result == "failed"]
