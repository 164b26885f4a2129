"""Gets the reply to a request: from the trace of a resumed item, the cache or the judge."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import replace

from langchain_core.messages import HumanMessage

from amicus.agent.model_prefixes import gateway_advice
from amicus.agent.models.backend import Backend
from amicus.agent.models.context_window import ContextWindow
from amicus.agent.models.limits.admission import Admission
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.request import Request
from amicus.agent.models.retries import Sender
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.disk_cache import open_cache
from amicus.errors import Unscorable
from amicus.events import Prompted, Replied, Reply, Streamed, TextMessage
from amicus.item import digest

# A reply is kept with its odds, so the number rises when they are worked out differently.
_CACHE = "replies-3"
_CACHE_SECONDS = 24 * 3600
_ROLES = {"human": "user", "ai": "assistant"}


class Client:
    """`spec` is that of this one model, also where it sits on a panel."""

    def __init__(self, spec: Spec, backend: Backend, admission: Admission) -> None:
        self.spec, self.backend, self.admission = spec, backend, admission
        # What shapes the replies of a user's own model cannot be known, so they are not cached.
        self.cache = open_cache(_CACHE) if spec.cache and spec.chat_model is None else None
        timeout = spec.timeout if backend.capabilities.can_hang else None
        advice = gateway_advice(spec.judge, spec.base_url) if spec.chat_model is None else ""
        self.pricing = Pricing(spec, backend)
        self._sender = Sender(backend, admission, timeout, advice, self.pricing)
        backend.quirks.room.context = spec.context_size or backend.quirks.room.context
        self.window = ContextWindow(backend, spec.context_size)
        settings = spec.public()
        self.identity = digest(backend.identity, settings) if settings else backend.identity
        self._probing = asyncio.Lock()

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """Raises `Unscorable` if this request fails, and `RunStopped` or `InputError` if all will."""
        if not trace.streams or request.draw:
            return await self._reply(request, trace)
        loop, home, streamed, over = asyncio.get_running_loop(), threading.get_ident(), False, False

        def emit(text: str) -> None:
            nonlocal streamed
            if text and not over:
                streamed = True
                trace.emit(Streamed(text=text))

        def on_text(text: str) -> None:
            # A model that writes on another thread can be stopped only from here.
            if over:
                raise Unscorable("the reply was cancelled")
            if threading.get_ident() == home:
                emit(text)
            else:
                loop.call_soon_threadsafe(emit, text)

        try:
            reply = await self._reply(replace(request, on_text=on_text), trace)
            await asyncio.sleep(0)
            if not streamed and not reply.calls:
                emit(reply.text)
        finally:
            over = True
        trace.said = reply.text.strip()
        return reply

    async def _reply(self, request: Request, trace: Trace) -> Reply:
        key, began = request.key(self.identity), time.monotonic()
        room = self.backend.quirks.room
        if (reply := trace.replies.get((trace.thread, key))) and request.is_met_by(reply):
            room.learn(request, reply)
            return reply
        trace.emit(self._prompted(request))
        # Equal requests for two items, or by two members of a panel, are independent samples.
        entry = digest(key, trace.item, trace.thread)
        if reply := self._cached(entry):
            trace.asked.append(entry)
            room.learn(request, reply)
            trace.emit(Replied(key=key, model=self.backend.name, reply=reply, seconds=0, source="cache"))
            return reply
        reply = await self._fetch(request, trace)
        replied = Replied(key=key, model=self.backend.name, reply=reply, seconds=time.monotonic() - began)
        trace.emit(replied)
        if self.cache and request.is_met_by(reply):
            trace.asked.append(entry)
            self.cache.put(entry, replied.model_dump_json())
        return reply

    def _cached(self, entry: str) -> Reply | None:
        """The model behind a name can change, so a reply expires."""
        if not (self.cache and (kept := self.cache.get(entry))):
            return None
        replied = Replied.model_validate_json(kept)
        return replied.reply if 0 <= time.time() - replied.at < _CACHE_SECONDS else None

    def forget(self, trace: Trace) -> None:
        """Replies that led to no score leave the cache, or a retry would only repeat them."""
        if self.cache:
            for key in trace.asked:
                self.cache.drop(key)

    def _prompted(self, request: Request) -> Prompted:
        seen = max((i + 1 for i, (role, _) in enumerate(request.texts) if role == "ai"), default=0)
        messages = [
            TextMessage(role=_ROLES.get(role, role), content=text) for role, text in request.texts[seen:]
        ]
        return Prompted(model=self.backend.name, messages=messages, tools=request.callable_tools)

    async def _fetch(self, request: Request, trace: Trace) -> Reply:
        await self.backend.prepare()
        await self._drops_tools(request, trace)
        reply = await self._sender.send(request, trace)
        # A server shows what it is only with its first reply.
        if not reply.calls and await self._drops_tools(request, trace):
            reply = await self._sender.send(request, trace)
        if request.whole and reply.cut_short and not self.backend.quirks.room.limit:
            # Under the same key, so that the next run finds the whole reply at once.
            again = await self._sender.send(replace(request, more_room=True), trace)
            reply = again.model_copy(update={"usage": reply.usage + again.usage})
        return reply

    async def try_out(self, request: Request, trace: Trace) -> None:
        """A short request with the same parameters and tools, to learn which of them the model refuses."""
        with suppress(Unscorable):
            short = replace(request, messages=[HumanMessage("Hello.")], on_text=None, interpret=None)
            await self._sender.send(short, trace)

    async def _drops_tools(self, request: Request, trace: Trace) -> bool:
        """Tests a doubtful server once: if it drops tools, a prompt counts the same with and without."""
        if not self._doubts_tools(request):
            return False
        async with self._probing:
            if self._doubts_tools(request):
                bare = Request([HumanMessage("Hello.")], reply_tokens=1)
                without = await self._sender.send(bare, trace)
                with_tools = await self._sender.send(replace(bare, tools=request.tools), trace)
                if with_tools.usage.input_tokens > without.usage.input_tokens:
                    self.backend.quirks.calls_natively = True
                else:
                    self.backend.refuse("tools", trace.notices)
        return not self.backend.quirks.calls_natively

    def _doubts_tools(self, request: Request) -> bool:
        quirks = self.backend.quirks
        doubtful = quirks.provider.may_drop_tools and not quirks.calls_natively
        return doubtful and "tools" in self.backend.parameters(request)
