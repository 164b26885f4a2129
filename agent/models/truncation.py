"""Finds out whether a server silently cut a prompt to its context.

An estimate of the tokens can only raise a doubt, since tokenizers differ severalfold by script. The
server's own count settles it: if it read the whole item, a shorter item counts fewer tokens.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from amicus.agent.models.backend import Backend
from amicus.agent.models.faults import Fault, FaultKind
from amicus.agent.models.messages import greeting
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import TokenCount
from amicus.agent.trace import Trace
from amicus.usage import Usage

_SMALLEST_CONTEXT = 1024
_TAKEN_OFF = 80


class ContextShiftCheck:
    """Notices a reply that outgrew the context, and so was written without the start of its prompt."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._served: int | None = None

    async def check(self, usage: Usage) -> None:
        """Raises a `Fault` for such a reply. Ollama tells a model's context only while it is loaded."""
        used, room = usage.input_tokens + usage.output_tokens, self._backend.traits.room
        if not self._backend.traits.provider.shifts_context or used <= _SMALLEST_CONTEXT:
            return
        if not self._served or used > self._served:
            self._served = await self._backend.context_size() or self._served
            room.context = min(filter(None, (room.context, self._served)), default=None)
        if self._served and used > self._served:
            cause = (
                f"the item is too long for the judge's context: with the reply it took {used:,} of "
                f"{self._served:,} tokens, so the server dropped a part of it; raise its context size"
            )
            raise Fault(FaultKind.ITEM, cause, too_long=True, limit=self._served, usage=usage)


class _Cleared(NamedTuple):
    """The largest prompt that was doubted and found whole, and the share of its estimate that was counted."""

    estimate: int
    share: float


class TruncationCheck:
    """Detects a cut prompt. `counted` sends a request, and returns the prompt tokens that were counted."""

    def __init__(self, counted: Callable[[Request, Trace], Awaitable[int]]) -> None:
        self._counted = counted
        self._largest_whole = 0
        self._counts: bool | None = None
        self._cleared = _Cleared(0, 1)

    async def was_cut(self, request: Request, size: TokenCount, read: int, trace: Trace) -> bool:
        """Whether the server silently cut the prompt. In doubt, this sends requests to find out."""
        in_doubt = self._is_in_doubt(request, size, read, trace)
        if in_doubt and await self._counted(_shortened(request), trace) >= read:
            looks_full = looks_like_context_size(read) and read < 0.8 * size.likely
            return looks_full or await self._really_counts(read, trace)
        self._largest_whole = max(self._largest_whole, read)
        if in_doubt:
            self._cleared = max(self._cleared, _Cleared(size.likely, read / size.likely))
        return False

    def _is_in_doubt(self, request: Request, size: TokenCount, read: int, trace: Trace) -> bool:
        turns, estimate, counted = trace.last_prompt or (len(request.messages), 0, 0)
        trace.last_prompt = len(request.messages), size.likely, read
        if not read or max(size.likely, read) < _SMALLEST_CONTEXT:
            return False
        # The conversation grew, and its count did not.
        stalled = len(request.messages) > turns and read - counted < (size.likely - estimate) / 3
        # A prompt that is smaller than one that was read whole has not filled the context.
        full = read > self._largest_whole and (looks_like_context_size(read) or read < 0.8 * size.likely)
        # A thrifty tokenizer would otherwise have every item sent twice.
        is_usual = size.likely <= self._cleared.estimate and read >= 0.9 * self._cleared.share * size.likely
        return stalled or full or (read < 0.6 * size.likely and not is_usual)

    async def _really_counts(self, read: int, trace: Trace) -> bool:
        """Some proxies report one number whatever they are sent."""
        if self._counts is None:
            self._counts = await self._counted(Request(greeting(), reply_tokens=1), trace) != read
        return self._counts


def looks_like_context_size(read: int) -> bool:
    """Whether a count of tokens is close to a multiple of 1,024, as context sizes are."""
    return read >= _SMALLEST_CONTEXT - 8 and min(read % 1024, -read % 1024) <= 8


def _shortened(request: Request) -> Request:
    """The request with a little less of the item, which is the first message after the instructions."""
    from langchain_core.messages import HumanMessage

    messages = list(request.messages)
    at = next(at for at, message in enumerate(messages) if isinstance(message, HumanMessage))
    if isinstance(content := messages[at].content, str):
        messages[at] = HumanMessage(_less(content))
    else:
        text = {"type": "text", "text": _less(HumanMessage(content[:1]).text)}
        messages[at] = HumanMessage([text, *content[1:]])
    return replace(request, messages=messages, reply_tokens=1, more_room=False, logprobs=False, on_text=None)


def _less(text: str) -> str:
    """Cuts a few characters from the longest lines, and none from a tag."""
    lines = text.split("\n")
    left = _TAKEN_OFF
    for at in sorted(range(len(lines)), key=lambda at: -len(lines[at])):
        if left > 0 and not lines[at].startswith("<"):
            lines[at], left = lines[at][left:], left - len(lines[at])
    return "\n".join(lines) if left < _TAKEN_OFF else text[:-_TAKEN_OFF] or "."
