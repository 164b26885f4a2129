"""One model with its rubric and tools. It turns a task's question into prompts, and runs the graph."""

import asyncio
from collections.abc import Collection, Sequence
from functools import cached_property

from amicus.agent.attachments import (
    can_open_files,
    default_rounds,
    describe_files,
    file_tools,
    needs_other_source,
)
from amicus.agent.checks import checkers, mandatory_result, mandatory_tools
from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.models.local_model import BY_TOOLS
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.models.request import Request
from amicus.agent.plan import cards_to_plan, planned_tools, write_plan
from amicus.agent.question import Decision, Question, Scores
from amicus.agent.spec import Spec
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import EvidenceScores, Weights
from amicus.errors import InputError, Unscorable
from amicus.event_loop import gather
from amicus.events import Call
from amicus.item import Item, Row
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.tools.base import Card, Tool, runs_alone

_NOT_MEASURED = (
    "the judge `local` has neither weights that were measured against people nor an exact tool for it"
)
_CANNOT_OPEN_FILES = "the item has files, which an embedded judge cannot open"


def _other_judges() -> str:
    return (
        f"\nFor a hosted judge, set its key and name it, as in {option('model', 'gpt-4o-mini')}."
        "\nFor a judge on this machine, serve a model as docs/local.md shows, and give "
        f"{option('model')} and {option('base_url')}."
    )


