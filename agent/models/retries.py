"""Retries of failed requests, such as after a 429, a server error or a timeout."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import cast

import tenacity

from amicus.agent.models.backend import Backend
from amicus.agent.models.faults import Fault, FaultKind, TooLong
from amicus.agent.models.request import Request
from amicus.agent.models.sender import Sender
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.models.user_params import refused_user_param
from amicus.agent.trace import Trace
from amicus.errors import AmicusError, InputError, RunStopped, Unscorable
from amicus.events import Reply, Retried

# How often one request may fail in each way. Faults of other kinds are not retried.
_TRIES = {FaultKind.TRANSIENT: 6, FaultKind.UNREACHABLE: 5, FaultKind.TIMEOUT: 3, FaultKind.THROTTLED: 12}
_FIRST_DELAY = 0.5
_FAILURES_THAT_STOP = 5
_TOOL_ERRORS_IN_A_ROW = 3


class RetryingSender:
    """Sends a request until it is answered, or decides whether its failure ends the item or the run.

    `advice` is added to the error of a server that has never answered.
    """

    def __init__(self, sender: Sender, backend: Backend, advice: str) -> None:
        self._sender, self._backend, self._advice = sender, backend, advice
        self._answered = 0
        self._failed_in_a_row = 0

    async def send(self, request: Request, trace: Trace) -> Reply:
        """Raises `Unscorable` if this request fails, and `RunStopped` or `InputError` if all will."""
        failures: Counter[FaultKind] = Counter()
        answered_before = self._answered

        async def attempt() -> Reply:
            """A request that the model refuses is corrected and sent again at once, within one attempt."""
            nonlocal request
            while True:
                try:
                    return await self._sender.send(request, trace, is_retry=bool(failures))
                except Fault as fault:
                    if not (corrected := self._corrected(request, fault, trace, is_retry=bool(failures))):
                        failures[fault.kind] += 1
                        raise
                    request = corrected
                    trace.emit(Retried(cause=fault.cause, seconds=0))

        def report(state: tenacity.RetryCallState) -> None:
            trace.emit(Retried(cause=_fault_of(state).cause, seconds=state.upcoming_sleep))

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Fault),
            stop=lambda _: any(count >= _TRIES.get(kind, 1) for kind, count in failures.items()),
            wait=_delay,
            sleep=asyncio.sleep,
            before_sleep=report,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(attempt)
        except Fault as fault:
            raise self._final_error(fault, others_answered=self._answered > answered_before) from None
        self._answered += 1
        self._failed_in_a_row = 0
        return reply

    def _corrected(self, request: Request, fault: Fault, trace: Trace, is_retry: bool) -> Request | None:
        """The request without what the model refused, or None if the fault is not about the request.

        Raises if only the user or the caller can correct it.
        """
        backend = self._backend
        if smaller := backend.traits.room.smaller(request, fault, fault.room):
            return replace(request, most_reply=smaller)
        if name := refused_user_param(fault, backend.fixed):
            raise InputError(
                f"{backend.name} does not take your parameter '{name}' as it is: {fault}. "
                "Change it or leave it out."
            ) from None
        if fault.too_long:
            # Images can be too large in bytes, which says nothing about how much text fits.
            tokens = 0 if request.images else count_prompt(request).likely
            raise TooLong(fault.cause, fault.limit, tokens) from None
        if backend.adapt(fault, trace.notices):
            return request
        if request.native and self._needs_tools_in_text(fault, trace, is_retry):
            return replace(request, native=False)
        return None

    def _needs_tools_in_text(self, fault: Fault, trace: Trace, is_retry: bool) -> bool:
        """Whether this request should describe its tools in the prompt, instead of as functions.

        Only after several errors about tools in a row does the whole run do so.
        """
        if "tools" not in fault.parameters or "tools" not in fault.sent:
            return False
        if fault.garbled:
            return is_retry
        traits = self._backend.traits
        traits.tool_errors += 1
        if traits.tool_errors >= _TOOL_ERRORS_IN_A_ROW and not traits.calls_natively:
            self._backend.refuse("tools", trace.notices)
        else:
            trace.notices.say(f"A request's tools were offered in text, since {fault}.", "tools in text")
        return True

    def _final_error(self, fault: Fault, others_answered: bool) -> AmicusError:
        """The error for a request whose retries are used up: it leaves the item unscored or stops the run."""
        if self._advice and not self._answered and fault.kind in (FaultKind.SETUP, FaultKind.UNKNOWN):
            fault.cause += f".{self._advice.removesuffix('.')}"
        message = f"{self._backend.identity}: {fault}"
        if fault.kind is FaultKind.SETUP:
            return InputError(message)
        if fault.kind is FaultKind.SPENT or (
            fault.kind in (FaultKind.UNREACHABLE, FaultKind.THROTTLED) and not others_answered
        ):
            return RunStopped(message)
        if fault.kind is not FaultKind.ITEM and not (fault.kind is FaultKind.UNKNOWN and self._answered):
            self._failed_in_a_row += not others_answered
            if self._failed_in_a_row >= _FAILURES_THAT_STOP:
                self._failed_in_a_row = 0
                return RunStopped(f"{message}. So did the {_FAILURES_THAT_STOP - 1} items before.")
        return Unscorable(fault.cause)


def _delay(state: tenacity.RetryCallState) -> float:
    """The server's `Retry-After`, or else an exponential backoff of which half is random."""
    if (asked := _fault_of(state).retry_after) is not None:
        return asked
    first, longest = _FIRST_DELAY / 2, _FIRST_DELAY * 4
    backoff = tenacity.wait_exponential(first, longest) + tenacity.wait_random_exponential(first, longest)
    return backoff(state)


def _fault_of(state: tenacity.RetryCallState) -> Fault:
    return cast(Fault, cast(tenacity.Future, state.outcome).exception())
