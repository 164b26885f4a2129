"""Finds out what a judge supports, and which tools can run."""

from collections.abc import Sequence
from functools import partial

from langchain_core.messages import HumanMessage
from pydantic import BaseModel

from amicus.agent.models.client import Client
from amicus.agent.models.limits.prices import Price
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.models.request import Request
from amicus.agent.scoring.scores import interpret
from amicus.agent.toolbox import Toolbox, definition
from amicus.agent.trace import Trace
from amicus.events import Call
from amicus.item import Item
from amicus.scale import Scale
from amicus.tools.base import Tool, models_of
from amicus.tools.registry import find_tool

_SAMPLE = Item(id="sample", input="The shop opens at 9.", output="It opens at 9.", reference="At 9.")


class JudgeReport(BaseModel):
    """What a judge's model supports, and the parameters that it refused."""

    judge: str
    provider: str
    tools: str
    logprobs: bool
    context_size: int | None
    refused: list[str]
    price: Price | None


class ToolReport(BaseModel):
    """Whether a tool can run, and why not."""

    name: str
    ready: bool
    status: str


async def examine_judge(client: Client) -> JudgeReport:
    """Finds out what the judge's model supports, by a few short requests."""
    backend, trace = client.backend, Trace()
    request = partial(
        Request, form=ReplyFormat((Slot("", Scale.model_validate("1-5")),)), interpret=interpret
    )
    scored = await client.ask(request([HumanMessage("Reply with exactly this line: Score: 4")]), trace)
    asking = HumanMessage("Call the overlap tool now. If you cannot call functions, reply: Call: overlap")
    called = await client.ask(request([asking], tools=[definition(find_tool("overlap"))]), trace)
    traits = backend.traits
    in_text = called.calls or traits.tool_errors or "tools" in traits.refused
    return JudgeReport(
        judge=client.spec.stored_name(backend.name),
        provider=traits.provider.name,
        tools="native" if traits.calls_natively else "in text" if in_text else "accepted, but not called",
        logprobs=bool(scored.odds),
        context_size=await backend.context_size(),
        refused=sorted(traits.refused) if backend.url else [],
        price=client.pricing.price,
    )


async def examine_tools(tools: Sequence[Tool], load_models: bool) -> list[ToolReport]:
    """Runs each tool on a sample item. One that needs a model is run only with `load_models`."""
    reports = []
    for tool in tools:
        card, ready = tool.card, True
        if not card.installed:
            ready, status = False, "needs the [local] extra"
        elif card.uses_model and not load_models:
            from amicus.tools.models.hub import on_disk

            absent = [model for model in models_of(tool) if not on_disk(model)]
            status = f"downloads {', '.join(absent)} on first use" if absent else "its model is on disk"
        elif card.suits(_SAMPLE):
            answer = await Toolbox([tool], _SAMPLE, Trace(), cache=False).consult(Call(name=card.name))
            ready, status = answer.error is None, answer.error or "works"
        else:
            status = "loads"
        reports.append(ToolReport(name=card.name, ready=ready, status=status))
    return reports
