"""Gets the reply to a request: from the trace of a resumed item, from the cache or from the model."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import replace

from amicus.agent.model_prefixes import gateway_advice
from amicus.agent.models.backend import Backend
from amicus.agent.models.context_window import ContextWindow
from amicus.agent.models.faults import CANNOT_SEE_IMAGES, TooLong
from amicus.agent.models.limits.admission import Admission
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.messages import greeting
from amicus.agent.models.request import Request
from amicus.agent.models.retries import RetryingSender
from amicus.agent.models.sender import Sender
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.models.truncation import TruncationCheck, looks_like_context_size
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.disk_cache import open_cache
from amicus.errors import Unscorable
from amicus.events import Prompted, Replied, Reply, Streamed, TextMessage
from amicus.item import digest

# A reply is stored with its odds, so the number rises when they are worked out differently.
_CACHE = "replies-3"
_CACHE_SECONDS = 24 * 3600
_ROLES = {"human": "user", "ai": "assistant"}


class Client:
    """The way to ask one model. `spec` is that model's own, also when it is a member of a panel."""

    def __init__(self, spec: Spec, backend: Backend, admission: Admission) -> None:
        self.spec, self.backend, self.admission = spec, backend, admission
        # What shapes the replies of a user's own model cannot be known, so they are not cached.
        self.cache = open_cache(_CACHE) if spec.cache and spec.chat_model is None else None
        timeout = spec.timeout if backend.capabilities.can_hang else None
        advice = gateway_advice(spec.judge, spec.base_url) if spec.chat_model is None else ""
        self.pricing = Pricing(spec, backend)
        self._sender = RetryingSender(Sender(backend, admission, timeout, self.pricing), backend, advice)
        self._truncation = TruncationCheck(self._prompt_tokens_read)
        backend.traits.room.expect(backend.name, backend.fixed)
        backend.traits.room.context = spec.context_size or backend.traits.room.context
        self.window = ContextWindow(backend, spec.context_size)
        settings = spec.public()
        self.identity = digest(backend.identity, settings) if settings else backend.identity
        self._probe_lock = asyncio.Lock()

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """Returns the model's reply, and streams its text to the trace if the trace asks for that.

        Raises `Unscorable` if this request fails, and `RunStopped` or `InputError` if all will.
        """
        if not trace.streams or request.draw:
            return await self._reply(request, trace)
        loop, loop_thread, streamed, has_ended = (
            asyncio.get_running_loop(),
            threading.get_ident(),
            False,
            False,
        )

        def emit(text: str) -> None:
            nonlocal streamed
            if text and not has_ended:
                streamed = True
                trace.emit(Streamed(text=text))

        def on_text(text: str) -> None:
            # A model that writes on another thread can be stopped only from here.
            if has_ended:
                raise Unscorable("the reply was cancelled")
            if threading.get_ident() == loop_thread:
                emit(text)
            else:
                loop.call_soon_threadsafe(emit, text)

        try:
            reply = await self._reply(replace(request, on_text=on_text), trace)
            await asyncio.sleep(0)
            if not streamed and not reply.calls:
                emit(reply.text)
        finally:
            has_ended = True
        trace.said = reply.text.strip()
        return reply

    async def _reply(self, request: Request, trace: Trace) -> Reply:
        key, began = request.key(self.identity), time.monotonic()
        budget = self.backend.traits.room
        if (reply := trace.replies.get((trace.thread, key))) and request.is_met_by(reply):
            budget.learn(request, reply)
            return reply
        trace.emit(self._prompted(request))
        # Equal requests for two items, or by two members of a panel, are independent samples.
        entry = digest(key, trace.item, trace.thread)
        if reply := self._cached(entry):
            trace.asked.append(entry)
            budget.learn(request, reply)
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
        """The cached reply, unless it has expired. The model behind a name can change."""
        if not (self.cache and (stored := self.cache.get(entry))):
            return None
        replied = Replied.model_validate_json(stored)
        return replied.reply if 0 <= time.time() - replied.at < _CACHE_SECONDS else None

    def pricing_for(self, batch_api: bool) -> Pricing:
        """The model's prices, for ordinary requests or for those in Batch API jobs."""
        return Pricing(self.spec, self.backend, in_batch_jobs=batch_api)

    def forget(self, trace: Trace) -> None:
        """Removes a trace's replies from the cache. If they gave no score, a retry would repeat them."""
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
        await self._server_drops_tools(request, trace)
        reply = await self._send(request, trace)
        # The kind of server is known only from its first reply.
        if not reply.calls and await self._server_drops_tools(request, trace):
            reply = await self._send(request, trace)
        if request.whole and reply.cut_short and not self.backend.traits.room.limit:
            # Under the same key, so that the next run finds the whole reply at once.
            again = await self._send(replace(request, more_room=True), trace)
            reply = again.model_copy(update={"usage": reply.usage + again.usage})
        return reply

    async def _send(self, request: Request, trace: Trace) -> Reply:
        """Sends a request with retries. Raises `Unscorable` if the model cannot read the whole prompt."""
        backend = self.backend
        if request.images and not backend.capabilities.images:
            raise Unscorable(f"{CANNOT_SEE_IMAGES} ({backend.name} takes only text)")
        reply = await self._sender.send(request, trace)
        read = reply.usage.input_tokens
        is_self_hosted = backend.url and not backend.traits.provider.hosts
        if is_self_hosted and await self._truncation.was_cut(request, count_prompt(request), read, trace):
            raise TooLong(
                f"the item is too long for the judge's context: the server cut it to {read:,} tokens; "
                "raise its context size",
                read if looks_like_context_size(read) else None,
                count_prompt(request).likely,
            )
        return reply

    async def _prompt_tokens_read(self, request: Request, trace: Trace) -> int:
        return (await self._sender.send(request, trace)).usage.input_tokens

    async def try_out(self, request: Request, trace: Trace) -> None:
        """Sends a short request with the same parameters and tools, to learn which the model refuses."""
        with suppress(Unscorable):
            short = replace(request, messages=greeting(), on_text=None, interpret=None)
            await self._send(short, trace)

    async def _server_drops_tools(self, request: Request, trace: Trace) -> bool:
        """Probes once whether the server ignores tools: it then counts no prompt tokens for them."""
        if not self._may_drop_tools(request):
            return False
        async with self._probe_lock:
            if self._may_drop_tools(request):
                bare = Request(greeting(), reply_tokens=1)
                without = await self._send(bare, trace)
                with_tools = await self._send(replace(bare, tools=request.tools), trace)
                if with_tools.usage.input_tokens > without.usage.input_tokens:
                    self.backend.traits.calls_natively = True
                else:
                    self.backend.refuse("tools", trace.notices)
        return not self.backend.traits.calls_natively

    def _may_drop_tools(self, request: Request) -> bool:
        traits = self.backend.traits
        doubtful = traits.provider.may_drop_tools and not traits.calls_natively
        return doubtful and "tools" in self.backend.parameters(request)
