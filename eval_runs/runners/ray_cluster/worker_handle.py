"""The driver's end of one worker: it stores the worker's events and holds its admission tickets."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError

from amicus.agent.models.limits.admission import Admission, RequestOutcome
from amicus.agent.notices import Notices
from amicus.agent.trace import Trace
from amicus.eval_runs.runners.ray_cluster import protocol
from amicus.event_loop import gather
from amicus.item import Row
from amicus.verdict import Verdict


class WorkerLost(Exception):
    """The worker died. The item's trace holds all that it had finished."""


class WorkerHandle:
    """Exchanges messages with one worker, until it dies or is closed."""

    def __init__(self, worker: Any, admissions: Sequence[Admission]) -> None:
        self._worker, self._admissions = worker, admissions
        self._outbox: protocol.Outbox[protocol.ToWorker] = protocol.Outbox()
        self._numbers = itertools.count()
        self._jobs: dict[int, tuple[Trace, asyncio.Future[Verdict]]] = {}
        self._waiting: dict[int, asyncio.Task[None]] = {}
        self._tickets: dict[int, tuple[Admission, int]] = {}
        self._notices = Notices()
        self._serving = asyncio.create_task(self._serve())

    @property
    def alive(self) -> bool:
        """Whether the worker can still take items."""
        return not self._serving.done()

    async def grade(self, item: Row, plan: str, trace: Trace) -> Verdict:
        """Has the worker grade an item. Raises `WorkerLost` if it dies first."""
        job, verdict = next(self._numbers), asyncio.get_running_loop().create_future()
        self._jobs[job], self._notices = (trace, verdict), trace.notices
        sent = replace(trace, sink=None, on_charge=None, notices=Notices())
        self._outbox.put(protocol.Grade(job, item, plan, sent))
        try:
            await asyncio.wait([verdict, self._serving], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._outbox.put(protocol.Cancel(job))
            raise
        finally:
            del self._jobs[job]
        if not verdict.done():
            # A fault on this side, such as a full disk, must stop the run.
            self._serving.result()
            raise WorkerLost
        result: Verdict = verdict.result()
        return result

    async def close(self) -> None:
        """Kills the worker, and releases the admissions that it held."""
        self._serving.cancel()
        await asyncio.gather(self._serving, return_exceptions=True)

    async def _serve(self) -> None:
        try:
            await gather([self._send(), self._receive()])
        except (RayActorError, OutOfMemoryError):
            pass
        finally:
            # A worker that is only unreachable must not send requests after its tickets are released.
            ray.kill(self._worker)
            for request in [*self._waiting, *self._tickets]:
                await self._leave(request, RequestOutcome())

    async def _send(self) -> None:
        while True:
            await self._worker.deliver.remote(await self._outbox.take())

    async def _receive(self) -> None:
        while True:
            for message in await self._worker.collect.remote():
                await self._handle(message)

    async def _handle(self, message: protocol.ToDriver) -> None:
        match message:
            case protocol.Enter():
                self._waiting[message.request] = asyncio.create_task(self._enter(message))
            case protocol.Leave(request, outcome):
                await self._leave(request, outcome)
            case protocol.Notice(text, topic):
                self._notices.say(text, topic)
            case protocol.Record(job, event) if job in self._jobs:
                trace, _ = self._jobs[job]
                # Not `emit`, which would overwrite the thread that the worker gave the event.
                if trace.sink:
                    trace.sink(event)
                trace.remember([event])
            case protocol.Charged(job, charge) if job in self._jobs:
                trace, _ = self._jobs[job]
                if trace.on_charge:
                    trace.on_charge(charge)
            case protocol.Finish(job, result) if job in self._jobs:
                _, verdict = self._jobs[job]
                if isinstance(result, Exception):
                    verdict.set_exception(result)
                else:
                    verdict.set_result(result)

    async def _enter(self, asked: protocol.Enter) -> None:
        refusal = None
        try:
            admission = self._admissions[asked.model]
            self._tickets[asked.request] = admission, await admission.enter(asked.demand)
        except Exception as error:
            refusal = error
        self._waiting.pop(asked.request, None)
        self._outbox.put(protocol.Admit(asked.request, refusal))

    async def _leave(self, request: int, outcome: RequestOutcome) -> None:
        if waiting := self._waiting.pop(request, None):
            waiting.cancel()
        elif request in self._tickets:
            admission, ticket = self._tickets.pop(request)
            await admission.leave(ticket, outcome)
