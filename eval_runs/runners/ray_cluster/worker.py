"""The Ray actor that runs the graph. It is replaceable, since the driver has the limits and the store."""

import asyncio
import itertools
import logging
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ray import cloudpickle

from amicus import event_loop
from amicus.agent.build import build
from amicus.agent.models.connect import connect
from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.notices import Notices, log
from amicus.errors import AmicusError
from amicus.eval_runs.runners.ray_cluster import protocol
from amicus.eval_runs.runners.ray_cluster.model_hosts import HostPool
from amicus.verdict import Verdict

_requests = itertools.count()


@dataclass
class _RemoteAdmission:
    """An `Admission` that asks the driver. `waiting` has a future for each request that awaits its answer."""

    model: int
    concurrency: int
    outbox: protocol.Outbox[protocol.ToDriver]
    waiting: dict[int, asyncio.Future[Exception | None]]

    async def enter(self, demand: Demand) -> int:
        request = next(_requests)
        self.waiting[request] = asyncio.get_running_loop().create_future()
        self.outbox.put(protocol.Enter(request, self.model, demand))
        try:
            refusal = await self.waiting[request]
        except asyncio.CancelledError:
            # The admission may be on its way, and its ticket must not leak.
            self.outbox.put(protocol.Leave(request, RequestOutcome()))
            raise
        finally:
            del self.waiting[request]
        if refusal:
            raise refusal
        return request

    async def leave(self, ticket: int, outcome: RequestOutcome) -> None:
        self.outbox.put(protocol.Leave(ticket, outcome))


class _RemoteNotices(Notices, logging.Handler):
    """Forwards notices to the driver, and also warnings that were logged on any thread."""

    def __init__(self, outbox: protocol.Outbox[protocol.ToDriver]) -> None:
        Notices.__init__(self)
        logging.Handler.__init__(self, logging.WARNING)
        self._outbox, self._loop = outbox, asyncio.get_running_loop()

    def say(self, message: str, topic: str = "") -> None:
        self._outbox.put(protocol.Notice(message, topic))

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self.say, record.getMessage())


class Worker:
    """Grades items for the driver. Ray calls it on Ray's event loop, and the work runs on Amicus's."""

    async def start(self, setup: bytes, hosts: Sequence[Any], number: int, concurrency: int) -> None:
        """Builds the judge from the driver's pickled `setup`."""
        await event_loop.arun(self._start(setup, HostPool(hosts, number), concurrency))

    async def deliver(self, messages: list[protocol.ToWorker]) -> None:
        """Handles messages from the driver."""
        await event_loop.arun(self._deliver(messages))

    async def collect(self) -> list[protocol.ToDriver]:
        """Waits for messages to the driver, and returns them."""
        return await event_loop.arun(self._outbox.take())

    async def _start(self, setup: bytes, pool: HostPool, concurrency: int) -> None:
        self._task, spec, *models = cloudpickle.loads(setup)
        self._outbox: protocol.Outbox[protocol.ToDriver] = protocol.Outbox()
        self._waiting: dict[int, asyncio.Future[Exception | None]] = {}
        self._jobs: dict[int, asyncio.Task[None]] = {}
        tools = [pool.proxy(tool) if tool.card.uses_model else tool for tool in spec.tools]
        clients = [
            connect(own, _RemoteAdmission(number, concurrency, self._outbox, self._waiting))
            for number, own in enumerate(models)
        ]
        self._grading = build(spec.replace(tools=tools), clients)
        self._notices = _RemoteNotices(self._outbox)
        log.addHandler(self._notices)

    async def _deliver(self, messages: list[protocol.ToWorker]) -> None:
        for message in messages:
            match message:
                case protocol.Grade():
                    self._jobs[message.job] = asyncio.create_task(self._grade(message))
                case protocol.Cancel(job) if job in self._jobs:
                    self._jobs.pop(job).cancel()
                case protocol.Admit(request, refusal):
                    if (waiting := self._waiting.get(request)) and not waiting.done():
                        waiting.set_result(refusal)

    async def _grade(self, order: protocol.Grade) -> None:
        trace = replace(
            order.trace,
            sink=lambda event: self._outbox.put(protocol.Record(order.job, event)),
            on_charge=lambda charge: self._outbox.put(protocol.Charged(order.job, charge)),
            notices=self._notices,
        )
        result: Verdict | Exception
        try:
            result = await self._grading.grade(self._task, order.item, order.plan, trace)
        except AmicusError as error:
            result = error
        except Exception:
            # Not every exception can be pickled, and none keeps its traceback.
            result = RuntimeError(f"A Ray worker failed on item {order.item.id}:\n{traceback.format_exc()}")
        self._jobs.pop(order.job, None)
        self._outbox.put(protocol.Finish(order.job, result))
