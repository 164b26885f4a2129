"""The open run behind `amicus serve` and `amicus score --follow`. Use it only on Amicus's event loop."""

import asyncio
import sqlite3
import traceback
import uuid
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from amicus.agent.engine import Engine, fields_read_by
from amicus.agent.notices import log
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Sink
from amicus.errors import AmicusError, InputError, RunStopped, counted
from amicus.eval_runs.runners.in_process import Executor
from amicus.eval_runs.runners.live.outage import Outage
from amicus.eval_runs.runners.selection import runner_for
from amicus.eval_runs.store.folder import open_run, write_error
from amicus.eval_runs.store.live_rows import add_row, unfinished
from amicus.eval_runs.store.run_writer import RunWriter
from amicus.item import Item
from amicus.options import option
from amicus.verdict import Verdict


class QueueFull(AmicusError):
    """The queue of waiting rows is at its limit."""


class Unavailable(RunStopped):
    """Rows cannot be accepted, because of an outage or because the run cannot be written."""


class LiveRun:
    """Accepts rows and grades them in the background.

    A row is stored when it is accepted, so it is graded even if its client disconnects or the process
    restarts. Only the ids of waiting rows are in memory.
    """

    def __init__(self, writer: RunWriter, executor: Executor, reads: Collection[str] | None) -> None:
        self.outage, self.window = Outage(executor.window), executor.window
        self._writer, self._store, self._executor, self._reads = writer, writer.store, executor, reads
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._start(unfinished(self._store))

    @property
    def pending(self) -> Collection[str]:
        """The ids of the rows that were accepted and have no verdict yet."""
        return self._tasks.keys()

    def accept(self, items: Sequence[tuple[str, Item]], most_pending: int | None = None) -> list[str]:
        """Stores all of the items or none, and returns their ids. Each comes with its location, for errors.

        One that is already scored or pending does not count towards `most_pending`, and is not graded again.
        Raises `Conflict`, `QueueFull` or `Unavailable`.
        """
        criteria, db = self._writer.manifest.rubric.by_name, self._store.db
        ids, due = [item.id or uuid.uuid4().hex for _, item in items], []
        try:
            db.commit()  # A rollback must not take other rows' events with it.
            with db:
                for id_, (where, item) in zip(ids, items, strict=True):
                    row = item.labelled_as(criteria).model_copy(update={"id": id_})
                    if add_row(self._store, row, where, self._reads) and id_ not in self._tasks:
                        due.append(id_)
                if due and not self.outage.admits():
                    raise Unavailable(str(self.outage.cause))
                if due and most_pending is not None and len(self._tasks) + len(set(due)) > most_pending:
                    raise QueueFull(
                        f"The queue has {counted(len(self._tasks), 'item')}, and holds {most_pending:,}."
                    )
        except sqlite3.Error as error:
            raise Unavailable(str(write_error(self._writer.out, error))) from error
        self._start(dict.fromkeys(due))
        return ids

    async def wait(self, ids: Iterable[str], seconds: float | None = None) -> AmicusError | None:
        """Waits for these rows' verdicts, for at most `seconds`. An outage ends it, and returns its cause."""
        if not (tasks := {self._tasks[id_] for id_ in ids if id_ in self._tasks}):
            return None
        began, ended = self.outage.began, asyncio.create_task(asyncio.wait(tasks))
        either: list[asyncio.Future[Any]] = [began, ended]
        try:
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended.cancel()
        is_over = all(task.done() and not task.cancelled() for task in tasks)
        return began.result() if began.done() and not is_over else None

    def verdict(self, id_: str) -> Verdict | None:
        """Returns a row's verdict, or None while it is pending. Raises `KeyError` for an unknown id."""
        for _, stored in list(self._store.entries(id_)):
            return Verdict.model_validate_json(stored) if stored else None
        raise KeyError(id_)

    async def close(self, grace: float = 0) -> None:
        """Gives pending rows `grace` seconds. What is left is finished when the run is next opened."""
        try:
            await self.wait(self.pending, grace)
        finally:
            self.outage.begin(RunStopped("The run is closing."), lasting=True)
            for task in (tasks := list(self._tasks.values())):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            self._tasks[id_] = asyncio.create_task(self._finish(id_))

    async def _finish(self, id_: str) -> None:
        await self.outage.retry(partial(self._grade, id_), partial(self._give_up, id_))
        del self._tasks[id_]

    async def _grade(self, id_: str) -> None:
        try:
            with self._writing():
                ((row, _),) = self._store.entries(id_)
                await self._writer.plan_for(row)
                await self._writer.grade_row(self._executor.grade, row)
        except AmicusError:
            raise
        except Exception as error:
            # Only this row fails. Otherwise it would crash the run again at every restart.
            log.error("%s", traceback.format_exc())
            await self._give_up(id_, f"Amicus crashed: {error!r}")

    async def _give_up(self, id_: str, cause: object) -> None:
        with self._writing():
            self._writer.decided(Verdict(id=id_, status="unscored", error=str(cause)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise write_error(self._writer.out, error) from error


@asynccontextmanager
async def open_live(engine: Engine, task: Task, out: Path, on_event: Sink | None) -> AsyncIterator[LiveRun]:
    """Opens or begins the run in `out`, and resumes the rows that it accepted but did not finish."""
    if engine.spec.batch_api:
        raise InputError(f"{option('batch_api')} cannot score items as they come: its jobs take up to a day.")
    reads = fields_read_by(engine)
    async with open_run(out, engine.describe(task), None, reads) as (store, manifest, _):
        writer = RunWriter(engine, task, store, manifest, out, on_event)
        writer.begin()
        async with runner_for(engine.spec)(engine, task, out) as executor:
            live = LiveRun(writer, executor, reads)
            if live.pending:
                log.warning("Finishing %s items that were accepted earlier.", f"{len(live.pending):,}")
            try:
                yield live
            finally:
                await live.close()
