"""One attempt at a request: its admission, its timeout and its charge."""

import asyncio
import time
import uuid
from collections.abc import Mapping

from amicus.agent.models.backend import Backend, Completion
from amicus.agent.models.faults import Fault, FaultKind
from amicus.agent.models.limits.admission import Admission, Demand, RequestOutcome
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.trace import Trace
from amicus.events import Reply, Waited
from amicus.usage import Charge, Usage

# In seconds. A server that asks for a longer wait has no quota left.
_LONGEST_RETRY_AFTER = 600
_SHORTEST_REPORTED_WAIT = 0.05


class Sender:
    """Sends a request to the backend once, within the rate limits and the budget."""

    def __init__(
        self, backend: Backend, admission: Admission, timeout: float | None, pricing: Pricing
    ) -> None:
        self._backend, self._admission, self._timeout, self._pricing = backend, admission, timeout, pricing
        self._context_lock, self._context_asked = asyncio.Lock(), False

    async def send(self, request: Request, trace: Trace, is_retry: bool) -> Reply:
        """Raises a `Fault` if the request fails, and `BudgetSpent` if the budget cannot cover it."""
        await self._look_up_context_size(request)
        backend, traits, began = self._backend, self._backend.traits, time.monotonic()
        # The price list takes a moment to load, so it is left alone if nobody needs the cost.
        is_priced = bool(trace.on_charge) or self._pricing.is_budgeted
        ticket, demand = await self._admit(request, is_retry, is_priced)
        outcome, charge_id = RequestOutcome(), uuid.uuid4().hex
        sent, max_tokens = backend.parameters(request), traits.reply_room(request)
        try:
            if (waited := time.monotonic() - began) > _SHORTEST_REPORTED_WAIT:
                trace.emit(Waited(seconds=waited))
            self._report_charge(trace, charge_id, demand, outcome)
            completion = await self._complete_with_timeout(request)
            outcome = self._success(completion, is_priced)
        except Fault as fault:
            fault.sent, fault.room = sent, max_tokens
            outcome = self._failure(fault, is_priced)
            raise
        finally:
            await self._admission.leave(ticket, outcome)
            if outcome.usage:
                trace.spent.append(outcome.usage)
            if outcome.usage or outcome.fault:
                self._report_charge(trace, charge_id, demand, outcome)
        reply = completion.reply
        traits.room.learn(request, reply, max_tokens)
        traits.calls_natively |= bool(reply.calls)
        if "tools" in sent:
            traits.tool_errors = 0
        if request.interpret:
            reply = request.interpret(request, reply, completion.tokens)
        if reply.calls and request.native and backend.url and not traits.calls_natively:
            # The server did not parse the call, so its template may not show a tool's result either.
            traits.refused.add("tools")
        return reply

    async def _look_up_context_size(self, request: Request) -> None:
        """Asks a self-hosted server once for its context size, before a reply is allowed extra tokens."""
        backend, budget = self._backend, self._backend.traits.room
        is_self_hosted = backend.url and not backend.traits.provider.hosts
        if self._context_asked or budget.context or budget.limit or not is_self_hosted:
            return
        if budget.of(request) > request.reply_tokens:
            async with self._context_lock:
                if not self._context_asked:
                    budget.context, self._context_asked = await backend.context_size(), True

    async def _admit(self, request: Request, is_retry: bool, is_priced: bool) -> tuple[int, Demand]:
        """Waits for admission, and does so again if the reply limit or the price has grown meanwhile."""
        traits, pricing, size = self._backend.traits, self._pricing, count_prompt(request)
        continuing = is_retry or bool(request.draw) or len(request.messages) > 2
        while True:
            max_tokens = traits.reply_room(request)
            most_cost = pricing.most(size.most, max_tokens) if is_priced else None
            demand = Demand(*size, max_tokens, traits.provider.room_rule, continuing, most_cost)
            ticket = await self._admission.enter(demand)
            costs_more = pricing.is_budgeted and (pricing.most(size.most, max_tokens) or 0) > (most_cost or 0)
            if traits.reply_room(request) <= max_tokens and not costs_more:
                return ticket, demand
            await self._admission.leave(ticket, RequestOutcome(fault=FaultKind.ITEM))
            continuing = True

    async def _complete_with_timeout(self, request: Request) -> Completion:
        try:
            # The HTTP client's own timeout is for each read, so a trickling reply would outlive it.
            async with asyncio.timeout(self._timeout):
                return await self._backend.complete(request)
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, f"the request timed out after {self._timeout:g} s") from None
        except Fault as fault:
            if fault.needs_room:
                # It reports no usage, so a budget is charged all that it may have cost.
                return Completion(Reply(cut_short=True, usage=Usage(requests=1)))
            raise

    def _success(self, completion: Completion, is_priced: bool) -> RequestOutcome:
        reply = completion.reply
        cost = self._pricing.cost(reply.usage, reply.served_model, reply.service_tier) if is_priced else None
        return RequestOutcome(reply.usage, headers=self._rate_limit_headers(completion.headers), cost=cost)

    def _failure(self, fault: Fault, is_priced: bool) -> RequestOutcome:
        """The outcome of a fault. One whose `Retry-After` is too long becomes a spent quota."""
        if (fault.retry_after or 0) > _LONGEST_RETRY_AFTER:
            fault.kind = FaultKind.SPENT
            fault.cause = f"{fault}; it asks for a wait of {fault.retry_after:,.0f} s"
        # A reply that was broken off is billed, though it cannot be used.
        cost = self._pricing.cost(fault.usage) if is_priced and fault.usage else None
        return RequestOutcome(fault.usage, fault.kind, fault.retry_after, cost=cost)

    def _rate_limit_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        units = ("-tokens",) if self._backend.traits.provider.counts_a_day else ("-tokens", "-requests")
        return {k: v for k, v in headers.items() if k.startswith("x-ratelimit") and k.endswith(units)}

    def _report_charge(self, trace: Trace, charge_id: str, demand: Demand, outcome: RequestOutcome) -> None:
        """Reports what the request was billed or, while that is unknown, the most that it can cost."""
        if not trace.on_charge:
            return
        where = charge_id, trace.item, trace.thread
        if (usage := outcome.billed) is not None:
            trace.on_charge(Charge(*where, usage.input_tokens, usage.output_tokens, outcome.cost, True))
        # A batch job outlives this process. The process that collects its replies is charged for them.
        elif outcome.usage or not self._pricing.in_batch_jobs:
            most = demand.most_prompt_tokens, demand.most_reply_tokens, demand.most_cost
            trace.on_charge(Charge(*where, *most, confirmed=False))
