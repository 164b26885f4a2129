"""What the batch loop needs of a place where rows are graded."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from amicus.agent.engine import Engine, Grader
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Trace
from amicus.tools.base import Tool, fields_named, fields_read
from amicus.verdict import Verdict


class Executor(NamedTuple):
    """`grade` takes a row, the plan and the row's trace. `window` rows are in flight at once."""

    grade: Callable[[Any, str, Trace], Awaitable[Verdict]]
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


def concurrency_of(grading: Engine) -> int:
    """How many rows keep the most permissive of its models busy."""
    return max(grader.client.admission.concurrency for grader in grading.graders)


def fields_read_by(grading: Engine) -> set[str] | None:
    """The own fields of an item that shape its verdict, or None if any may."""
    return None if fields_read(_tools(grading)) is None else fields_named_by(grading)


def fields_named_by(grading: Engine) -> set[str]:
    """The fields that its tools, its checks and its rubric name, which a reader must leave as they are."""
    path = grading.spec.rubric.criteria_from
    return fields_named(_tools(grading)) | ({path, path.partition(".")[0]} if path else set())


def _tools(grading: Engine) -> list[Tool]:
    checks = [checker.tool for checker in grading.graders[0].checkers.values()]
    return [*checks, *(tool for grader in grading.graders for tool in grader.tools)]


def pricing_of(grader: Grader) -> Pricing:
    """The model's prices, on the runner that the spec asks for."""
    return Pricing(grader.client.spec, grader.client.backend, in_batch_jobs=grader.spec.batch_api)
