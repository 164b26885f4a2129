"""The limit on tokens a minute, which asyncio-throttle cannot count."""

import math
from collections import deque

from amicus.agent.models.limits.admission import Demand
from amicus.agent.models.limits.learned_limits import SentRequest
from amicus.agent.models.limits.requests_per_minute import MARGIN
from amicus.usage import Usage

_WINDOW_SECONDS = 1.012
# The tokens of requests in flight are only estimates, so a window is filled to this share.
_WINDOW_FILL = 0.992
# The most by which a late start is made up.
_CATCH_UP_SECONDS = 0.02


class TokenRate:
    """Spaces requests by their estimated tokens, and corrects the estimates by the usage of each reply.

    Each `rate` is in tokens a second, and may be infinite.
    """

    def __init__(self) -> None:
        # Fitting large requests into each second wastes allowance, so it is done only after a 429.
        self.is_strict = False
        self._next_start = 0.0
        self._window: deque[SentRequest] = deque()
        self._prompt_factor = 1.25
        self._reply_tokens: float | None = None

    def earliest_start(self, demand: Demand, rate: float, now: float) -> float:
        """The time on the monotonic clock from which this request fits."""
        while self._window and self._window[0].at < now - _WINDOW_SECONDS:
            self._window.popleft()
        tokens = self._estimate(demand)
        if self._window and (tokens < rate / 8 or self.is_strict):
            in_window = sum(sent.tokens for sent in self._window)
            if in_window + tokens > rate * _WINDOW_FILL:
                return max(self._next_start, self._window[0].at + _WINDOW_SECONDS)
        return self._next_start

    def reserve(self, request: SentRequest, demand: Demand, rate: float) -> None:
        """Counts the estimated tokens of a request that is being sent."""
        request.tokens = self._estimate(demand)
        if rate < math.inf:
            start = max(self._next_start, request.at - _CATCH_UP_SECONDS)
            self._next_start = start + request.tokens * MARGIN / rate
            self._window.append(request)

    def settle(self, request: SentRequest, demand: Demand, usage: Usage, rate: float) -> None:
        """Replaces the request's estimate with its usage, and updates the averages behind later estimates."""
        weight = 1 if self._reply_tokens is None else 0.1
        self._prompt_factor += weight * (usage.input_tokens / demand.prompt_tokens - self._prompt_factor)
        self._reply_tokens = (1 - weight) * (self._reply_tokens or 0) + weight * usage.output_tokens
        used = demand.counted_tokens(usage.input_tokens, usage.output_tokens)
        self._next_start += (used - request.tokens) * MARGIN / rate
        request.tokens = used

    def record_late(self, request: SentRequest, rate: float) -> None:
        """Spaces the next request from the time at which a late one reached the server."""
        self._next_start = max(self._next_start, request.at + request.tokens * MARGIN / rate)

    def _estimate(self, demand: Demand) -> float:
        reply = demand.most_reply_tokens / 4 if self._reply_tokens is None else self._reply_tokens
        return demand.counted_tokens(demand.prompt_tokens * self._prompt_factor, reply)
