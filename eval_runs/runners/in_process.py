"""The `Runner` protocol, and the default runner, which grades rows in this process."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from amicus.agent.engine import Engine, concurrency_of
from amicus.agent.tasks.base import Task
from amicus.eval_runs.store.run_writer import GradeRow


class Executor(NamedTuple):
    """An open runner: the function that grades one row, and how many rows to keep in flight (`window`)."""

    grade: GradeRow
    window: int


class Runner(Protocol):
    """Decides where rows are graded: in this process, on Ray or through the Batch API."""

    def __call__(
        self, engine: Engine, task: Task, folder: Path | None, /
    ) -> AbstractAsyncContextManager[Executor]:
        """Opens the runner, after the plan is written. `folder` is None if the run is not stored."""


@asynccontextmanager
async def in_process(engine: Engine, task: Task, folder: Path | None) -> AsyncIterator[Executor]:
    """Grades rows on this process's event loop."""
    yield Executor(partial(engine.grade, task), concurrency_of(engine))
