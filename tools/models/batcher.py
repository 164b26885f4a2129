"""Gathers the calls of all items in flight into batches of similar length."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import partial
from typing import Any, Generic, TypeVar

from amicus.process_state import per_process
from amicus.tools.timeout import timeout_paused

Job = TypeVar("Job", bound=Hashable)
Result = TypeVar("Result")

# One thread: each piece of work already uses all of the cores, and tokenizers are not thread-safe.
_worker = per_process(lambda: ThreadPoolExecutor(1, thread_name_prefix="amicus-model"))


async def on_worker(work: Callable[[], Result]) -> Result:
    with timeout_paused():
        return await asyncio.get_running_loop().run_in_executor(_worker(), work)


def batches(jobs: Iterable[Job], size: Callable[[Job], int], room: int) -> Iterator[list[Job]]:
    """Groups jobs into batches of at most `room` tokens after padding. A larger job is its own batch."""
    batch: list[Job] = []
    for job in jobs:
        if batch and max(map(size, [*batch, job])) * (len(batch) + 1) > room:
            yield batch
            batch = []
        batch.append(job)
    yield batch


class Batcher(Generic[Job, Result]):
    """Batches concurrent jobs, runs each distinct one once, and caches the latest `keep` results.

    A batch holds jobs of similar `size`, up to `room` in all once padded to the longest.
    """

    def __init__(
        self,
        run: Callable[[list[Job]], list[Result]],
        size: Callable[[Job], int],
        room: int,
        keep: int = 2048,
        order: Callable[[Job], Any] | None = None,
    ) -> None:
        self._run, self._size, self._room, self._keep, self._order = run, size, room, keep, order or size
        self._results: OrderedDict[Job, asyncio.Future[Result]] = OrderedDict()
        self._waiting: dict[Job, asyncio.Future[Result]] = {}
        self._draining: asyncio.Task[None] | None = None

    async def __call__(self, jobs: Iterable[Job]) -> list[Result]:
        futures = [self._submit(job) for job in jobs]
        if self._waiting and (self._draining is None or self._draining.done()):
            # A fresh context, or all items' batches would stop this caller's clock.
            self._draining = asyncio.create_task(self._drain(), context=Context())
        # Shielded, since other items may be waiting for the same jobs.
        with timeout_paused():
            return await asyncio.shield(asyncio.gather(*futures))

    def _submit(self, job: Job) -> asyncio.Future[Result]:
        future = self._results.get(job) or self._waiting.get(job)
        if future is None:
            future = self._waiting[job] = asyncio.get_running_loop().create_future()
        self._results[job] = future
        self._results.move_to_end(job)
        if len(self._results) > self._keep:
            self._results.popitem(last=False)
        return future

    async def _drain(self) -> None:
        while self._waiting:
            # Jobs keep arriving while the worker is busy, so wait for it before closing the batch.
            await on_worker(lambda: None)
            taken, self._waiting = self._waiting, {}
            for batch in batches(sorted(taken, key=self._order), self._size, self._room):
                await self._settle(batch, taken)

    async def _settle(self, batch: list[Job], futures: dict[Job, asyncio.Future[Result]]) -> None:
        try:
            results = await on_worker(partial(self._run, batch))
        except Exception as error:
            if len(batch) == 1:
                self._results.pop(batch[0], None)
                futures[batch[0]].set_exception(error)
                return
            # One bad text must not fail the other items in its batch.
            for job in batch:
                await self._settle([job], futures)
        else:
            for job, result in zip(batch, results, strict=True):
                futures[job].set_result(result)
