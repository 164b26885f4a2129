"""What a task is, and what a judge lends it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from amicus.agent.checks import Checker
from amicus.agent.models.backend import Capabilities
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.scoring.panel_votes import PanelResult
from amicus.agent.setup import Setup
from amicus.agent.spec import Spec
from amicus.agent.toolbox import Toolbox, Tools
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import EvidenceScores
from amicus.events import TextMessage
from amicus.evidence import Evidence
from amicus.item import Item, Row
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.verdict import Score, Verdict, WrongStep

Scores = dict[str, Score]


class Decision(NamedTuple):
    """What a conversation ended in. A slot that does not apply has no score.

    `outline` says how much the judge read of an item that was too long to show whole. `unjudged` says, by
    a slot's name, why it has no score although it applies.
    """

    scores: Scores
    wrong_step: WrongStep | None
    outline: Evidence | None = None
    unjudged: Mapping[str, str] = {}


@dataclass(frozen=True)
class Question:
    """One conversation with the judge.

    `template` holds the instructions. `show` writes the first message from the results of the tools that
    ran before it, and the images of `items` go with it. `adapt` changes each tool's definition. If
    `weigh` is the item's toolbox, fitted weights apply to the scores. `told` is the part of `form` that
    goes into the instructions, where the rest differs from item to item.

    An item that is too long is shown as an outline, if `after` is the text that follows the item. `given` are
    the results that came with it.

    With `prose` the judge may answer in plain text. `history` is then the talk after the first message,
    `values` go to the template, and `known` names the tools whose results the judge has seen.
    """

    template: str
    form: ReplyFormat
    tools: Tools
    show: Callable[[Sequence[str]], str]
    items: Sequence[Item]
    adapt: Callable[[dict[str, Any]], dict[str, Any]] = dict
    weigh: Toolbox | None = None
    told: ReplyFormat | None = None
    given: Sequence[str] = ()
    after: str | None = None
    prose: bool = False
    history: Sequence[TextMessage] = ()
    values: Mapping[str, object] = field(default_factory=dict)
    known: Collection[str] = ()


class Judging(Protocol):
    """One judge with its rubric and its tools, as a task sees it. `form` asks for the rubric's scores.

    A judge that goes `by_tools` has no model whose word counts.
    """

    spec: Spec
    rubric: Rubric
    prompts: Prompts
    form: ReplyFormat
    capabilities: Capabilities
    by_tools: bool
    checkers: dict[str, Checker]

    def toolbox(self, item: Item, trace: Trace) -> Toolbox:
        """The judge's tools, bound to an item."""

    async def ask(self, question: Question, plan: str, trace: Trace) -> Decision:
        """Runs the graph. Raises `Unscorable` if the judge gives no usable reply."""

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        """What the weights make of the tools' results, without the model."""

    def is_spared(self, criteria: Collection[str]) -> bool:
        """Whether the model has no say in these criteria."""

    def weighted(self, scores: Scores, unjudged: Collection[str], rubric: Rubric) -> float | None:
        """The weighted mean by the item's rubric, where the scores are on its scales."""


class Task(Protocol):
    """A way to judge a row. Tasks are plain values, so one can be sent to another process.

    `overall` is the verdict's field by which rows are sorted, and `templates` those that only it uses.
    With `scores_criteria`, a verdict has a score for each criterion of the rubric.
    """

    kind: ClassVar[str]
    row: ClassVar[type[Row]]
    overall: ClassVar[str] = "weighted"
    templates: ClassVar[tuple[str, ...]] = ()
    scores_criteria: ClassVar[bool] = False

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """The task that a stored run was given."""
        return cls()

    def options(self) -> dict[str, Any]:
        """The fields of `Setup` that the task sets."""
        return {}

    async def decide(self, row: Any, judge: Judging, plan: str, trace: Trace, /) -> Verdict:
        """A row that cannot be graded gives an unscored verdict."""

    def combine(
        self, row: Any, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric, /
    ) -> PanelResult:
        """A panel's verdicts as one."""
