"""Grades a run through OpenAI's Batch API, one job for each round of the graph.

The graph runs as it always does. Its requests wait in a queue, and once every item in flight is
waiting for the judge, the queue goes out as a job.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import AIMessage

from amicus.agent.grader import Grader, Wrap
from amicus.agent.limits.local_turnstile import LocalTurnstile
from amicus.agent.models.client import Client
from amicus.agent.models.endpoint import Endpoint
from amicus.agent.models.faults import Fault
from amicus.agent.models.openai_chat import RawChatOpenAI
from amicus.agent.models.request import Request
from amicus.agent.trace import Trace
from amicus.errors import InputError
from amicus.eval_runs.batch_api.jobs import Jobs
from amicus.eval_runs.batch_api.ledger import Ledger
from amicus.eval_runs.batch_api.routes import Routes, request_line
from amicus.eval_runs.runner import Runner
from amicus.events import Event, Reply, Retried
from amicus.item import Row
from amicus.verdict import Verdict

# A waiting item holds about 0.1 MB, so a longer run takes several jobs a round.
_WINDOW = 20_000
_QUIET_TURNS, _TURN = 10, 0.01


class _Activity:
    """Knows when no more requests will come until some are answered."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.items: set[str | None] = set()
        self.asking: Counter[str | None] = Counter()
        self.last_retry = 0.0

    async def lull(self) -> None:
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


class _JobEndpoint(Endpoint):
    def __init__(self, direct: Endpoint, jobs: Jobs) -> None:
        super().__init__(direct.model)
        self.provider, self.refused, self.calls_natively = (
            direct.provider,
            direct.refused,
            direct.calls_natively,
        )
        self._jobs = jobs
        # A user's own ChatOpenAI lends its settings. Jobs are always of chat completions.
        settings: dict[str, Any] = dict(direct.model) | {"use_responses_api": False, "streaming": False}
        self._wire = RawChatOpenAI.model_construct(**settings)

    async def invoke(self, request: Request) -> AIMessage:
        key = request.key(self.identity)
        line = request_line(key, self._wire.body(list(self.messages(request)), **self.options(request)))
        body = await self._jobs.reply(key, line)
        try:
            generation = self._wire.result(body, {}).generations[0]
        except Fault as fault:
            self._jobs.reject(key, fault)
            raise
        generation.message.response_metadata |= generation.generation_info or {}
        return cast(AIMessage, generation.message)


class _WatchedClient(Client):
    """An item that asks is waiting, whether for a job, for the budget or for an identical request."""

    def __init__(self, direct: Client, backend: Endpoint, activity: _Activity) -> None:
        turnstile = cast(LocalTurnstile, direct.turnstile).for_batch_jobs()
        super().__init__(backend, turnstile, timeout=None, cache=direct.cache)
        self._activity = activity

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
async def through_batch_api(grader: Grader, wrap: Wrap, folder: Path | None) -> AsyncIterator[Runner]:
    direct = grader.client.backend
    if not isinstance(direct, Endpoint):
        raise InputError(
            f"--batch-api needs a judge behind an OpenAI-compatible endpoint, and {direct.name} is not one. "
            "Choose another --judge, or run without --batch-api."
        )
    with closing(Ledger(folder)) as ledger:
        activity = _Activity()
        jobs = Jobs(Routes(direct), ledger, activity.changed)
        client = _WatchedClient(grader.client, _JobEndpoint(direct, jobs), activity)
        through_jobs = wrap(grader.with_client(client))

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
                return await through_jobs.grade(item, plan, replace(trace, sink=sink))
            finally:
                activity.items.discard(trace.item)
                activity.changed.set()

        async def dispatch() -> None:
            while True:
                await activity.lull()
                jobs.advance()

        dispatching = asyncio.create_task(dispatch())
        try:
            yield Runner(grade, _WINDOW)
            jobs.forget_answered()
        finally:
            dispatching.cancel()
            await jobs.close()
