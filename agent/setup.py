"""All that shapes a verdict. Two runs that differ in any of it must not be mixed."""

from typing import Any

from pydantic import BaseModel, Field

from amicus.agent.spec import Procedure
from amicus.analysis.calibration import Curve
from amicus.rubric import Rubric
from amicus.tools.base import is_same_identity
from amicus.verdict import optional_field

# Raised when built-in prompts, rubrics or tools change, so that a run begun before can still be resumed.
REVISION = 3

# What a criterion needs decides whether an item is graded, and has no say in its scores.
_UNSEEN: dict[str, Any] = {"rubric": {"criteria": {"__all__": {"needs"}}}}
_ABOUT = ("plan_given", "revision")


class ModelRef(BaseModel):
    """A judge and where it is served. The URL, the parameters and the headers are without their secrets."""

    model: str
    base_url: str | None = None
    params: dict[str, Any] = optional_field({})
    headers: dict[str, str] = optional_field({})


class MemberSetup(ModelRef):
    """A member of a panel."""

    name: str
    weight: float
    stage: int
    fit: str | None


class PanelSetup(BaseModel):
    members: list[MemberSetup]
    sure: float
    people: bool


class PairSetup(BaseModel):
    arrangements: tuple[str, ...]
    confidence: bool
    curve: Curve | None


class Setup(Procedure):
    """`tools` holds each tool's identity, `fit` a fingerprint of the weights, and `prompts` the templates.

    `checks` has the identity of each check's tool. `plan` is None while it is the judge's to write.
    """

    kind: str = "score"
    judge: ModelRef
    panel: PanelSetup | None = None
    rubric: Rubric
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    checks: dict[str, dict[str, Any]] = Field(default_factory=dict, exclude_if=lambda checks: not checks)
    plan: str | None = None
    plan_given: bool = False
    revision: int = 1
    fit: str | None = None
    debias: PairSetup | None = None
    prompts: dict[str, str] = Field(default_factory=dict)

    def differences(self, other: "Setup") -> list[str]:
        """The names of the fields that differ in a way that can change a verdict."""
        # As JSON, where a tool's tuple equals the list that it was stored as.
        ours, theirs = (setup.model_dump(mode="json", exclude=_UNSEEN) for setup in (self, other))
        for name, stored in ours["tools"].items():
            if name in theirs["tools"] and is_same_identity(stored, theirs["tools"][name]):
                theirs["tools"][name] = stored
        return [
            name for name in Setup.model_fields if name not in _ABOUT and ours.get(name) != theirs.get(name)
        ]
