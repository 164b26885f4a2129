"""Learns the rate limits that the user did not give, from 429s and rate-limit headers."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from amicus.agent.models.faults import duration

# After a 429, the rate starts this share below the ceiling.
_BACKOFF = 0.1
_LOWEST_RATE = 1 / 30
_MOST_SLOWDOWNS = 4


@dataclass(eq=False)
class SentRequest:
    """When a request was sent, the tokens that it counts for, and whether it got a 429."""

    at: float = 0
    tokens: float = 0
    refused: bool = False


class LearnedLimits:
    """What a server's 429s and headers have shown about its limits.

    There is no limit until 429s persist. Then the rate that was being served is the ceiling. After a 429 the
    rate drops below the ceiling, levels off near it and then climbs ever faster, as TCP's CUBIC does, so most
    of the time is spent just under the true limit.

    Headers do not say which period their limits are for. Once that is clear, `from_headers` has the
    "requests" and "tokens" that they allow in a second.
    """

    def __init__(self) -> None:
        self.paused_until = 0.0
        self.from_headers: dict[str, float] = {}
        self._header_limits: dict[str, float] = {}
        self._ceiling: float | None = None
        self._slowed_at = -math.inf
        self._sent: deque[SentRequest] = deque(maxlen=4096)
        self._refusals: deque[bool] = deque(maxlen=12)
        self._long_waits = 0
        self._refusals_are_random = False
        self._longest_wait = 0.0
        self._slowdowns = 0
        self._sample: tuple[list[SentRequest], float] = [], 1

    def request_rate(self, now: float) -> float:
        """The requests a second that may be sent now, or infinity if no ceiling is known."""
        if self._ceiling is None:
            return math.inf
        # The plateau is long enough that few requests, and few pauses, are spent on probing.
        plateau = max(12.0, 40 / self._ceiling, 2 * self._longest_wait)
        return self._ceiling * (1 + _BACKOFF * (max(now - self.paused_until, 0) / plateau - 1) ** 3)

    def record_sent(self, request: SentRequest) -> None:
        """Notes a request, from which the served rate is later worked out."""
        self._sent.append(request)

    def record_success(self, headers: Mapping[str, str]) -> None:
        """Notes a success, and the limits that its headers state."""
        self._refusals.append(False)
        for unit in ("requests", "tokens") if headers else ():
            limit, left, reset = (
                duration(headers.get(f"x-ratelimit-{part}-{unit}", ""))
                for part in ("limit", "remaining", "reset")
            )
            if limit:
                self._header_limits[unit] = limit
                if left is not None and left <= limit / 2:
                    window = 60 if reset is None or reset > 10 else math.ceil(reset) or 1
                    self.from_headers[unit] = min(self.from_headers.get(unit, math.inf), limit / window)

    def record_refusal(self, request: SentRequest, now: float, retry_after: float | None) -> None:
        """Pauses all requests after a 429, and lowers the ceiling if 429s persist."""
        request.refused = True
        self._refusals.append(True)
        persistent = sum(self._refusals) >= (9 if self._refusals_are_random else 6)
        wait = float(persistent) if retry_after is None else retry_after
        if request.at > self._slowed_at:
            self._long_waits += wait >= 0.5
            if self._ceiling or (self._long_waits > 1 and not self._refusals_are_random) or persistent:
                self._slow_down(now, wait)
        elif self._ceiling and request in self._sample[0]:
            # It left before we slowed down, and was counted as served.
            self._ceiling = min(self._ceiling, max(self._served_rate(), _LOWEST_RATE))
        self.paused_until = max(self.paused_until, now + wait)

    def _served_rate(self, tokens: bool = False) -> float:
        sample, seconds = self._sample
        return sum(sent.tokens if tokens else 1 for sent in sample if not sent.refused) / seconds

    def _slow_down(self, now: float, wait: float) -> None:
        rate, self._slowed_at = self.request_rate(now), now
        self._longest_wait = max(self._longest_wait, wait)
        # A wait of up to a second is a rounded one, for a short window. A longer one ends a long window.
        span = 60.0 if wait > 1 else max(1.0, 4 / rate)
        sample = [sent for sent in self._sent if sent.at > now - span]
        self._sample = sample, (now - sample[0].at + wait if wait > 1 and sample else span)
        for unit, limit in self._header_limits.items():
            if unit not in self.from_headers and 0.5 < self._served_rate(unit == "tokens") / (limit / 60) < 2:
                self.from_headers[unit] = limit / 60
                return
        ceiling = min(rate, self._served_rate()) or min(rate / 2, 1)
        if self._ceiling is None or rate >= self._ceiling:
            self._slowdowns = 0
        self._slowdowns += 1
        if self._slowdowns > _MOST_SLOWDOWNS and sum(self._refusals) <= 4:
            # Slowing down does not help, so these refusals are not about our rate.
            self._ceiling, self._refusals_are_random = None, True
        else:
            self._ceiling = max(ceiling, _LOWEST_RATE)