class Grader:
    """Answers the questions of tasks with one model. `build` makes it.

    `form` has the score lines of the rubric. `by_tools` is true for the judge `local`, which scores from
    its tools' evidence. `tools` are those that the model is offered and those that the weights need. With
    `opens_files`, an item's files bring further tools.
    """

    def __init__(self, spec: Spec, client: Client, weights: Weights | None) -> None:
        self.spec, self.client, self.weights = spec, client, weights
        self.rubric: Rubric = spec.rubric
        self.prompts: Prompts = spec.prompts
        self.form, self.capabilities = ReplyFormat.for_rubric(self.rubric), client.backend.capabilities
        self.by_tools = client.backend.name == BY_TOOLS
        self.opens_files = bool(spec.file_tools) and spec.mode == "agent"
        self._offered: dict[str, Tool] = {tool.card.name: tool for tool in spec.tools}
        self._judged, self._mandatory = self.rubric.judged, mandatory_tools(spec.tools)
        self.checkers = checkers(self.rubric, spec.check_tools)
        weighed = weights.tools if weights else ()
        self.tools: list[Tool] = [*spec.tools, *(t for t in weighed if t.card.name not in self._offered)]
        self._plan, self._planning = spec.plan, asyncio.Lock()
        self._instructions: dict[tuple[str, ...], str] = {}

    async def ask(self, question: Question, plan: str, trace: Trace) -> Decision:
        """Scores the question's slots. Raises `Unscorable` if the model gives no usable reply."""
        criteria, toolbox = [slot.name for slot in question.form.slots], question.toolbox_for_weights
        if toolbox and not question.is_chat and self.skips_model(criteria):
            await self._run_first_tools(question, [], may_call=False)
            scores, unjudged = await self.from_evidence(criteria, toolbox)
            return Decision(scores, unjudged=unjudged)
        if question.items[0].attached and not self.capabilities.reasons:
            raise Unscorable(f"{_CANNOT_OPEN_FILES}: name another {option('model')}")
        try:
            decision = await self._ask_model(question, plan, trace)
        except Unscorable:
            self.client.forget(trace)
            raise
        if not self.by_tools:
            return decision
        # The model was asked only as an input of a user's fit. Its own scores are no better than chance.
        scores = {name: score for name, score in decision.scores.items() if name in self._weighed}
        return decision._replace(scores=scores, unjudged=self._unweighed(criteria))

    async def _ask_model(self, question: Question, plan: str, trace: Trace) -> Decision:
        """Runs the graph on the whole item, or on an outline of it if it does not fit the context window."""
        # LangGraph takes a second to import, and a rubric that has only checks never needs it.
        from amicus.agent.graph import Context, first_messages, run_graph

        item, may_call = question.items[0], question.is_chat or self.spec.mode == "agent"
        plan = plan if self.uses_plan(item) else ""
        overview = await describe_files(question.items)
        names = self._tool_names(question, plan, may_call)
        results = [] if question.is_chat else await self._run_first_tools(question, names, may_call)
        # The judge's own plan is about reading results, so it is sent only with the first results.
        plan_now, plan_later = ("", plan) if may_call and self.spec.plan is None else (plan, "")
        form = question.shared_form or question.form
        cards = self._cards(item, names)
        opens_files = may_call and can_open_files(item, names)
        instructions = self.instructions(
            question.template, form, cards, plan_now, may_call, opens_files, **question.values
        )
        files = overview and self.prompts.render("files", overview=overview, may_open=opens_files)
        item_text = "\n\n".join(filter(None, [files, question.message.render(self.prompts, results)]))
        messages = first_messages(instructions, item_text, question)
        context = Context(
            client=self.client,
            prompts=self.prompts,
            question=question,
            trace=trace,
            tools=[question.tools.definitions[name] for name in names if may_call],
            cards=cards,
            overview=overview,
            first_results=[*question.message.results, *results],
            plan=plan_later,
            rounds=self.rounds(item),
            samples=self.spec.samples,
            weights=self.weights if question.toolbox_for_weights else None,
        )
        if question.is_chat:
            # A chat that is too long drops its oldest messages, and needs no outline.
            return await run_graph(messages, context)
        obstacle = self._obstacle_to_outline(question)
        try:
            # With no outline to fall back on, a size that is only estimated must not prevent a try.
            if not obstacle or self.client.spec.context_size:
                self.client.window.check(Request(messages, tools=context.tools))
            return await run_graph(messages, context)
        except TooLong as error:
            if obstacle:
                raise Unscorable(f"{error}. {obstacle}") from None
            from amicus.agent.long_input.conversation import grade_from_outline

            return await grade_from_outline(instructions, results, context, self.client, self.spec, error)

    def _obstacle_to_outline(self, question: Question) -> str:
        """Says why a long item cannot be graded from an outline. Empty if it can."""
        if len(question.items) > 1:
            return (
                "Outputs are compared only whole: use a judge with a larger context, or score each by itself"
            )
        if not self.capabilities.reasons:
            return (
                f"The embedded judge cannot work from an outline: to grade it, name another {option('model')}"
            )
        if self.spec.mode != "agent":
            return f"To have it graded from an outline, use {option('mode', 'agent')}"
        return ""

    def _tool_names(self, question: Question, plan: str, may_call: bool) -> list[str]:
        """Names the tools for this question. Those that need arguments need a judge that can write them."""
        offered = self.offered(question.items[0])
        names = [name for name in question.tools.names if name in offered]
        if not (may_call and self.capabilities.reasons):
            names = [name for name in names if any(runs_alone(offered[name], i) for i in question.items)]
        if may_call:
            return names
        unplanned = [name for name in names if offered[name].card.needs_files]
        chosen = [*planned_tools(plan, list(offered)), *self._mandatory, *unplanned]
        return [name for name in dict.fromkeys(chosen) if name in names]

    def offered(self, item: Item) -> dict[str, Tool]:
        """Returns by name the tools that the model may be offered for this item, with those of its files."""
        if not (item.attached and self.opens_files):
            return self._offered
        useful = {
            name: tool
            for name, tool in self._offered.items()
            if name in self._mandatory or not needs_other_source(tool, item)
        }
        return useful | self._file_tools

    @cached_property
    def _file_tools(self) -> dict[str, Tool]:
        return {tool.card.name: tool for tool in file_tools(self.rubric, taken=self._offered)}

    def rounds(self, row: Row) -> int:
        """Returns the most rounds of tool calls for this row."""
        return self.spec.max_steps or default_rounds(row)

    async def _run_first_tools(self, question: Question, names: Sequence[str], may_call: bool) -> list[str]:
        """Runs the tools that need no call from the judge, and returns the results that it is shown.

        Those are the results of mandatory tools and of the output's own query, the faults that exact tools
        find, and in `fusion` mode all.
        """
        tools, offered = question.tools, self.offered(question.items[0])
        exact = [
            name
            for name in names
            if offered[name].card.exact and any(runs_alone(offered[name], item) for item in question.items)
        ]
        first = list(dict.fromkeys([*self._mandatory, *(exact if may_call else names)]))
        results = await gather(tools.report(Call(name=name), not self.capabilities.reasons) for name in first)
        shown = []
        for name, result in zip(first, results, strict=True):
            if name in self._mandatory and mandatory_result(name, tools.evidence) is None:
                raise Unscorable(f"a check did not run: {result}")
            faulted = any(
                one.fault for found in tools.evidence if found.tool == name for one in found.findings
            )
            if faulted or not may_call or name in self._mandatory or offered[name].card.needs_files:
                shown.append(result)
        return shown

    def instructions(
        self,
        template: str,
        form: ReplyFormat,
        cards: Sequence[Card],
        plan: str,
        may_call: bool,
        opens_files: bool,
        **values: object,
    ) -> str:
        """Renders the system prompt. Without `values` it is the same for many items, and is cached."""
        key = (template, plan, form.template, str(may_call), str(opens_files), *(card.name for card in cards))
        if not values and key in self._instructions:
            return self._instructions[key]
        switches = {
            "may_call": may_call,
            "opens_files": opens_files,
            "may_abstain": self.capabilities.reasons,
        }
        text = self.prompts.render(
            template, rubric=self._judged, cards=cards, plan=plan, form=form, **switches, **values
        )
        return text if values else self._instructions.setdefault(key, text)

    def _cards(self, item: Item, names: Collection[str]) -> list[Card]:
        return [tool.card for name, tool in self.offered(item).items() if name in names]

    def uses_plan(self, row: Row) -> bool:
        """Whether a row is graded with the plan. The judge's own does not cover the tools of files."""
        return self.spec.plan is not None or not (row.attached and self.opens_files)

    async def plan(self, trace: Trace) -> str:
        """Returns the spec's plan, or else has the model write one the first time that it is needed."""
        async with self._planning:
            if self._plan is None:
                cards = cards_to_plan(self.spec.tools)
                self._plan = (
                    await write_plan(self.client, self.prompts, self._judged, cards, trace)
                    if cards and self._judged.criteria and not self.skips_model(self._judged.by_name)
                    else ""
                )
        return self._plan

    def toolbox(self, item: Item, trace: Trace) -> Toolbox:
        """Binds the judge's tools, and those of its files, to an item."""
        tools = {tool.card.name: tool for tool in self.tools}
        if item.attached and self.opens_files and self.capabilities.reasons:
            tools = tools | {name: tool for name, tool in self._file_tools.items() if name not in tools}
        return Toolbox(list(tools.values()), item, trace, self.spec.caches_tools, self.spec.tool_timeout)

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        """Scores these criteria from the tools' results and the weights, without the model."""
        weighed = [name for name in criteria if name in self._weighed]
        scores, unjudged = await self.weights.from_evidence(weighed, toolbox) if self.weights else ({}, {})
        return EvidenceScores(scores, unjudged | self._unweighed(criteria))

    def _unweighed(self, criteria: Collection[str]) -> dict[str, str]:
        return {name: _NOT_MEASURED for name in criteria if name not in self._weighed}

    def skips_model(self, criteria: Collection[str]) -> bool:
        """Whether these criteria are scored without the model: it gives no reasons and has no weight."""
        if self.capabilities.reasons or not self.weights:
            return self.by_tools
        return self.weights.covers([name for name in criteria if name in self._weighed or not self.by_tools])

    def check_rubric(self, side_by_side: bool = False) -> None:
        """Raises `InputError` if the judge `local` could give no verdict on any row. Loads no model."""
        if not self.by_tools:
            return
        unsupported = [c for c in self._judged.criteria if c.name not in self._weighed]
        supported = [c for c in self.rubric.criteria if c not in unsupported]
        names = ", ".join(c.name for c in unsupported) or "the items' own criteria"
        if not supported:
            raise InputError(
                f"The judge `local`, which needs no key, cannot judge {names}. It scores a criterion only by "
                "fitted weights or an exact tool, and none applies with this rubric, "
                f"{option('tools')} and {option('fit')}." + _other_judges()
            )
        if (
            side_by_side
            and unsupported
            and sum(c.weight for c in unsupported) >= sum(c.weight for c in supported)
        ):
            raise InputError(
                f"The judge `local`, which needs no key, cannot judge {names}, and without that it cannot "
                "tell which output is better by this rubric." + _other_judges()
            )

    @property
    def _weighed(self) -> Collection[str]:
        return self.weights.criteria if self.weights else ()

    def weighted(self, scores: Scores, unjudged: Collection[str], rubric: Rubric) -> float | None:
        """Returns the weighted mean by the item's rubric, or None if a fit put the scores on other scales."""
        if self.weights and not self.weights.keeps_scales:
            return None
        return rubric.weighted(scores, unjudged)
