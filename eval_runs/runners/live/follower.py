"""Feeds JSON Lines to a live run, and yields each verdict as soon as it is ready."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from typing import NamedTuple

from amicus.errors import InputError
from amicus.eval_runs.datasets.stream_reader import ItemReader, is_sampled
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS
from amicus.eval_runs.runners.live.run import LiveRun, Unavailable
from amicus.verdict import Verdict


class LineResult(NamedTuple):
    """The verdict on an item from this line of the input, or the error if it could not be read."""

    line: int
    result: Verdict | InputError


@dataclass
class Follower:
    """Grades a stream of lines, called `name` in errors. It samples the first `limit` items at `rate`."""

    reader: ItemReader
    name: str
    rate: float = 1
    limit: int | None = None
    read: int = 0
    skipped: int = 0

    async def answers(
        self, run: AbstractAsyncContextManager[LiveRun], lines: AsyncIterable[bytes | None]
    ) -> AsyncGenerator[LineResult]:
        """Opens `run` and yields a result for each item. In an outage it raises the cause, as a batch does.

        It stops reading while many results are pending, so a slow judge or consumer causes backpressure.
        """
        async with run as live:
            ready: asyncio.Queue[LineResult | Exception | None] = asyncio.Queue()
            slots = asyncio.Semaphore(2 * live.window)
            feeding = asyncio.create_task(self._feed(live, lines, ready, slots))
            try:
                while answer := await ready.get():
                    if isinstance(answer, Exception):
                        raise answer
                    yield answer
                    slots.release()
            finally:
                feeding.cancel()
                await asyncio.wait([feeding])

    async def _feed(
        self,
        live: LiveRun,
        lines: AsyncIterable[bytes | None],
        ready: asyncio.Queue[LineResult | Exception | None],
        slots: asyncio.Semaphore,
    ) -> None:
        async def finish(ids: list[str]) -> None:
            if cause := await live.wait(ids):
                raise cause

        async def answer(line: int, id_: str) -> None:
            try:
                # A later line with this id may restart an unscored row, which clears its verdict.
                while id_ in live.pending:
                    await finish([id_])
            finally:
                if verdict := live.verdict(id_):
                    ready.put_nowait(LineResult(line, verdict))

        try:
            async with asyncio.TaskGroup() as tasks, aclosing(self._accepted(live, lines)) as accepted:
                tasks.create_task(finish(list(live.pending)))
                async for line, result in accepted:
                    if isinstance(result, str):
                        tasks.create_task(answer(line, result))
                    else:
                        ready.put_nowait(LineResult(line, result))
                    await slots.acquire()
        except ExceptionGroup as errors:
            # `Unavailable` only repeats the outage's cause, whose type decides the exit status.
            first = errors.exceptions[0]
            ready.put_nowait((live.outage.cause or first) if isinstance(first, Unavailable) else first)
        else:
            ready.put_nowait(None)

    async def _accepted(
        self, live: LiveRun, lines: AsyncIterable[bytes | None]
    ) -> AsyncGenerator[tuple[int, str | InputError]]:
        """Yields each item's line number with the id under which it was stored, or with its error."""
        async for line, record in self._records(lines):
            where = f"{self.name}, line {line}"
            try:
                if isinstance(record, InputError):
                    yield line, record
                elif is_sampled(item := self.reader.item(record, where), self.rate):
                    yield line, live.accept([(where, item)])[0]
                else:
                    self.skipped += 1
            except InputError as error:
                yield line, error
            self.read += 1
            if self.read == self.limit:
                return

    async def _records(self, lines: AsyncIterable[bytes | None]) -> AsyncIterator[tuple[int, object]]:
        number = 0
        async for line in lines:
            number += 1
            try:
                if line is None:
                    raise InputError(
                        f"{self.name}, line {number}: a line may have {MAX_ROW_CHARACTERS:,} bytes."
                    )
                is_blank = not line.removeprefix(BOM_UTF8).strip()
                records = [] if is_blank else self.reader.records(line, self.name, number)[0]
            except InputError as error:
                records = [error]
            for record in records:
                yield number, record
