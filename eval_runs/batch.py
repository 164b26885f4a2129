"""The batch loop: a bounded number of items in flight, each stored as it finishes."""

import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from amicus._loop import as_finished
from amicus.agent.budget import Price
from amicus.agent.grader import Grader
from amicus.agent.local_gate import LocalGate
from amicus.agent.notices import Notices
from amicus.agent.trace import Sink, Trace
from amicus.eval_runs.folder import open_run
from amicus.eval_runs.reading import Source, read_rows
from amicus.eval_runs.runner import OpenRunner, Runner
from amicus.events import Decided, Event, Started
from amicus.item import Item
from amicus.verdict import Verdict


async def run_batch(
    grader: Grader,
    source: Source,
    out: Path | None,
    limit: int | None,
    on_event: Sink | None,
    open_runner: OpenRunner,
    price: Price | None,
) -> AsyncGenerator[Verdict]:
    """Yields a verdict for every item: those that `out` already holds, and the rest as they finish."""
    setup = grader.describe() | ({} if grader.given_plan is None else {"plan": grader.given_plan})
    rows = itertools.islice(read_rows(source, Item), limit)
    notices = Notices()
    async with open_run(out, setup, rows) as (store, manifest, left):

        def sink(event: Event) -> None:
            store.record(event)
            if on_event:
                on_event(event)

        def trace_of(item: str | None) -> Trace:
            trace = Trace(item, sink, notices)
            trace.remember(store.events(item))
            return trace

        async def judge(runner: Runner, row: str, stored: str | None) -> Verdict:
            if stored:
                return Verdict.model_validate_json(stored)
            item = Item.model_validate_json(row)
            trace = trace_of(item.id)
            verdict = await runner.grade(item, manifest.plan or "", trace)
            trace.emit(Decided(verdict=verdict))
            return verdict

        if left:
            notices.say(f"{left:,} items of this run are not in the input now. Their verdicts are kept.")
        if out and isinstance(gate := grader.client.gate, LocalGate):
            gate.resume(out.resolve(), lambda: store.spent(grader.client.backend.name))
        total, done = store.progress()
        sink(Started(total=total, done=done))
        if manifest.plan is None and done < total:
            manifest.plan = await grader.plan(trace_of(None))
        if out:
            manifest.price = price
            manifest.save(out)
        async with open_runner(grader, out) as runner:
            works = (judge(runner, *entry) for entry in store.listed())
            async with aclosing(as_finished(works, runner.window)) as verdicts:
                async for verdict in verdicts:
                    yield verdict
