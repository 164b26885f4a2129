"""The messages between the driver of a Ray run and its workers.

Each direction is one ordered stream. A reply is therefore in the driver's store before the driver
hears of that item's next request, or of its verdict, and no event needs a round trip of its own.
"""

import asyncio
from dataclasses import dataclass
from typing import Generic, TypeVar

from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.trace import Trace
from amicus.events import Event
from amicus.item import Row
from amicus.usage import Charge
from amicus.verdict import Verdict

T = TypeVar("T")


@dataclass(frozen=True)
class Grade:
    """Tells a worker to grade an item. Later messages name it by `job`."""

    job: int
    item: Row
    plan: str
    trace: Trace


@dataclass(frozen=True)
class Cancel:
    """Tells a worker to stop grading an item."""

    job: int


@dataclass(frozen=True)
class Admit:
    """The driver's answer to `Enter`: the request may be sent, unless there is a `refusal`."""

    request: int
    refusal: Exception | None = None


@dataclass(frozen=True)
class Enter:
    """Asks the driver to admit a request. `model` is the index of the judge in a panel."""

    request: int
    model: int
    demand: Demand


@dataclass(frozen=True)
class Leave:
    """Tells the driver how a request ended, or withdraws one that is still waiting."""

    request: int
    outcome: RequestOutcome


@dataclass(frozen=True)
class Record:
    """An event for the driver to store in the item's trace."""

    job: int
    event: Event


@dataclass(frozen=True)
class Charged:
    """A request's charge, for the driver to store."""

    job: int
    charge: Charge


@dataclass(frozen=True)
class Notice:
    """A warning for the driver to show to the user."""

    message: str
    topic: str = ""


@dataclass(frozen=True)
class Finish:
    """An item's verdict, or the error that ended its grading."""

    job: int
    result: Verdict | Exception


ToWorker = Grade | Cancel | Admit
ToDriver = Enter | Leave | Record | Charged | Notice | Finish


class Outbox(Generic[T]):
    """A queue that is emptied all at once, so the busier a run is, the more one Ray call carries."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[T] = asyncio.Queue()

    def put(self, message: T) -> None:
        """Queues a message."""
        self._queue.put_nowait(message)

    async def take(self) -> list[T]:
        """Waits for a message, and returns all that are queued."""
        first = await self._queue.get()
        return [first, *(self._queue.get_nowait() for _ in range(self._queue.qsize()))]
