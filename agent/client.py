"""Gets a reply for a request: within the limits, with retries, and on the trace."""

import asyncio
import itertools
import random
import time
from collections import Counter
from dataclasses import replace

from langchain_core.messages import HumanMessage

from amicus.agent.backend import Backend
from amicus.agent.faults import Fault, Kind
from amicus.agent.limiter import Limiter
from amicus.agent.request import Request
from amicus.agent.trace import Trace
from amicus.errors import InputError, RunStopped, Unscorable
from amicus.events import Message, Prompted, Replied, Reply, Retried, Waited

_TRIES = {Kind.TRANSIENT: 6, Kind.UNREACHABLE: 5, Kind.TIMEOUT: 3, Kind.THROTTLED: 12}
_FIRST_DELAY = 0.5
_ROLES = {"human": "user", "ai": "assistant"}


class Client:
    def __init__(self, backend: Backend, limiter: Limiter, timeout: float | None) -> None:
        self.backend = backend
        self.limiter = limiter
        self._timeout = timeout
        self._probing = asyncio.Lock()

    async def ask(self, request: Request, trace: Trace) -> Reply:
        key, began = request.key(self.backend.identity), time.monotonic()
        if key in trace.replies:
            return trace.replies[key]
        trace.emit(self._prompted(request))
        await self.backend.prepare()
        await self._check_tools(request, trace)
        reply = await self._insist(request, trace)
        if not reply.calls and await self._check_tools(request, trace):
            reply = await self._insist(request, trace)
        trace.emit(Replied(key=key, reply=reply, seconds=time.monotonic() - began))
        return reply

    def _prompted(self, request: Request) -> Prompted:
        seen = max((i + 1 for i, (role, _) in enumerate(request.texts) if role == "ai"), default=0)
        messages = [Message(role=_ROLES.get(role, role), content=text) for role, text in request.texts[seen:]]
        return Prompted(model=self.backend.name, messages=messages, tools=request.callable_tools)

    async def _check_tools(self, request: Request, trace: Trace) -> bool:
        """True if the server turns out to drop tools: a prompt counts the same with and without them."""
        if not self.backend.doubts_tools(request):
            return False
        async with self._probing:
            if self.backend.doubts_tools(request):
                bare = Request([HumanMessage("Hello.")], reply_tokens=1)
                without = await self._insist(bare, trace)
                with_tools = await self._insist(replace(bare, tools=request.tools), trace)
                if with_tools.usage.input_tokens > without.usage.input_tokens:
                    self.backend.calls_natively = True
                else:
                    self.backend.refuse("tools", trace.notices)
        return not self.backend.calls_natively

    async def _insist(self, request: Request, trace: Trace) -> Reply:
        failures: Counter[Kind] = Counter()
        for _ in itertools.count():
            async with self.limiter.slot() as waited:
                if waited > 0.005:
                    trace.emit(Waited(seconds=waited))
                sent = self.backend.parameters(request)
                try:
                    async with asyncio.timeout(self._timeout):
                        reply = await self.backend.send(request)
                    trace.spent.append(reply.usage)
                    return reply
                except TimeoutError:
                    fault = Fault(Kind.TIMEOUT, f"the request timed out after {self._timeout:g} s")
                except Fault as raised:
                    fault = raised
            if self.backend.adapt(fault, sent, trace.notices):
                trace.emit(Retried(cause=fault.cause, seconds=0))
                continue
            failures[fault.kind] += 1
            if failures[fault.kind] >= _TRIES.get(fault.kind, 1):
                break
            delay = fault.retry_after or _FIRST_DELAY * 2 ** (failures[fault.kind] - 1) * random.uniform(
                0.5, 1
            )
            trace.emit(Retried(cause=fault.cause, seconds=delay))
            await asyncio.sleep(delay)
        if fault.kind is Kind.SETUP:
            raise InputError(f"{self.backend.identity}: {fault}")
        if fault.kind in (Kind.SPENT, Kind.UNREACHABLE):
            raise RunStopped(f"{self.backend.identity}: {fault}")
        raise Unscorable(fault.cause)
