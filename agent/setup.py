"""The settings that shape a verdict, as a run's manifest stores them. A run resumes only with the same."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from amicus.agent.spec import Procedure
from amicus.analysis.calibration import Curve, HeldOut
from amicus.item import digest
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


class PairSetup(BaseModel):
    """How pairs are compared: the orders shown, whether confidence is asked for, and the calibration.

    `held_out` is the test of the calibration. If it failed that test, there is no `curve`.
    """

    arrangements: tuple[str, ...]
    confidence: bool
    curve: Curve | None = None
    held_out: HeldOut | None = optional_field()


class CalibratedStage(BaseModel):
    """A judge of a cascade: its threshold, and how it was asked in the run that it was calibrated on.

    `asked` is the share of the labelled items that reached it. `chance` maps its confidence to the chance
    that people agree, by interpolation. `fingerprints` are hashes of the rest of its setup.
    """

    model_config = ConfigDict(extra="forbid")

    judge: str
    threshold: float
    asked: float = Field(ge=0, le=1)
    procedure: Procedure
    tools: list[str]
    file_tools: bool
    plan: str
    plan_given: bool
    pairs: PairSetup | None = None
    fingerprints: dict[str, str]
    chance: list[tuple[float, float]]


class Guarantee(BaseModel):
    """The agreement that a cascade keeps: with people or, unless `of_people`, with its last judge.

    `criteria` says for each criterion that it covers how far a score may be from a label. `stages` are keyed
    by the members' names. `last_judge_cost` is in dollars an item. `checksum` shows an edit by hand.
    """

    model_config = ConfigDict(extra="forbid")

    agreement: float
    of_people: bool
    items: int
    rubric: str
    rubric_fingerprint: str
    criteria: dict[str, float]
    last_judge: str
    last_judge_cost: float | None = None
    stages: dict[str, CalibratedStage] = Field(min_length=1)
    checksum: str = ""

    @property
    def statement(self) -> str:
        """The guarantee as a sentence."""
        return describe_guarantee(self.agreement, None if self.of_people else self.last_judge, self.criteria)

    def expected_checksum(self) -> str:
        """Returns a hash of the claim and of the thresholds that it rests on."""
        stages = {
            name: stage.model_dump(mode="json", exclude={"asked"}, exclude_defaults=True)
            for name, stage in self.stages.items()
        }.items()
        return digest(self.agreement, self.of_people, self.criteria, self.rubric_fingerprint, *stages)[:12]


def describe_guarantee(agreement: float, last_judge: str | None, criteria: Mapping[str, float]) -> str:
    """Words a guarantee of agreement with people or, if it is named, with the last judge."""
    scope = ", ".join(
        f"{name} within {distance:g}" if distance else name for name, distance in criteria.items()
    )
    claim = f"at least {100 * agreement:g}% of the verdicts"
    if last_judge:
        claim += f" that earlier stages keep agree with the last judge, {last_judge}"
    else:
        claim += " that the cascade keeps agree with people"
    caveat = " This says nothing of agreement with people." * bool(last_judge)
    return f"With 90% confidence, {claim}{f', on {scope}' * bool(scope)}.{caveat}"


class PanelSetup(BaseModel):
    """A panel, as a run stores it."""

    members: list[MemberSetup]
    sure: float
    people: bool
    guarantee: Guarantee | None = optional_field()

    @property
    def is_cascade(self) -> bool:
        """Whether it passes items on, to a later stage or to people."""
        return self.people or len({member.stage for member in self.members}) > 1

    def member_of(self, thread: str) -> str:
        """Returns the member whose name a thread begins with. One name may begin another."""
        names = (member.name for member in self.members if f"{thread}/".startswith(f"{member.name}/"))
        return max(names, key=len, default="")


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
