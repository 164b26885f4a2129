"""The batch loop: a bounded number of items in flight, each stored as it finishes."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import cache
from pathlib import Path

from amicus.agent.engine import Engine, fields_read_by
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Sink
from amicus.errors import RunStopped
from amicus.eval_runs.runners.selection import runner_for
from amicus.eval_runs.store.folder import open_run
from amicus.eval_runs.store.run_writer import RunWriter
from amicus.event_loop import as_finished
from amicus.item import Row
from amicus.process_state import per_process
from amicus.verdict import Verdict

_paused: Callable[[], dict[Path, Callable[[], Awaitable[None]]]] = per_process(dict)


async def exclusive_stream(folder: Path, verdicts: AsyncGenerator[Verdict]) -> AsyncGenerator[Verdict]:
    """A `break` tells a generator nothing, so a new run closes the one that is paused in its folder."""
    paused, place = _paused(), folder.resolve()
    close = cache(lambda: asyncio.ensure_future(verdicts.aclose()))
    if earlier := paused.pop(place, None):
        await earlier()
    try:
        async for verdict in verdicts:
            paused[place] = close
            yield verdict
            if paused.get(place) is not close:
                raise RunStopped(f"A later run has taken over {folder} from this stream.")
            del paused[place]
    finally:
        await close()
        if paused.get(place) is close:
            del paused[place]


async def run_batch(
    grading: Engine, task: Task, rows: Iterable[tuple[str, Row]], out: Path | None, on_event: Sink | None
) -> AsyncGenerator[Verdict]:
    """Yields a verdict for every item: those that `out` already holds, and the rest as they finish."""
    async with open_run(out, grading.describe(task), rows, fields_read_by(grading)) as (
        store,
        manifest,
        left,
    ):
        sitting = RunWriter(grading, task, store, manifest, out, on_event)
        if left:
            sitting.notices.say(
                f"{left:,} earlier items are not in the input. They are kept, but not summed up."
            )
        if sitting.begin():
            await sitting.plan()
        async with runner_for(grading.spec)(grading, task, out) as executor:
            works = (sitting.grade_row(executor.grade, *entry) for entry in store.listed())
            async with aclosing(as_finished(works, executor.window)) as verdicts:
                async for verdict in verdicts:
                    yield verdict
