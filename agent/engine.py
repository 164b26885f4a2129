"""One judge at work: its model, rubric and tools, lent to a task."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from amicus.agent.checks import checkers, mandatory_result, mandatory_tools
from amicus.agent.graph import Context
from amicus.agent.long_input.conversation import decide
from amicus.agent.models.client import Client
from amicus.agent.models.local_model import BY_TOOLS
from amicus.agent.models.messages import with_images
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.plan import planned_tools, write_plan
from amicus.agent.setup import REVISION, ModelRef, Setup
from amicus.agent.spec import Procedure, Spec
from amicus.agent.tasks.base import Decision, Question, Scores, Task
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import EvidenceScores, Weights
from amicus.errors import InputError, Unscorable
from amicus.event_loop import gather
from amicus.events import Call
from amicus.item import Item
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.tools.base import Tool, identity
from amicus.verdict import Verdict

_TEMPLATES = (
    "score",
    "criteria",
    "criterion",
    "consulting",
    "consulted",
    "cards",
    "item",
    "sources",
    "plan",
    "decide",
    "more_criteria",
    "outline",
    "outlined",
    "outline_round",
)
_NOT_MEASURED = (
    "the judge `local` has neither weights that were measured against people nor an exact tool for it"
)


def _other_judges() -> str:
    return (
        f"\nFor a hosted judge, set its key and name it, as in {option('model', 'gpt-4o-mini')}."
        "\nFor a judge on this machine, serve a model as docs/local.md shows, and give "
        f"{option('model')} and {option('base_url')}."
    )


class Engine(Protocol):
    """What a runner drives: one judge or a panel. `spec` is loaded, so it can be built again anywhere."""

    spec: Spec

    @property
    def graders(self) -> Sequence["Grader"]:
        """One for each model."""

    def describe(self, task: Task) -> Setup:
        """All that shapes this task's verdicts."""

    async def plan(self, trace: Trace) -> str:
        """Written once, by the judge, unless the spec has one."""

    async def grade(self, task: Task, row: Any, plan: str, trace: Trace, /) -> Verdict:
        """A row that cannot be graded gives an unscored verdict."""


