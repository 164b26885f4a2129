"""Grades one item: builds its prompts, runs the graph and makes the verdict."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from amicus._loop import gather
from amicus.agent.client import Client
from amicus.agent.form import Form
from amicus.agent.fusing import Fusion
from amicus.agent.graph import Case, Scores, deliberate
from amicus.agent.plan import planned_tools, write_plan
from amicus.agent.settings import Settings
from amicus.agent.toolbox import Toolbox, definition, describe
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.prompts import Prompts
from amicus.rubric import Rubric
from amicus.tools import Tool
from amicus.tools.base import identity
from amicus.verdict import Verdict

_TEMPLATES = ("score", "criteria", "consulting", "cards", "item", "sources", "plan", "decide")


class Grader:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        rubric: Rubric,
        tools: Sequence[Tool],
        prompts: Prompts,
        plan: str | None = None,
        fusion: Fusion | None = None,
    ) -> None:
        self.client, self.settings, self.rubric, self.tools, self.prompts = (
            client,
            settings,
            rubric,
            tools,
            prompts,
        )
        self.given_plan = self._plan = plan
        self.fusion = fusion
        self._planning = asyncio.Lock()
        self._form = Form.for_rubric(rubric)
        self._definitions = {tool.card.name: definition(tool) for tool in tools}
        self._runnable = [
            *tools,
            *(t for t in (fusion.tools if fusion else ()) if t.card.name not in self._definitions),
        ]
        self._instructions: dict[tuple[str, ...], SystemMessage] = {}

    def with_client(self, client: Client) -> "Grader":
        return Grader(
            client, self.settings, self.rubric, self.tools, self.prompts, self.given_plan, self.fusion
        )

    def describe(self) -> dict[str, Any]:
        """All that shapes a verdict. Two runs that differ in any of it must not be mixed."""
        return {
            "judge": {"model": self.client.backend.name, "base_url": self.client.backend.url or None},
            "mode": self.settings.mode,
            "samples": self.settings.samples,
            "max_steps": self.settings.max_steps,
            "rubric": self.rubric.model_dump(mode="json"),
            "tools": {tool.card.name: identity(tool) for tool in self.tools},
            "fit": self.fusion and self.fusion.describe(),
            "prompts": self.prompts.sources(*_TEMPLATES),
        }

    async def plan(self, trace: Trace) -> str:
        async with self._planning:
            if self._plan is None:
                cards = [tool.card for tool in self.tools]
                self._plan = (
                    await write_plan(self.client, self.prompts, self.rubric, cards, trace) if cards else ""
                )
        return self._plan

    async def grade(self, item: Item, plan: str, trace: Trace) -> Verdict:
        toolbox = Toolbox(self._runnable, item, trace, self.settings.cache)
        signals = self._signals(item)
        scores: Scores = {}
        error = None
        try:
            scores = await deliberate(await self._opening(toolbox, signals, plan), self._case(toolbox, trace))
        except Unscorable as cause:
            error = str(cause)
            self.client.forget(trace)
        return Verdict(
            id=item.id or "",
            status="scored" if scores else "unscored",
            scores=scores,
            weighted=self._weighted(scores),
            evidence=signals + toolbox.evidence,
            usage=trace.usage,
            error=error,
        )

    def _offered(self, toolbox: Toolbox) -> list[str]:
        return [name for name in toolbox.names if name in self._definitions]

    def _weighted(self, scores: Scores) -> float | None:
        if not scores or (self.fusion and not self.fusion.keeps_scales):
            return None
        return self.rubric.weighted({name: score.value for name, score in scores.items()})

    def _signals(self, item: Item) -> list[Evidence]:
        signals = {} if self.settings.mode == "plain" else item.signals
        return [
            Evidence(tool=name, value=value, note="Came with the data.") for name, value in signals.items()
        ]

    async def _opening(self, toolbox: Toolbox, signals: list[Evidence], plan: str) -> list[BaseMessage]:
        names, results = self._offered(toolbox), [signal.describe() for signal in signals]
        if self.settings.mode == "fusion":
            names = [name for name in planned_tools(plan, list(self._definitions)) if name in names]
            answers = await gather(toolbox.consult(Call(name=name)) for name in names)
            results += [describe(answer, self.client.backend.wants_brevity) for answer in answers]
        return self.messages(toolbox.item, names, plan, results)

    def messages(self, item: Item, names: list[str], plan: str, results: list[str]) -> list[BaseMessage]:
        """What is constant comes first, then the input, then the output, so that prefix caches hit."""
        key = (plan, *names)
        if key not in self._instructions:
            self._instructions[key] = SystemMessage(
                self.prompts.render(
                    "score",
                    rubric=self.rubric,
                    cards=[tool.card for tool in self.tools if tool.card.name in names],
                    may_call=self.settings.mode == "agent",
                    plan=plan,
                    form=self._form,
                )
            )
        return [
            self._instructions[key],
            HumanMessage(self.prompts.render("item", item=item, results=results)),
        ]

    def _case(self, toolbox: Toolbox, trace: Trace) -> Case:
        offered = self._offered(toolbox) if self.settings.mode == "agent" else []
        return Case(
            self.client,
            self.prompts,
            self._form,
            toolbox,
            trace,
            tools=[self._definitions[name] for name in offered],
            rounds=self.settings.max_steps,
            samples=self.settings.samples,
            fuse=self.fusion,
        )
