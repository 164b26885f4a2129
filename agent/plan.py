"""The plan, which says which tools inform which criterion. The judge writes it once a run."""

import re
from collections.abc import Sequence

from amicus.agent.attachments import FILE_TOOLS
from amicus.agent.models.client import Client
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.models.request import Request
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.tools.base import Card, Tool
from amicus.tools.registry import is_built_in

_GRADED = re.compile(r"^[^\w\n]*Score\b.*:[^\w:]*\d", re.MULTILINE)


def cards_to_plan(tools: Sequence[Tool]) -> list[Card]:
    """Returns the tools that a plan is about. Tools that only look things up or run code need no plan."""
    if all(tool.card.name in FILE_TOOLS and is_built_in(tool) for tool in tools):
        return []
    return [tool.card for tool in tools if not tool.card.needs_files]


async def write_plan(
    client: Client, prompts: Prompts, rubric: Rubric, cards: Sequence[Card], trace: Trace
) -> str:
    """Asks the judge for a plan. Returns an empty one if the judge gives none that can be used."""
    # Imported here, because a rubric that has only checks never needs LangChain or the parser.
    from langchain_core.messages import HumanMessage

    from amicus.agent.scoring.reply_parser.parser import without_thinking

    request = Request(
        [HumanMessage(prompts.render("plan", rubric=rubric, cards=cards))],
        _form(rubric, [card.name for card in cards]),
        reply_tokens=150 + 100 * len(rubric.criteria),
        logprobs=False,
        whole=True,
    )
    try:
        reply = await client.ask(request, trace)
        if not request.is_met_by(reply):
            raise Unscorable(reply.refusal or f"its reply was {'cut short' if reply.cut_short else 'empty'}")
    except Unscorable as error:
        trace.notices.say(f"The judge wrote no plan, and goes on without one: {error}")
        return ""
    plan = without_thinking(reply.text).strip()
    # A small model may grade an imagined output here, and that score would sway every real one.
    return "" if _GRADED.search(plan) and "Tools[" not in plan else plan


def _form(rubric: Rubric, names: list[str]) -> ReplyFormat:
    """The reply format for constrained decoding: each criterion takes one of its tools, or all of them."""
    slots = []
    for criterion in rubric.criteria:
        suited = [name for name in criterion.tools if name in names] or names
        options = [", ".join(suited), *suited] if len(suited) > 1 else [*suited, "none"]
        slots.append(Slot(criterion.name, Scale.model_validate(options), "Tools"))
    return ReplyFormat(tuple(slots))


def planned_tools(plan: str, names: Sequence[str]) -> list[str]:
    """Returns the tools on the plan's `Tools[...]:` lines, else those that it mentions, else all."""
    lines = re.findall(r"Tools\W{0,3}\[[^\[\]\n]*\]\W{0,3}:(.*)", plan, re.IGNORECASE)
    if lines and all(re.fullmatch(r"\W*none\W*", line, re.IGNORECASE) for line in lines):
        return []
    text = " ".join(lines) or plan
    return [name for name in names if re.search(rf"\b{re.escape(name)}\b", text, re.I)] or list(names)
