"""What the batch loop needs of a place where rows are graded."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from amicus.agent.engine import Engine, concurrency_of
from amicus.eval_runs.store.run_writer import GradeRow
from amicus.agent.tasks.base import Task


class Executor(NamedTuple):
    """`grade` takes a row, the plan and the row's trace. `window` rows are in flight at once."""

    grade: GradeRow
    window: int


class Runner(Protocol):
    """Runs any judge or panel on any task. It is opened once the plan is written."""

    def __call__(
        self, grading: Engine, task: Task, folder: Path | None, /
    ) -> AbstractAsyncContextManager[Executor]:
        """`folder` is the run's, if it is stored."""


@asynccontextmanager
async def in_process(grading: Engine, task: Task, folder: Path | None) -> AsyncIterator[Executor]:
    """The usual runner."""
    yield Executor(partial(grading.grade, task), concurrency_of(grading))
