"""Shows the judge several outputs under letters, for comparing and ranking."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from amicus.agent.grader import Grader
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.question import Abstained, ItemMessage, Question, Scores
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.toolbox import Toolbox, Tools
from amicus.agent.trace import Trace
from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import Row
from amicus.rubric import Rubric
from amicus.verdict import Score, Verdict, describe_unjudged


class Merit(NamedTuple):
    """The bounds of an output's weighted score, whatever its unjudged criteria would have scored."""

    low: float
    high: float
    reason: str

    @property
    def value(self) -> float:
        """The middle of the bounds."""
        return (self.low + self.high) / 2


def _merit(scores: Scores, unjudged: Mapping[str, str], rubric: Rubric) -> Merit:
    ends = {
        c.name: sorted((c.scale.low, c.scale.high), key=c.merit)
        for c in rubric.criteria
        if c.name in unjudged
    }
    low, high = (rubric.weighted({**scores, **{name: ends[name][end] for name in ends}}) for end in (0, 1))
    if low is None or high is None:
        raise Unscorable("no criterion that has a weight applies to it")
    return Merit(low, high, " ".join(f"{name} {s.value:.2f}. {s.reason}" for name, s in scores.items()))


def _side_argument(definition: Mapping[str, Any] | None) -> str:
    """Names the argument that selects an output. A user's tool may have an `answer` of its own."""
    is_taken = definition and "answer" in definition["function"]["parameters"]["properties"]
    return "output_letter" if is_taken else "answer"


def _with_side(definition: dict[str, Any]) -> dict[str, Any]:
    widened = deepcopy(definition)
    argument = {"type": "string", "description": "The letter of one output. Default: all of them."}
    widened["function"]["parameters"]["properties"][_side_argument(definition)] = argument
    return widened


def _is_shared(tool: str, arguments: object, toolbox: Toolbox) -> bool:
    """Whether a call looks into the files, which all outputs share, and so has one result for all."""
    return bool(arguments) and toolbox.needs_files(tool)


def _as_result(criterion: Criterion, score: Score) -> str:
    notes = " (required)" * criterion.required + " (lower is better)" * (criterion.better == "lower")
    return f"{criterion.name}{notes}: {score.label or f'{score.value:g}'}. {score.reason}"


class SideBySideTools(Tools):
    """The `Tools` of one order of the outputs. All orders share the toolboxes, so each tool runs once."""

    def __init__(self, toolboxes: Mapping[str, Toolbox]) -> None:
        self._toolboxes = toolboxes
        self._made: set[str] = set()
        self._used: set[str] = set()
        # The same in every order, so that a look into the files is made once.
        self._first = min(toolboxes.values(), key=lambda box: box.trace.thread)
        shown = next(iter(toolboxes.values()))
        self.names, self._unchanged = shown.names, shown.definitions

    @cached_property
    def definitions(self) -> Mapping[str, dict[str, Any]]:
        """Each tool, with an argument that selects the output unless it looks into the files."""
        return {
            name: definition if self._first.needs_files(name) else _with_side(definition)
            for name, definition in self._unchanged.items()
        }

    @property
    def evidence(self) -> list[Evidence]:
        """Only what this conversation has seen."""
        return [
            entry for box in self._toolboxes.values() for entry in box.evidence if entry.tool in self._used
        ]

    def has_answered(self, call: Call) -> bool:
        return call.model_dump_json(exclude={"id"}) in self._made

    async def report(self, call: Call, brief: bool) -> str:
        self._made.add(call.model_dump_json(exclude={"id"}))
        self._used.add(call.name)
        letters = list(self._toolboxes)
        if isinstance(call.arguments, dict):
            rest = dict(call.arguments)
            letter = str(rest.pop(_side_argument(self._unchanged.get(call.name)), "")).strip().upper()
            call = call.model_copy(update={"arguments": rest})
            letters = [letter] if letter in letters else letters
        if _is_shared(call.name, call.arguments, self._first):
            return await self._first.report(call, brief)
        reports = await gather(self._toolboxes[letter].report(call, brief) for letter in letters)
        return "\n".join(
            f"Output {letter}, {report}" for letter, report in zip(letters, reports, strict=True)
        )


