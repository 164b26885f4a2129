"""The Ray actor that runs the graph. It can be lost, since the turnstile and the store are the driver's."""

import asyncio
import itertools
import logging
import traceback
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from ray import cloudpickle

from amicus import _loop
from amicus.agent.fusing import Fusion
from amicus.agent.grader import Grader, Grading, Wrap
from amicus.agent.limits.turnstile import Demand, Outcome
from amicus.agent.models.connect import connect
from amicus.agent.notices import Notices, log
from amicus.agent.settings import Settings
from amicus.errors import AmicusError
from amicus.eval_runs.cluster import mail
from amicus.eval_runs.cluster.hosts import Pool
from amicus.prompts import Prompts
from amicus.rubric import Rubric
from amicus.tools import Tool
from amicus.verdict import Verdict


class Recipe(NamedTuple):
    """What a worker builds its grader from."""

    settings: Settings
    model: BaseChatModel | None
    rubric: Rubric
    tools: Sequence[Tool]
    prompts: Prompts
    fusion: Fusion | None
    wrap: Wrap


class _DriversTurnstile:
    def __init__(self, outbox: mail.Outbox[mail.ToDriver], concurrency: int) -> None:
        self.concurrency = concurrency
        self._outbox = outbox
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Exception | None]] = {}

    async def enter(self, demand: Demand) -> int:
        request = next(self._numbers)
        self._waiting[request] = asyncio.get_running_loop().create_future()
        self._outbox.put(mail.Enter(request, demand))
        try:
            refusal = await self._waiting[request]
        except asyncio.CancelledError:
            # The admission may be on its way, and its ticket must not leak.
            self._outbox.put(mail.Leave(request, Outcome()))
            raise
        finally:
            del self._waiting[request]
        if refusal:
            raise refusal
        return request

    async def leave(self, ticket: int, outcome: Outcome) -> None:
        self._outbox.put(mail.Leave(ticket, outcome))

    def admit(self, answer: mail.Admit) -> None:
        if (waiting := self._waiting.get(answer.request)) and not waiting.done():
            waiting.set_result(answer.refusal)


class _DriversNotices(Notices, logging.Handler):
    """Passes on notices, with their topics, and warnings that were logged on any thread."""

    def __init__(self, outbox: mail.Outbox[mail.ToDriver]) -> None:
        Notices.__init__(self)
        logging.Handler.__init__(self, logging.WARNING)
        self._outbox, self._loop = outbox, asyncio.get_running_loop()

    def say(self, message: str, topic: str = "") -> None:
        self._outbox.put(mail.Notice(message, topic))

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self.say, record.getMessage())


class Worker:
    """Ray calls these methods on its own loop, and they hand the work to Amicus's."""

    async def start(self, recipe: bytes, hosts: Sequence[Any], number: int, concurrency: int) -> None:
        await _loop.arun(self._start(recipe, Pool(hosts, number), concurrency))

    async def deliver(self, messages: list[mail.ToWorker]) -> None:
        await _loop.arun(self._deliver(messages))

    async def collect(self) -> list[mail.ToDriver]:
        return await _loop.arun(self._outbox.take())

    async def _start(self, recipe: bytes, pool: Pool, concurrency: int) -> None:
        settings, model, rubric, tools, prompts, fusion, wrap = cloudpickle.loads(recipe)
        self._outbox: mail.Outbox[mail.ToDriver] = mail.Outbox()
        self._turnstile = _DriversTurnstile(self._outbox, concurrency)
        self._jobs: dict[int, asyncio.Task[None]] = {}
        tools = [pool.proxy(tool) if tool.card.uses_model else tool for tool in tools]
        client = connect(settings, model=model, turnstile=self._turnstile)
        self._grader: Grading = wrap(Grader(client, settings, rubric, tools, prompts, None, fusion))
        self._notices = _DriversNotices(self._outbox)
        log.addHandler(self._notices)

    async def _deliver(self, messages: list[mail.ToWorker]) -> None:
        for message in messages:
            match message:
                case mail.Grade():
                    self._jobs[message.job] = asyncio.create_task(self._grade(message))
                case mail.Cancel(job) if job in self._jobs:
                    self._jobs.pop(job).cancel()
                case mail.Admit():
                    self._turnstile.admit(message)

    async def _grade(self, order: mail.Grade) -> None:
        trace = replace(
            order.trace,
            sink=lambda event: self._outbox.put(mail.Record(order.job, event)),
            notices=self._notices,
        )
        result: Verdict | Exception
        try:
            result = await self._grader.grade(order.item, order.plan, trace)
        except AmicusError as error:
            result = error
        except Exception:
            # Not every exception can be pickled, and none keeps its traceback.
            result = RuntimeError(f"A Ray worker failed on item {order.item.id}:\n{traceback.format_exc()}")
        self._jobs.pop(order.job, None)
        self._outbox.put(mail.Finish(order.job, result))
