"""Callers that make the same call at once share one run of the tool."""

import asyncio

from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.base import Card, NoArguments


class Waiter:
    arguments = NoArguments

    def __init__(self, name):
        self.card, self.runs = Card(name=name, measures="Waits."), 0
        self.began, self.released = asyncio.Event(), asyncio.Event()

    async def measure(self, item, arguments):
        self.runs += 1
        self.began.set()
        await self.released.wait()
        return Evidence(value=1)


def start(toolbox, name):
    return asyncio.create_task(toolbox.consult(Call(name=name)))


async def test_each_call_runs_once_and_evidence_is_in_the_order_of_the_calls():
    slow, quick = Waiter("slow"), Waiter("quick")
    toolbox = Toolbox([quick, slow], Item(output="x"), Trace("1"), cache=False)
    waiting = [start(toolbox, "slow"), start(toolbox, "slow")]
    quick.released.set()
    await start(toolbox, "quick")
    slow.released.set()
    first, second = await asyncio.gather(*waiting)
    assert first is second and slow.runs == 1
    assert [evidence.tool for evidence in toolbox.evidence] == ["slow", "quick"]


async def test_a_cancelled_caller_does_not_cancel_another():
    tool = Waiter("slow")
    toolbox = Toolbox([tool], Item(output="x"), Trace("1"), cache=False)
    first, second = start(toolbox, "slow"), start(toolbox, "slow")
    await tool.began.wait()
    first.cancel()
    tool.released.set()
    assert (await second).evidence.value == 1 and first.cancelled()
