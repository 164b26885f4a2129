"""Grades a run through OpenAI's Batch API, one job for each round of the graph.

The graph runs as it always does. Its requests wait in a queue, and once every item in flight is
waiting for the judge, the queue goes out as a job.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import cast

import httpx2

from amicus.agent.build import build
from amicus.agent.engine import Engine
from amicus.agent.models.backend import Completion
from amicus.agent.models.client import Client
from amicus.agent.models.faults import Fault
from amicus.agent.models.langchain_backend import LangChainBackend
from amicus.agent.models.limits.local_admission import LocalAdmission
from amicus.agent.models.openai_adapter import OpenAIAdapter
from amicus.agent.models.openai_http import diverted_to
from amicus.agent.models.request import Request
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Trace
from amicus.errors import InputError
from amicus.eval_runs.runners.batch_api.client import BatchClient, request_line
from amicus.eval_runs.runners.batch_api.job_queue import JobQueue
from amicus.eval_runs.runners.batch_api.job_store import JobStore
from amicus.eval_runs.runners.in_process import Executor, in_process
from amicus.event_loop import gather
from amicus.events import Event, Reply, Retried
from amicus.item import Row, digest
from amicus.options import option
from amicus.verdict import Verdict

# A waiting item holds about 0.1 MB, so a longer run takes several jobs a round.
_WINDOW = 20_000
_QUIET_TURNS, _TURN = 10, 0.01


class _Activity:
    """Detects that every item is waiting for a reply, so that the queue can go out as a job."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.items: set[str | None] = set()
        self.asking: Counter[str | None] = Counter()
        self.last_retry = 0.0

    async def until_idle(self) -> None:
        """Wait for a change, and then until every item is waiting for the judge.

        The gaps between a reply and the next request, or one item and the next, take a few turns of the
        loop. So the quiet is counted in turns, which a slow machine cannot use up as it would a timer.
        """
        quiet = 0
        while quiet < _QUIET_TURNS:
            if not quiet:
                await self.changed.wait()
            self.changed.clear()
            await asyncio.sleep(max(_TURN, self.last_retry - time.monotonic()))
            is_quiet = not self.changed.is_set() and len(self.asking) >= len(self.items)
            quiet = quiet + 1 if is_quiet else 0


class _JobBackend(LangChainBackend):
    """Puts the request that `ChatOpenAI` writes in a job, and gives it the job's result as the response."""

    def __init__(self, direct: LangChainBackend, jobs: JobQueue, route: str) -> None:
        super().__init__(direct.adapter, direct.name, direct.keys)
        self._jobs, self._route = jobs, route
        self.capabilities = replace(direct.capabilities, can_hang=False)

    async def complete(self, request: Request) -> Completion:
        key, is_answered = request.key(self.identity), False

        async def send(written: httpx2.Request) -> httpx2.Response:
            nonlocal is_answered
            body = await self._jobs.reply(key, request_line(key, self._route, json.loads(written.content)))
            is_answered = True
            return httpx2.Response(200, content=body)

        token = diverted_to.set(send)
        try:
            return await super().complete(replace(request, on_text=None))
        except Fault as fault:
            if is_answered:
                self._jobs.reject(key, fault)
            raise
        finally:
            diverted_to.reset(token)


class _WatchedClient(Client):
    """A client that sends its requests in jobs, and tells `_Activity` which items are waiting."""

    def __init__(self, direct: Client, store: JobStore, activity: _Activity) -> None:
        backend = direct.backend
        if not (isinstance(backend, LangChainBackend) and isinstance(backend.adapter, OpenAIAdapter)):
            raise InputError(
                f"{option('batch_api')} needs a judge behind an OpenAI-compatible endpoint, "
                f"and {direct.backend.name} "
                f"is not one. Choose another {option('model')}, or run without {option('batch_api')}."
            )
        routes = BatchClient(backend.adapter, backend.identity)
        self.jobs, self._activity = JobQueue(routes, store, activity.changed), activity
        self._store = store
        admission = cast(LocalAdmission, direct.admission).for_batch_jobs()
        super().__init__(direct.spec, _JobBackend(backend, self.jobs, routes.route), admission)
        self.pricing.in_batch_jobs, self.pricing.served = True, direct.pricing.served
        self._direct, self._trying, self._tried = direct, asyncio.Lock(), False

    async def _fetch(self, request: Request, trace: Trace) -> Reply:
        # Reasoning models refuse several parameters, one at a time, and each refusal would take a job.
        if self.backend.traits.room.thinking and not self._tried:
            async with self._trying:
                if not self._tried:
                    await self._direct.try_out(request, trace)
                    self._tried = True
        # Equal requests are independent samples, so each has its own line. A job that an earlier release
        # sent has one line for all of them, and is collected as it is.
        if not self._store.knows(request.key(self.backend.identity)):
            request = replace(request, draw=digest(request.draw, trace.item, trace.thread))
        return await super()._fetch(request, trace)

    async def ask(self, request: Request, trace: Trace) -> Reply:
        asking = self._activity.asking
        asking[trace.item] += 1
        self._activity.changed.set()
        try:
            return await super().ask(request, trace)
        finally:
            asking[trace.item] -= 1
            if not asking[trace.item]:
                del asking[trace.item]
            self._activity.changed.set()


@asynccontextmanager
async def through_batch_api(grading: Engine, task: Task, folder: Path | None) -> AsyncIterator[Executor]:
    """An executor that grades through batch jobs. Each model of a panel has its own, and checks need none."""
    if not grading.spec.rubric.needs_judge:
        async with in_process(grading, task, folder) as executor:
            yield executor
        return
    with closing(JobStore(folder)) as store:
        activity = _Activity()
        clients = [_WatchedClient(grader.client, store, activity) for grader in grading.graders]
        through_jobs = build(grading.spec, clients)

        async def grade(item: Row, plan: str, trace: Trace) -> Verdict:
            def sink(event: Event) -> None:
                # A job waits for the retries, which would otherwise each make a job of their own.
                if isinstance(event, Retried):
                    activity.last_retry = max(activity.last_retry, time.monotonic() + event.seconds)
                    activity.changed.set()
                if trace.sink:
                    trace.sink(event)

            activity.items.add(trace.item)
            try:
                return await through_jobs.grade(task, item, plan, replace(trace, sink=sink))
            finally:
                activity.items.discard(trace.item)
                activity.changed.set()

        async def dispatch() -> None:
            while True:
                await activity.until_idle()
                for client in clients:
                    client.jobs.advance()

        dispatching = asyncio.create_task(dispatch())
        try:
            yield Executor(grade, _WINDOW)
            for client in clients:
                client.jobs.forget_answered()
        finally:
            dispatching.cancel()
            await gather(client.jobs.close() for client in clients)
