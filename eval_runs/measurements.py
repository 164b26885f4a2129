"""Runs tools on items, with no judge."""

import itertools
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from pydantic import BaseModel

from amicus.agent.notices import Notices
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.loader import Source, read_rows, with_tool_fields
from amicus.event_loop import as_finished, gather
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.base import Tool
from amicus.tools.timeout import DEFAULT_TOOL_TIMEOUT

# Enough items for the models' batches to fill.
_WINDOW = 32


class Measurement(BaseModel):
    """One item's evidence. `skipped` names the tools whose fields it lacks, `errors` failed ones."""

    id: str
    evidence: list[Evidence]
    skipped: list[str]
    errors: dict[str, str]


async def measure(
    source: Source,
    tools: Sequence[Tool],
    limit: int | None = None,
    cache: bool = True,
    seconds: float = DEFAULT_TOOL_TIMEOUT,
    attacher: Attacher | None = None,
) -> AsyncGenerator[Measurement]:
    """Runs the tools on each item, and yields the results in input order. `seconds` limits each call."""
    notices, attach = Notices(), (attacher or Attacher()).attach

    async def one(position: int, item: Item) -> tuple[int, Measurement]:
        toolbox = Toolbox(tools, item, Trace(item.id, notices=notices), cache, seconds)
        names = [tool.card.name for tool in tools if tool.card.runs_alone(toolbox.item)]
        answers = await gather(toolbox.consult(Call(name=name)) for name in names)
        return position, Measurement(
            id=item.id or "",
            evidence=toolbox.evidence,
            skipped=[tool.card.name for tool in tools if tool.card.name not in names],
            errors={answer.tool: answer.error for answer in answers if answer.error},
        )

    rows = itertools.islice(read_rows(with_tool_fields(source, tools), Item), limit)
    items = (attach(item, where) for where, item in rows)
    ready: dict[int, Measurement] = {}
    due = 0
    async with aclosing(as_finished(itertools.starmap(one, enumerate(items)), _WINDOW)) as results:
        async for position, measurement in results:
            ready[position] = measurement
            while due in ready:
                yield ready.pop(due)
                due += 1