class SideBySide:
    """A row's outputs, each with its own toolbox, to be shown under letters in any order."""

    def __init__(self, row: Row, grader: Grader, plan: str, trace: Trace) -> None:
        self._id, self._grader, self._plan, self._trace = row.id or "", grader, plan, trace
        self._toolboxes = {
            side: grader.toolbox(item, trace.branch(f"tools on {side}")) for side, item in row.sides().items()
        }
        self._scorecards = {
            side: Scorecard(box.item, grader, box.trace) for side, box in self._toolboxes.items()
        }
        self._checking, self._is_checked = asyncio.Lock(), False

    async def ask(self, name: str, sides: Mapping[str, str], form: ReplyFormat) -> Scores:
        """Asks the judge in the conversation `name`. `sides` maps each letter to its output."""
        grader, shown = self._grader, {letter: self._toolboxes[side] for letter, side in sides.items()}
        items = [toolbox.item for toolbox in shown.values()]
        rubric = grader.rubric.for_item(items[0])
        rubric.check_sources(items[0])
        checked = await self._checked(sides, [criterion for criterion in rubric.criteria if criterion.check])

        seen = {letter: box.item.shown(grader.spec.thinking) for letter, box in shown.items()}
        values = {"item": seen["A"], "outputs": {letter: item.output for letter, item in seen.items()}}
        after = self._scorecards[sides["A"]].more_criteria(rubric.judged.criteria, None)
        message = ItemMessage("lineup", values, checked, after)
        question = Question("compare", message, items, form, SideBySideTools(shown))
        decision = await grader.ask(question, self._plan, self._trace.branch(name))
        # A stated confidence is only a refinement of the winner.
        unknown = [s.name for s in form.slots if s.name in decision.unjudged and s.keyword != "Score"]
        if decision.abstained and unknown:
            raise Abstained(decision.unjudged[unknown[0]])
        return decision.scores

    async def merits(self) -> dict[str, Merit]:
        """Scores each output from its evidence alone. Returns nothing if the model is to compare them.

        Raises `Unscorable` if the order depends on a criterion that could not be judged.
        """
        grader, boxes = self._grader, self._toolboxes
        item = next(iter(boxes.values())).item
        rubric = grader.rubric.for_item(item)
        names = [c.name for c in rubric.judged.criteria if c.has_sources(item)]
        if not (grader.by_tools or grader.skips_model(names)):
            return {}
        rubric.check_sources(item)
        await self._checked({}, [criterion for criterion in rubric.criteria if criterion.check])
        measured = await gather(grader.from_evidence(names, box) for box in boxes.values())
        merits = {
            side: _merit(self._scorecards[side].scores | scores, unjudged, rubric)
            for side, (scores, unjudged) in zip(boxes, measured, strict=True)
        }
        for worse, better in pairwise(sorted(merits.values())):
            if better.low <= worse.high and (worse.low < worse.high or better.low < better.high):
                causes = {name: cause for each in measured for name, cause in each.unjudged.items()}
                raise Unscorable(f"the evidence does not settle the order ({describe_unjudged(causes)})")
        return merits

    async def _checked(self, sides: Mapping[str, str], criteria: Sequence[Criterion]) -> list[str]:
        """Runs the checks once for all orders, and returns their results as the judge is shown them."""
        async with self._checking:
            if not self._is_checked:
                await gather(scorecard.check(criteria) for scorecard in self._scorecards.values())
                self._is_checked = True
        return [
            f"Output {letter}, {_as_result(c, score)}"
            for letter, side in sides.items()
            for c in criteria
            if (score := self._scorecards[side].scores.get(c.name))
        ]

    def verdict(self, error: Unscorable | None = None, **fields: Any) -> Verdict:
        """Returns a verdict with these fields, the tools' evidence and the usage."""
        boxes = self._toolboxes
        return Verdict(
            id=self._id,
            status="unscored" if error else "scored",
            evidence=[
                e if _is_shared(e.tool, e.arguments, box) else e.model_copy(update={"side": side})
                for side, box in boxes.items()
                for e in box.evidence
            ],
            tool_errors={name: cause for box in boxes.values() for name, cause in box.errors.items()},
            usage=self._trace.usage,
            error=str(error) if error else None,
            abstained=isinstance(error, Abstained),
            **fields,
        )
