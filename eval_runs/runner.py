"""Where and how the items of a batch are graded: here, on a cluster, or through a provider's batch jobs."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from amicus.agent.grader import Grader, Grading, Wrap
from amicus.agent.trace import Trace
from amicus.verdict import Verdict


class Runner(NamedTuple):
    """`grade` takes an item, the plan and the item's trace. `window` items are in flight at once."""

    grade: Callable[[Any, str, Trace], Awaitable[Verdict]]
    window: int


# Given the grader, what it is put to and the run's folder, once the plan is written.
OpenRunner = Callable[[Grader, Wrap, Path | None], AbstractAsyncContextManager[Runner]]


@asynccontextmanager
async def here(grading: Grading) -> AsyncIterator[Runner]:
    yield Runner(grading.grade, max(client.turnstile.concurrency for client in grading.clients))
