"""Runs the conversation about an item that is too long to show whole. It is this package's entry point."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import SystemMessage

from amicus.agent.graph import Context, run_graph
from amicus.agent.long_input.excerpts import abridged
from amicus.agent.long_input.reader import READ, SEARCH
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section, sections_of
from amicus.agent.long_input.tools import LongInputTools
from amicus.agent.long_input.trimmer import PromptTrimmer
from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.question import Decision
from amicus.agent.spec import OUTLINE_ROUNDS, Spec
from amicus.evidence import Evidence
from amicus.options import option


async def grade_from_outline(
    instructions: str, results: Sequence[str], context: Context, client: Client, spec: Spec, error: TooLong
) -> Decision:
    """Runs the graph with an outline in place of the item, and with tools that read and search it.

    `error` is what the whole item was refused with, and `results` are those of the tools that ran first.
    Raises `Unscorable`.
    """
    await client.window.learn(error)
    if not client.window.size:
        raise error
    question, prompts, trace = context.question, context.prompts, context.trace
    found = [*filter(None, ["\n".join(question.message.results)]), *results]
    # On a thread, so that other items' replies are read meanwhile.
    index = await asyncio.to_thread(lambda: SearchIndex(sections_of(question.items[0], found, spec.thinking)))
    tools = LongInputTools(index, question.tools, prompts, trace)
    overview = abridged(context.overview, client.window.size // 8) if context.overview else ""
    files = overview and prompts.render("files", overview=overview, may_open=bool(context.tools))
    trimmer = PromptTrimmer(client, error, tools, question, prompts, files)
    rounds = max(OUTLINE_ROUNDS, context.rounds)
    how = prompts.render("outlined", rounds=rounds, parts=tools.parts)
    trace.last_prompt = None
    decision = await run_graph(
        [SystemMessage(f"{instructions}\n\n{how}"), trimmer.item_message()],
        replace(
            context,
            client=trimmer,
            question=replace(question, tools=tools, known_results=(READ, SEARCH)),
            tools=[*context.tools, tools.definitions[READ], tools.definitions[SEARCH]],
            plan="",
            rounds=rounds,
        ),
    )
    trace.notices.say(
        f"Some items are too long for {client.backend.name} (a context of {trimmer.size:,} tokens), so it "
        "grades them from an outline and reads parts. Their verdicts' evidence says how much it read. "
        f"If the size is wrong, set {option('context_size')}.",
        f"outline for {client.backend.name}",
    )
    sections = [section for section in index.sections if section.kind != "finding"]
    return decision._replace(outline=_coverage(sections, tools, trimmer))


def _coverage(sections: Sequence[Section], tools: LongInputTools, trimmer: PromptTrimmer) -> Evidence:
    """Reports how much the judge read. It has `arguments`, so fits do not take it for a measure."""

    def share(among: Sequence[Section]) -> float:
        size = sum(len(section.text) for section in among)
        return sum(map(tools.seen, among)) / size if size else 1

    read, own = share(sections), share([section for section in sections if section.is_graded])
    size = sum(section.tokens for section in sections)
    return Evidence(
        tool="outline",
        value=read,
        details={"output_read": own, "tokens": size, "rounds": trimmer.rounds},
        arguments={"context_size": trimmer.size},
        legend={},
        note=f"Graded from an outline: the item has about {size:,} tokens, too many for "
        f"{trimmer.backend.name}. It saw {_percent(read)} of the item, and {_percent(own)} of "
        "what the writer itself wrote.",
    )


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(share * 1000) / 10:g}%"
