"""The `Task` protocol: a way to judge a row, such as scoring it or comparing its outputs."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, Self

from amicus.agent.grader import Grader
from amicus.agent.scoring.panel_votes import PanelResult
from amicus.agent.setup import Setup
from amicus.agent.trace import Trace
from amicus.item import Row
from amicus.rubric import Rubric
from amicus.verdict import Verdict


class Task(Protocol):
    """A way to judge a row. Tasks are plain values, so one can be sent to another process.

    `overall` is the verdict's field by which rows are sorted, and `templates` are those that only this task
    uses. With `scores_criteria`, a verdict has a score for each criterion of the rubric.
    """

    kind: ClassVar[str]
    row: ClassVar[type[Row]]
    overall: ClassVar[str] = "weighted"
    templates: ClassVar[tuple[str, ...]] = ()
    scores_criteria: ClassVar[bool] = False

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """Rebuilds the task of a stored run."""
        return cls()

    def options(self) -> dict[str, Any]:
        """Returns the fields of `Setup` that the task sets."""
        return {}

    async def decide(self, row: Any, grader: Grader, plan: str, trace: Trace, /) -> Verdict:
        """Returns one judge's verdict on the row. It is unscored if the row cannot be graded."""

    def combine(
        self, row: Any, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric, /
    ) -> PanelResult:
        """Combines the verdicts of a panel's judges, which are keyed by name as their weights are."""
