"""Puts a question with the whole item if it fits, and else with an outline."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage, SystemMessage

from amicus.agent.graph import Context, run_graph
from amicus.agent.long_input.excerpts import ranges
from amicus.agent.long_input.outline import outline
from amicus.agent.long_input.reader import READ, SEARCH, ItemReader
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section, sections_of
from amicus.agent.long_input.tools import LongInputTools
from amicus.agent.long_input.trimmer import PromptTrimmer
from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.models.messages import with_images
from amicus.agent.models.request import Request
from amicus.agent.spec import Spec
from amicus.agent.tasks.base import Decision
from amicus.errors import Unscorable
from amicus.evidence import Evidence
from amicus.options import option

ROUNDS = 20


async def decide(
    messages: list[BaseMessage], results: Sequence[str], context: Context, client: Client, spec: Spec
) -> Decision:
    """`results` are those of the tools that ran first. Raises `Unscorable`."""
    obstacle = _obstacle(context, spec)
    try:
        # A chat drops its own oldest turns. Where no outline can follow, only the user's word stops a try.
        if not context.question.prose and (not obstacle or client.spec.context_size):
            client.window.check(Request(messages, tools=context.tools))
        state = await run_graph(messages, context)
        return Decision(state.get("scores", {}), state.get("wrong_step"))
    except TooLong as refusal:
        if context.question.prose:
            raise
        if obstacle:
            raise Unscorable(f"{refusal}. {obstacle}") from None
        await client.window.learn(refusal)
        if not client.window.size:
            raise
        return await _from_outline(messages[0].text, results, context, client, spec, refusal)


def _obstacle(context: Context, spec: Spec) -> str:
    if context.question.after is None:
        return "Outputs are compared only whole: use a judge with a larger context, or score each by itself"
    if not context.client.backend.capabilities.reasons:
        return f"The embedded judge cannot work from an outline: to grade it, name another {option('model')}"
    return "" if spec.mode == "agent" else f"To have it graded from an outline, use {option('mode', 'agent')}"


async def _from_outline(
    instructions: str, results: Sequence[str], context: Context, client: Client, spec: Spec, refusal: TooLong
) -> Decision:
    question, prompts, trace = context.question, context.prompts, context.trace
    item, rounds = question.items[0], max(ROUNDS, spec.max_steps)
    found = [*filter(None, ["\n".join(question.given)]), *results]
    # Other items' replies are read meanwhile.
    index = await asyncio.to_thread(lambda: SearchIndex(sections_of(item, found, spec.thinking)))
    reader, graded = ItemReader(index), [section for section in index.sections if section.is_graded]
    desk = LongInputTools(reader, question.tools, trace)
    findings = (finding for evidence in question.tools.evidence for finding in evidence.findings)
    suspects = {finding.index + 1 for finding in findings if finding.fault and finding.field == "steps"}
    parts = {kind: len(sections) for kind, sections in reader.kinds.items()}

    def opening(text: str, notes: str) -> BaseMessage:
        shown = prompts.render("outline", outline=text, parts=parts, after=question.after, notes=notes)
        return with_images(shown, question.items)

    def advice(names: Collection[str], is_first: bool) -> str:
        unread = ranges((section.number for section in desk.unread(graded)), gap=3)
        status = prompts.render(
            "outline_round", left=rounds - fitter.rounds, unread=unread, is_run="step" in parts
        )
        return f"{context.advice(names, False)}\n{status}".strip()

    fitter = PromptTrimmer(client, refusal, desk, lambda room: outline(index, suspects, room), opening)
    how = prompts.render("outlined", rounds=rounds, parts=parts)
    trace.last_prompt = None
    state = await run_graph(
        [SystemMessage(f"{instructions}\n\n{how}"), opening("", "")],
        replace(
            context,
            client=fitter,
            question=replace(question, tools=desk, known=(READ, SEARCH)),
            tools=[*context.tools, *reader.definitions.values()],
            rounds=rounds,
            advice=advice,
        ),
    )
    trace.notices.say(
        f"Some items are too long for {client.backend.name} (a context of {fitter.size:,} tokens), so it "
        "grades them from an outline and reads parts. Their verdicts' evidence says how much it read. "
        f"If the size is wrong, set {option('context_size')}.",
        f"outline for {client.backend.name}",
    )
    sections = [section for section in index.sections if section.kind != "finding"]
    return Decision(state.get("scores", {}), state.get("wrong_step"), _account(sections, desk, fitter))


def _account(sections: Sequence[Section], desk: LongInputTools, fitter: PromptTrimmer) -> Evidence:
    """It has `arguments`, so that fits and reports do not take it for a measure of the output."""

    def share(among: Sequence[Section]) -> float:
        size = sum(len(section.text) for section in among)
        return sum(map(desk.seen, among)) / size if size else 1

    read, own = share(sections), share([section for section in sections if section.is_graded])
    size = sum(section.tokens for section in sections)
    return Evidence(
        tool="outline",
        value=read,
        details={"output_read": own, "tokens": size, "rounds": fitter.rounds},
        arguments={"context_size": fitter.size},
        legend={},
        note=f"Graded from an outline: the item has about {size:,} tokens, too many for "
        f"{fitter.backend.name}. It saw {_percent(read)} of the item, and {_percent(own)} of "
        "what the writer itself wrote.",
    )


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(share * 1000) / 10:g}%"
