"""The settings that shape a verdict, as a run's manifest stores them. A run resumes only with the same."""

from typing import Any

from pydantic import BaseModel, Field

from amicus.agent.spec import Procedure
from amicus.analysis.calibration import Curve, HeldOut
from amicus.rubric import Rubric
from amicus.tools.base import is_same_identity
from amicus.verdict import optional_field

# Increase this when built-in prompts, rubrics or tools change, so that earlier runs can still be resumed.
REVISION = 3

# A criterion's `needs` decides whether an item is graded, and does not affect its scores.
_NOT_COMPARED: dict[str, Any] = {"rubric": {"criteria": {"__all__": {"needs"}}}}
_METADATA = ("plan_given", "revision")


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
    """A panel, as a run stores it."""

    members: list[MemberSetup]
    sure: float
    people: bool


class PairSetup(BaseModel):
    """How pairs are compared: the orders shown, whether confidence is asked for, and the calibration.

    `held_out` is the test of the calibration. If it failed that test, there is no `curve`.
    """

    arrangements: tuple[str, ...]
    confidence: bool
    curve: Curve | None
    held_out: HeldOut | None = optional_field()


class Setup(Procedure):
    """Everything that shapes a run's verdicts.

    `tools` and `checks` hold each tool's identity, `fit` a fingerprint of the weights, and `prompts` the
    templates. `plan` is None until the judge has written it. `file_tools` is false if the user turned all
    tools off.
    """

    kind: str = "score"
    judge: ModelRef
    panel: PanelSetup | None = None
    rubric: Rubric
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    checks: dict[str, dict[str, Any]] = Field(default_factory=dict, exclude_if=lambda checks: not checks)
    file_tools: bool = optional_field(True)
    plan: str | None = None
    plan_given: bool = False
    revision: int = 1
    fit: str | None = None
    debias: PairSetup | None = None
    prompts: dict[str, str] = Field(default_factory=dict)

    def differences(self, other: "Setup") -> list[str]:
        """Returns the names of the fields that differ in a way that can change a verdict."""
        # As JSON, where a tool's tuple equals the list that it was stored as.
        ours, theirs = (setup.model_dump(mode="json", exclude=_NOT_COMPARED) for setup in (self, other))
        for name, stored in ours["tools"].items():
            if name in theirs["tools"] and is_same_identity(stored, theirs["tools"][name]):
                theirs["tools"][name] = stored
        return [
            name
            for name in Setup.model_fields
            if name not in _METADATA and ours.get(name) != theirs.get(name)
        ]
