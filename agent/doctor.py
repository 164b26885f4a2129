"""Finds out what a judge supports, and which tools can run."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2
import openai
from langchain_core.messages import HumanMessage
from pydantic import BaseModel

from amicus.agent.limits.budget import Price
from amicus.agent.models.client import Client
from amicus.agent.models.connect import price_of
from amicus.agent.models.embedded import Embedded
from amicus.agent.models.endpoint import Endpoint
from amicus.agent.models.request import Request
from amicus.agent.replies.form import Form, Slot
from amicus.agent.settings import Settings
from amicus.agent.toolbox import Toolbox, definition
from amicus.agent.trace import Trace
from amicus.events import Call
from amicus.item import Item
from amicus.scale import Scale
from amicus.tools import Tool, find_tool
from amicus.tools.base import models_of
from amicus.tools.runtime import load

_CONTEXT_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")
_SAMPLE = Item(id="sample", input="The shop opens at 9.", output="It opens at 9.", reference="At 9.")


class JudgeReport(BaseModel):
    judge: str
    provider: str
    tools: str
    logprobs: bool
    context_size: int | None
    refused: list[str]
    price: Price | None


class ToolReport(BaseModel):
    name: str
    ready: bool
    status: str


async def examine_judge(client: Client, settings: Settings) -> JudgeReport:
    """It takes a few short requests."""
    backend, trace = client.backend, Trace()
    form = Form((Slot("", Scale.model_validate("1-5")),))
    scored = await client.ask(Request([HumanMessage("Reply with exactly this line: Score: 4")], form), trace)
    asking = HumanMessage("Call the overlap tool now. If you cannot call functions, reply: Call: overlap")
    called = await client.ask(Request([asking], form, [definition(find_tool("overlap"))]), trace)
    in_text = called.calls or "tools" in backend.refused
    return JudgeReport(
        judge=backend.name,
        provider="embedded" if isinstance(backend, Embedded) else backend.provider.name,
        tools="native" if backend.calls_natively else "in text" if in_text else "accepted, but not called",
        logprobs=bool(scored.odds),
        context_size=await _context_size(client),
        refused=[] if isinstance(backend, Embedded) else sorted(backend.refused),
        price=price_of(settings, backend),
    )


async def _context_size(client: Client) -> int | None:
    backend = client.backend
    if isinstance(backend, Embedded):
        return (await load("writer", backend.model.model_name)).window
    if not isinstance(backend, Endpoint):
        return None
    # Servers list it with their models; llama.cpp has it among its own properties.
    for path in ["/../props"] * backend.provider.takes_grammar + ["/models"]:
        with contextlib.suppress(openai.OpenAIError, ValueError, TimeoutError):
            async with asyncio.timeout(10):
                found = (await backend.model.root_async_client.get(path, cast_to=httpx2.Response)).json()
            listed = found.get("data") if isinstance(found, dict) else None
            if isinstance(listed, list) and len(listed) > 1:
                found = [
                    entry for entry in listed if isinstance(entry, dict) and entry.get("id") == backend.name
                ]
            if size := next(_sizes(found), None):
                return size
    return None


def _sizes(found: Any) -> Iterator[int]:
    entries = (
        found.items() if isinstance(found, dict) else enumerate(found) if isinstance(found, list) else ()
    )
    for key, value in entries:
        yield from [value] if key in _CONTEXT_KEYS and isinstance(value, int) else _sizes(value)


async def examine_tools(tools: Sequence[Tool], load_models: bool) -> list[ToolReport]:
    """Each tool is run on a sample. One with a model is run only with `load_models`."""
    reports = []
    for tool in tools:
        card, ready = tool.card, True
        if not card.installed:
            ready, status = False, "needs the [local] extra"
        elif card.uses_model and not load_models:
            from amicus.tools.runtime.hub import on_disk

            absent = [model for model in models_of(tool) if not on_disk(model)]
            status = f"downloads {', '.join(absent)} on first use" if absent else "its model is on disk"
        elif card.suits(_SAMPLE):
            answer = await Toolbox([tool], _SAMPLE, Trace(), cache=False).consult(Call(name=card.name))
            ready, status = answer.error is None, answer.error or "works"
        else:
            status = "loads"
        reports.append(ToolReport(name=card.name, ready=ready, status=status))
    return reports
