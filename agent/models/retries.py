"""Sends a request until it is answered: through admission control, with bounded retries."""

import asyncio
import random
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from amicus.agent.models.backend import Backend, Completion
from amicus.agent.models.faults import CANNOT_SEE_IMAGES, Fault, FaultKind, TooLong
from amicus.agent.models.limits.admission import Admission, Demand, RequestOutcome
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.models.truncation import TruncationCheck, looks_like_context_size
from amicus.agent.models.user_params import refused_user_param
from amicus.agent.trace import Trace
from amicus.errors import AmicusError, InputError, RunStopped, Unscorable
from amicus.events import Reply, Retried, Waited
from amicus.usage import Charge, Usage

_TRIES = {FaultKind.TRANSIENT: 6, FaultKind.UNREACHABLE: 5, FaultKind.TIMEOUT: 3, FaultKind.THROTTLED: 12}
_FIRST_DELAY = 0.5
_LONGEST_RETRY_AFTER = 600
_FAILURES_THAT_STOP = 5
_TOOL_ERRORS_IN_A_ROW = 3


class Sender:
    """`advice` is added to a refusal by a server that has never answered."""

    def __init__(
        self, backend: Backend, admission: Admission, timeout: float | None, advice: str, pricing: Pricing
    ) -> None:
        self._backend, self._admission, self._timeout, self._advice = backend, admission, timeout, advice
        self._pricing = pricing
        backend.quirks.room.expect(backend.name, backend.fixed)
        self._looking, self._looked = asyncio.Lock(), False
        self._answered = 0
        self._failed_in_a_row = 0
        self._cuts = TruncationCheck(self._tokens_read)

    async def send(self, request: Request, trace: Trace) -> Reply:
        """Retries what may pass. Raises `Unscorable` if the model cannot read the whole prompt."""
        if request.images and not self._backend.capabilities.images:
            raise Unscorable(f"{CANNOT_SEE_IMAGES} ({self._backend.name} takes only text)")
        reply = await self._insist(request, trace)
        may_cut, read = (
            self._backend.url and not self._backend.quirks.provider.hosts,
            reply.usage.input_tokens,
        )
        if may_cut and await self._cuts.was_cut(request, count_prompt(request), read, trace):
            raise TooLong(
                f"the item is too long for the judge's context: the server cut it to {read:,} tokens; "
                "raise its context size",
                read if looks_like_context_size(read) else None,
                count_prompt(request).likely,
            )
        return reply

    async def _tokens_read(self, request: Request, trace: Trace) -> int:
        return (await self._insist(request, trace)).usage.input_tokens

    async def _insist(self, request: Request, trace: Trace) -> Reply:
        failures: Counter[FaultKind] = Counter()
        answered_before = self._answered
        while True:
            await self._find_context(request)
            try:
                return await self._attempt(request, trace, retrying=bool(failures))
            except Fault as raised:
                fault = raised
            if room := self._backend.quirks.room.smaller(request, fault, fault.room):
                request = replace(request, most_reply=room)
                trace.emit(Retried(cause=fault.cause, seconds=0))
                continue
            if name := refused_user_param(fault, self._backend.fixed):
                raise InputError(
                    f"{self._backend.name} does not take your parameter '{name}' as it is: {fault}. "
                    "Change it or leave it out."
                )
            if fault.too_long:
                # Images can be too large in bytes, which says nothing of the room for text.
                raise TooLong(fault.cause, fault.limit, 0 if request.images else count_prompt(request).likely)
            delay = 0.0
            if self._backend.adapt(fault, trace.notices):
                pass
            elif request.native and self._needs_text(fault, trace, tried=bool(failures)):
                request = replace(request, native=False)
            else:
                failures[fault.kind] += 1
                if failures[fault.kind] >= _TRIES.get(fault.kind, 1):
                    raise self._give_up(fault, others_answered=self._answered > answered_before)
                backoff = _FIRST_DELAY * min(2 ** (failures[fault.kind] - 1), 8) * random.uniform(0.5, 1)
                delay = backoff if fault.retry_after is None else fault.retry_after
            trace.emit(Retried(cause=fault.cause, seconds=delay))
            await asyncio.sleep(delay)

    async def _find_context(self, request: Request) -> None:
        """A server of one's own may hold little, and is asked once before a reply gets more room."""
        backend, room = self._backend, self._backend.quirks.room
        if self._looked or room.context or room.limit or backend.quirks.provider.hosts or not backend.url:
            return
        if room.of(request) > request.reply_tokens:
            async with self._looking:
                if not self._looked:
                    room.context, self._looked = await backend.context_size(), True

    def _needs_text(self, fault: Fault, trace: Trace, tried: bool) -> bool:
        """An error about tools costs this request its functions. Only a series of them costs the run."""
        if "tools" not in fault.parameters or "tools" not in fault.sent:
            return False
        if fault.garbled:
            return tried
        quirks = self._backend.quirks
        quirks.tool_errors += 1
        if quirks.tool_errors >= _TOOL_ERRORS_IN_A_ROW and not quirks.calls_natively:
            self._backend.refuse("tools", trace.notices)
        else:
            trace.notices.say(f"A request's tools were offered in text, since {fault}.", "tools in text")
        return True

    async def _enter(self, request: Request, retrying: bool, priced: bool) -> tuple[int, Demand]:
        """A request whose room or price has grown while it waited is admitted again."""
        quirks, size = self._backend.quirks, count_prompt(request)
        continuing = retrying or bool(request.draw) or len(request.messages) > 2
        while True:
            room = quirks.reply_room(request)
            most = self._pricing.most(size.most, room) if priced else None
            demand = Demand(*size, room, quirks.provider.room_rule, continuing, most)
            ticket = await self._admission.enter(demand)
            is_dearer = self._pricing.is_budgeted and (self._pricing.most(size.most, room) or 0) > (most or 0)
            if quirks.reply_room(request) <= room and not is_dearer:
                return ticket, demand
            await self._admission.leave(ticket, RequestOutcome(fault=FaultKind.ITEM))
            continuing = True

    async def _attempt(self, request: Request, trace: Trace, retrying: bool) -> Reply:
        backend, quirks, began = self._backend, self._backend.quirks, time.monotonic()
        # The list of prices takes a moment to load, so it is left alone if nobody asks for the cost.
        priced = bool(trace.on_charge) or self._pricing.is_budgeted
        (ticket, demand), outcome = await self._enter(request, retrying, priced), RequestOutcome()
        charge_id = uuid.uuid4().hex
        sent, room = backend.parameters(request), quirks.reply_room(request)
        try:
            if (waited := time.monotonic() - began) > 0.05:
                trace.emit(Waited(seconds=waited))
            self._charge(trace, charge_id, demand, outcome)
            completion = await self._in_time(request)
            reply, tokens, headers = completion.reply, completion.tokens, completion.headers
            cost = self._pricing.cost(reply.usage, reply.served_model, reply.service_tier) if priced else None
            outcome = RequestOutcome(reply.usage, headers=self._limits_in(headers), cost=cost)
        except Fault as fault:
            fault.sent, fault.room = sent, room
            if (fault.retry_after or 0) > _LONGEST_RETRY_AFTER:
                fault.kind, fault.cause = (
                    FaultKind.SPENT,
                    f"{fault}; it asks for a wait of {fault.retry_after:,.0f} s",
                )
            # A reply that was broken off is billed, though it cannot be used.
            cost = self._pricing.cost(fault.usage) if priced and fault.usage else None
            outcome = RequestOutcome(fault.usage, fault.kind, fault.retry_after, cost=cost)
            if fault.usage:
                trace.spent.append(fault.usage)
            raise
        finally:
            await self._admission.leave(ticket, outcome)
            if outcome.usage or outcome.fault:
                self._charge(trace, charge_id, demand, outcome)
        self._answered += 1
        self._failed_in_a_row = 0
        trace.spent.append(reply.usage)
        quirks.room.learn(request, reply, room)
        quirks.calls_natively |= bool(reply.calls)
        quirks.tool_errors *= "tools" not in sent
        reply = request.interpret(request, reply, tokens) if request.interpret else reply
        if reply.calls and request.native and backend.url and not quirks.calls_natively:
            # The server did not parse the call, so its template may not show a tool's result either.
            quirks.refused.add("tools")
        return reply

    def _charge(self, trace: Trace, charge_id: str, demand: Demand, outcome: RequestOutcome) -> None:
        """Reports a request's charge: the most that it can take, until its outcome shows the bill."""
        if not trace.on_charge:
            return
        where = charge_id, trace.item, trace.thread
        if (usage := outcome.billed) is not None:
            trace.on_charge(Charge(*where, usage.input_tokens, usage.output_tokens, outcome.cost, True))
        # A batch job outlives this process. The attempt that collects its replies is charged for them.
        elif outcome.usage or not self._pricing.in_batch_jobs:
            most = demand.most_prompt_tokens, demand.reply_room, demand.most_cost
            trace.on_charge(Charge(*where, *most, confirmed=False))

    def _limits_in(self, headers: Mapping[str, str]) -> dict[str, str]:
        units = ("-tokens",) if self._backend.quirks.provider.counts_a_day else ("-tokens", "-requests")
        return {k: v for k, v in headers.items() if k.startswith("x-ratelimit") and k.endswith(units)}

    async def _in_time(self, request: Request) -> Completion:
        try:
            # The client's own timeout is for each read, so a trickling reply would outlive it.
            async with asyncio.timeout(self._timeout):
                return await self._backend.complete(request)
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, f"the request timed out after {self._timeout:g} s") from None
        except Fault as fault:
            if fault.needs_room:
                # It reports no usage, so a budget is charged all that it may have cost.
                return Completion(Reply(cut_short=True, usage=Usage(requests=1)))
            raise

    def _give_up(self, fault: Fault, others_answered: bool) -> AmicusError:
        """Decides whether the fault is this item's or the run's."""
        if self._advice and not self._answered and fault.kind in (FaultKind.SETUP, FaultKind.UNKNOWN):
            fault.cause += f".{self._advice.removesuffix('.')}"
        named = f"{self._backend.identity}: {fault}"
        if fault.kind is FaultKind.SETUP:
            return InputError(named)
        if fault.kind is FaultKind.SPENT or (
            fault.kind in (FaultKind.UNREACHABLE, FaultKind.THROTTLED) and not others_answered
        ):
            return RunStopped(named)
        if fault.kind is not FaultKind.ITEM and not (fault.kind is FaultKind.UNKNOWN and self._answered):
            self._failed_in_a_row += not others_answered
            if self._failed_in_a_row >= _FAILURES_THAT_STOP:
                self._failed_in_a_row = 0
                return RunStopped(f"{named}. So did the {_FAILURES_THAT_STOP - 1} items before.")
        return Unscorable(fault.cause)
