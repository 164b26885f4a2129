"""A circuit breaker for live runs, for times when no row can be graded, as when the endpoint is down."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial

from amicus.agent.models.limits.budget import BudgetSpent
from amicus.errors import AmicusError, InputError

Job = Callable[[], Awaitable[None]]

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0


class Outage:
    """Opens on an error that would end a batch. Then it retries one row at a time, until one succeeds.

    `began` resolves to the error, and is replaced when the outage is over. `pause` is the time between tries.
    Outside an outage, `window` rows are worked on at once.
    """

    def __init__(self, window: int) -> None:
        self._slots, self._retry_lock = asyncio.Semaphore(window), asyncio.Lock()
        self._clear()

    def _clear(self) -> None:
        self.began: asyncio.Future[AmicusError] = asyncio.get_running_loop().create_future()
        self.cause: AmicusError | None = None
        self.pause, self._wants_row = _FIRST_PAUSE, False

    def begin(self, cause: AmicusError, lasting: bool = False) -> None:
        """Starts an outage. There are no retries if the cause is `lasting`, or is a spent budget."""
        self.cause, self._wants_row = cause, isinstance(cause, InputError)
        if lasting or isinstance(cause, BudgetSpent):
            self.pause = math.inf
        if not self.began.done():
            self.began.set_result(cause)

    def admits(self) -> bool:
        """Whether new rows may be taken.

        A wrong key and a firewall that blocks one row's text give the same error. Only another row tells
        them apart, so after each such error one more request is accepted.
        """
        admitted, self._wants_row = not self.cause or self._wants_row, False
        return admitted

    async def retry(self, work: Job, give_up: Callable[[AmicusError], Awaitable[None]]) -> None:
        """Retries `work` until it succeeds. Calls `give_up` if it is refused again after others succeed."""
        refused_in = None
        while True:
            try:
                if await self._attempt(work):
                    return
            except InputError as error:
                if refused_in not in (None, self.began):
                    work = partial(give_up, error)
                    continue
                refused_in = self.began
                self.begin(error)
            except AmicusError as error:
                self.begin(error)

    async def _attempt(self, work: Job) -> bool:
        """Runs `work` once. Returns False without running it if an outage began or ended meanwhile."""
        if not self.cause:
            async with self._slots:
                if is_clear := not self.cause:
                    await work()
                return is_clear
        async with self._retry_lock:
            if not self.cause:
                return False
            await asyncio.sleep(self.pause)
            self.pause = max(self.pause, min(2 * self.pause, _LONGEST_PAUSE))
            await work()
            self._clear()
            return True
