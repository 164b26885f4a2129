"""The run behind the service and `follow`. It is used on the home loop only."""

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
from amicus.errors import AmicusError, InputError, RunStopped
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
    """There is no room for more rows until some are graded."""


class Unavailable(RunStopped):
    """No row is taken during an outage."""


class LiveRun:
    """A row is committed when it is accepted. From then on the run owns it, whoever still waits for it.

    Only the ids of waiting rows are in memory.
    """

    def __init__(self, sitting: RunWriter, executor: Executor, reads: Collection[str] | None) -> None:
        self.outage, self.window = Outage(executor.window), executor.window
        self._sitting, self._store, self._executor, self._reads = sitting, sitting.store, executor, reads
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._start(unfinished(self._store))

    @property
    def pending(self) -> Collection[str]:
        """The ids of the rows that were accepted and have no verdict yet."""
        return self._tasks.keys()

    def accept(self, items: Sequence[tuple[str, Item]], most_pending: int | None = None) -> list[str]:
        """Takes all of the items, each with its place for messages, or none. Returns their ids.

        One that is scored or pending already needs no room, and is not graded again.
        Raises `Conflict`, `QueueFull` or `Unavailable`.
        """
        criteria, db = self._sitting.manifest.rubric.by_name, self._store.db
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
                    raise QueueFull(f"The queue has {len(self._tasks):,} items, and holds {most_pending:,}.")
        except sqlite3.Error as error:
            raise Unavailable(str(write_error(self._sitting.out, error))) from error
        self._start(dict.fromkeys(due))
        return ids

    async def wait(self, ids: Iterable[str], seconds: float | None = None) -> AmicusError | None:
        """Until these rows have verdicts, the time is up, or there is an outage, whose cause is returned."""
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
        """None while the row is pending. Raises `KeyError` if the run has no such row."""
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
        await self.outage.outlast(partial(self._grade, id_), partial(self._give_up, id_))
        del self._tasks[id_]

    async def _grade(self, id_: str) -> None:
        try:
            with self._writing():
                await self._sitting.plan()
                ((row, _),) = self._store.entries(id_)
                await self._sitting.grade_row(self._executor.grade, row)
        except AmicusError:
            raise
        except Exception as error:
            # It ends this row only, or it would stop the run again at every restart.
            log.error("%s", traceback.format_exc())
            await self._give_up(id_, f"Amicus crashed: {error!r}")

    async def _give_up(self, id_: str, cause: object) -> None:
        with self._writing():
            self._sitting.decided(Verdict(id=id_, status="unscored", error=str(cause)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise write_error(self._sitting.out, error) from error


@asynccontextmanager
async def open_live(grading: Engine, task: Task, out: Path, on_event: Sink | None) -> AsyncIterator[LiveRun]:
    """Opens or begins the run in `out`, and takes up the rows that it has accepted but not finished."""
    if grading.spec.batch_api:
        raise InputError(f"{option('batch_api')} cannot score items as they come: its jobs take up to a day.")
    reads = fields_read_by(grading)
    async with open_run(out, grading.describe(task), None, reads) as (store, manifest, _):
        sitting = RunWriter(grading, task, store, manifest, out, on_event)
        sitting.begin()
        async with runner_for(grading.spec)(grading, task, out) as executor:
            live = LiveRun(sitting, executor, reads)
            if live.pending:
                log.warning("Finishing %s items that were accepted earlier.", f"{len(live.pending):,}")
            try:
                yield live
            finally:
                await live.close()