class Grader:
    """Made only by `build`. It is a `Engine` to a runner, and a `Judging` to a task."""

    def __init__(self, spec: Spec, client: Client, weights: Weights | None) -> None:
        self.spec, self.client, self.weights = spec, client, weights
        self.rubric: Rubric = spec.rubric
        self.prompts: Prompts = spec.prompts
        self.form, self.capabilities = ReplyFormat.for_rubric(self.rubric), client.backend.capabilities
        self.by_tools = client.backend.name == BY_TOOLS
        self._offered: dict[str, Tool] = {tool.card.name: tool for tool in spec.tools}
        self._judged, self._mandatory = self.rubric.judged, mandatory_tools(spec.tools)
        self.checkers = checkers(self.rubric, spec.check_tools)
        weighed = weights.tools if weights else ()
        self.tools: list[Tool] = [*spec.tools, *(t for t in weighed if t.card.name not in self._offered)]
        self._plan, self._planning = spec.plan, asyncio.Lock()
        self._instructions: dict[tuple[str, ...], str] = {}

    @property
    def graders(self) -> list["Grader"]:
        return [self]

    def check_rubric(self, side_by_side: bool = False) -> None:
        """Raises `InputError` if the judge `local` could give no verdict on any row. Loads no model."""
        if not self.by_tools:
            return
        beyond = [c for c in self._judged.criteria if c.name not in self._weighed]
        within = [c for c in self.rubric.criteria if c not in beyond]
        names = ", ".join(c.name for c in beyond) or "the items' own criteria"
        if not within:
            raise InputError(
                f"The judge `local`, which needs no key, cannot judge {names}. It scores a criterion only by "
                "fitted weights or an exact tool, and none applies with this rubric, "
                f"{option('tools')} and {option('fit')}." + _other_judges()
            )
        if side_by_side and beyond and sum(c.weight for c in beyond) >= sum(c.weight for c in within):
            raise InputError(
                f"The judge `local`, which needs no key, cannot judge {names}, and without that it cannot "
                "tell which output is better by this rubric." + _other_judges()
            )

    @property
    def _weighed(self) -> Collection[str]:
        return self.weights.criteria if self.weights else ()

    def describe(self, task: Task) -> Setup:
        self.check_rubric(side_by_side=not task.scores_criteria)
        backend = self.client.backend
        setup = Setup(
            **self.spec.model_dump(include=set(Procedure.model_fields)),
            kind=task.kind,
            judge=ModelRef(
                model=self.client.spec.stored_name(backend.name),
                base_url=backend.url or None,
                **self.client.spec.public(),
            ),
            rubric=self.rubric,
            tools={name: identity(tool) for name, tool in self._offered.items()},
            checks={name: identity(checker.tool) for name, checker in self.checkers.items()},
            plan=self.spec.plan,
            plan_given=self.spec.plan is not None,
            revision=REVISION,
            fit=self.weights.describe() if self.weights else None,
            prompts=self.prompts.sources(*_TEMPLATES, *task.templates),
        )
        return setup.model_copy(update=task.options())

    async def plan(self, trace: Trace) -> str:
        async with self._planning:
            if self._plan is None:
                cards = [tool.card for tool in self._offered.values()]
                self._plan = (
                    await write_plan(self.client, self.prompts, self._judged, cards, trace)
                    if cards and self._judged.criteria and not self.is_spared(self._judged.by_name)
                    else ""
                )
        return self._plan

    async def grade(self, task: Task, row: Any, plan: str, trace: Trace) -> Verdict:
        return await task.decide(row, self, plan, trace)

    def toolbox(self, item: Item, trace: Trace) -> Toolbox:
        return Toolbox(self.tools, item, trace, self.spec.caches_tools, self.spec.tool_timeout)

    async def ask(self, question: Question, plan: str, trace: Trace) -> Decision:
        """Scores from the evidence where the model has no say, and otherwise from a conversation with it."""
        asked = [slot.name for slot in question.form.slots]
        if question.weigh and not question.prose and self.is_spared(asked):
            await self._briefing(question, [], may_call=False)
            scores, unjudged = await self.from_evidence(asked, question.weigh)
            return Decision(scores, None, unjudged=unjudged)
        decision = await self._converse(question, plan, trace)
        if not self.by_tools:
            return decision
        # The model was asked for the sake of a user's fit. Its own scores are no better than chance.
        scores = {name: score for name, score in decision.scores.items() if name in self._weighed}
        return decision._replace(scores=scores, unjudged=self._unweighed(asked))

    async def _converse(self, question: Question, plan: str, trace: Trace) -> Decision:
        """Runs the tools that come first, then the conversation that ends in scores."""
        may_call = question.prose or self.spec.mode == "agent"
        names = self._names(question, plan, may_call)
        results = [] if question.prose else await self._briefing(question, names, may_call)
        # The judge's own plan is about reading results, so it waits until there are some.
        at_once, later = (plan, "") if not may_call or self.spec.plan is not None else ("", plan)
        # What is constant comes first, then the input, then the output, so that prefix caches hit.
        messages: list[BaseMessage] = [
            SystemMessage(
                self.instructions(
                    question.template,
                    question.told or question.form,
                    names,
                    at_once,
                    may_call,
                    **question.values,
                )
            ),
            with_images(question.show(results), question.items),
            *((HumanMessage if m.role == "user" else AIMessage)(m.content) for m in question.history),
        ]
        tools = [question.adapt(question.tools.definitions[name]) for name in names if may_call]
        weights = self.weights if question.weigh else None
        rounds, samples, advice = self.spec.max_steps, self.spec.samples, partial(self._advice, later)
        context = Context(self.client, self.prompts, question, trace, tools, rounds, samples, weights, advice)
        try:
            return await decide(messages, results, context, self.client, self.spec)
        except Unscorable:
            self.client.forget(trace)
            raise

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        weighed = [name for name in criteria if name in self._weighed]
        scores, unjudged = await self.weights.from_evidence(weighed, toolbox) if self.weights else ({}, {})
        return EvidenceScores(scores, unjudged | self._unweighed(criteria))

    def _unweighed(self, criteria: Collection[str]) -> dict[str, str]:
        return {name: _NOT_MEASURED for name in criteria if name not in self._weighed}

    def is_spared(self, criteria: Collection[str]) -> bool:
        """A model that gives no reasons adds only its scores. If they have no weight, it is not loaded."""
        if self.capabilities.reasons or not self.weights:
            return self.by_tools
        return self.weights.covers([name for name in criteria if name in self._weighed or not self.by_tools])

    def _names(self, question: Question, plan: str, may_call: bool) -> list[str]:
        """The tools in play. Only a judge that reasons, and may call, can write arguments."""
        names = [name for name in question.tools.names if name in self._offered]
        if not (may_call and self.capabilities.reasons):
            names = [name for name in names if self._offered[name].card.runs_alone(question.items[0])]
        if may_call:
            return names
        return [
            name
            for name in dict.fromkeys([*planned_tools(plan, list(self._offered)), *self._mandatory])
            if name in names
        ]

    async def _briefing(self, question: Question, names: Sequence[str], may_call: bool) -> list[str]:
        """What the judge is told unasked: checks, the faults that exact tools find, and in `fusion` all."""
        tools, cards = question.tools, [self._offered[name].card for name in names]
        exact = [card.name for card in cards if card.exact and card.runs_alone(question.items[0])]
        first = list(dict.fromkeys([*self._mandatory, *(exact if may_call else names)]))
        results = await gather(tools.report(Call(name=name), not self.capabilities.reasons) for name in first)
        shown = []
        for name, result in zip(first, results, strict=True):
            if name in self._mandatory and mandatory_result(name, tools.evidence) is None:
                raise Unscorable(f"a check did not run: {result}")
            faulted = any(
                one.fault for found in tools.evidence if found.tool == name for one in found.findings
            )
            if faulted or not may_call or name in self._mandatory:
                shown.append(result)
        return shown

    def _advice(self, plan: str, names: Collection[str], is_first: bool) -> str:
        cards = [tool.card for name, tool in self._offered.items() if name in names]
        if not self.capabilities.reasons:
            return ""
        return self.prompts.render("consulted", cards=cards, plan=plan if is_first else "")

    def instructions(
        self,
        template: str,
        form: ReplyFormat,
        names: Sequence[str],
        plan: str,
        may_call: bool,
        **values: object,
    ) -> str:
        """The system prompt. Without `values` it is the same for many items, and is rendered once."""
        key = (template, plan, form.template, str(may_call), *names)
        if not values and key in self._instructions:
            return self._instructions[key]
        cards = [tool.card for name, tool in self._offered.items() if name in names]
        text = self.prompts.render(
            template, rubric=self._judged, cards=cards, may_call=may_call, plan=plan, form=form, **values
        )
        return text if values else self._instructions.setdefault(key, text)

    def weighted(self, scores: Scores, unjudged: Collection[str], rubric: Rubric) -> float | None:
        if self.weights and not self.weights.keeps_scales:
            return None
        return rubric.weighted({name: score.value for name, score in scores.items()}, unjudged)
