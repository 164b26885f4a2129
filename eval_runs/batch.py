"""Grades a batch of rows, with a bounded number in flight, and stores each verdict as it comes."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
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

# For each run folder, the function that closes the stream which is suspended at a `yield` there.
_suspended: Callable[[], dict[Path, Callable[[], Awaitable[None]]]] = per_process(dict)


async def run_batch(
    engine: Engine, task: Task, rows: Iterable[tuple[str, Row]], out: Path | None, on_event: Sink | None
) -> AsyncGenerator[Verdict]:
    """Yields a verdict for every row: those that `out` already holds, and the rest as they finish.

    Each row comes with its location, such as "items.csv, row 3", for error messages.
    """
    uses_plan = False

    def note_plan(entry: tuple[str, Row]) -> tuple[str, Row]:
        nonlocal uses_plan
        uses_plan = uses_plan or engine.uses_plan(entry[1])
        return entry

    async with open_run(out, engine.describe(task), map(note_plan, rows), fields_read_by(engine)) as opened:
        store, manifest, left_out = opened
        writer = RunWriter(engine, task, store, manifest, out, on_event)
        if left_out:
            writer.notices.say(
                f"{left_out:,} earlier items are not in the input. They are kept, but not summed up."
            )
        if writer.begin() and uses_plan:
            await writer.plan()
        async with runner_for(engine.spec)(engine, task, out) as executor:
            jobs = (writer.grade_row(executor.grade, *entry) for entry in store.listed())
            async with aclosing(as_finished(jobs, executor.window)) as verdicts:
                async for verdict in verdicts:
                    yield verdict


def stream_batch(
    engine: Engine, task: Task, rows: Iterable[tuple[str, Row]], out: str | Path | None, on_event: Sink | None
) -> AsyncGenerator[Verdict]:
    """Like `run_batch`, but first closes a stream that its reader abandoned in the same folder."""
    if not out:
        return run_batch(engine, task, rows, None, on_event)
    return _replace_abandoned(Path(out), run_batch(engine, task, rows, Path(out), on_event))


async def grade_in_order(
    engine: Engine, task: Task, rows: Sequence[tuple[str, Row]], out: str | Path | None, on_event: Sink | None
) -> list[Verdict]:
    """Runs a batch to its end, and returns the verdicts in the order of the rows."""
    async with aclosing(stream_batch(engine, task, rows, out, on_event)) as stream:
        verdicts = {verdict.id: verdict async for verdict in stream}
    return [verdicts[row.id or ""] for _, row in rows]


def numbered(rows: Iterable[Row]) -> list[tuple[str, Row]]:
    """Gives each row its position as its location."""
    return [(f"Row {number}", row) for number, row in enumerate(rows, 1)]


async def _replace_abandoned(folder: Path, verdicts: AsyncGenerator[Verdict]) -> AsyncGenerator[Verdict]:
    """Closes the folder's suspended stream, which releases the run's lock, and then yields `verdicts`.

    A `break` does not close a generator, so without this the caller's next run would find the folder in use.
    """
    suspended, key = _suspended(), folder.resolve()
    close = cache(lambda: asyncio.ensure_future(verdicts.aclose()))
    if close_earlier := suspended.pop(key, None):
        await close_earlier()
    try:
        async for verdict in verdicts:
            suspended[key] = close
            yield verdict
            if suspended.get(key) is not close:
                raise RunStopped(f"A later run has taken over {folder} from this stream.")
            del suspended[key]
    finally:
        await close()
        if suspended.get(key) is close:
            del suspended[key]
