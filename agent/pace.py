"""Learns a rate limit that nobody stated, from the refusals and the headers."""

import math
from collections import deque
from collections.abc import Mapping

from amicus.agent.faults import duration

_DIP = 0.12
_SLOWEST = 1 / 30
_CUTS_IN_VAIN = 4


class Pace:
    """There is no limit until refusals persist. Then the rate that was being served is the ceiling.

    After a refusal the rate dips below the ceiling, levels off near it and then climbs ever faster, as
    TCP's CUBIC does, so most of the time is spent just under the true limit.
    """

    def __init__(self) -> None:
        self.paused_until = 0.0
        self.stated: dict[str, float] = {}
        self._limits: dict[str, float] = {}
        self._ceiling: float | None = None
        self._slowed = -math.inf
        self._sent: deque[float] = deque(maxlen=4096)
        self._refusals: deque[bool] = deque(maxlen=12)
        self._long_waits = 0
        self._cuts: list[float] = []

    def rate(self, now: float) -> float:
        """Requests a second."""
        if self._ceiling is None:
            return math.inf
        return self._ceiling * (1 + _DIP * (max(now - self.paused_until, 0) / self._plateau() - 1) ** 3)

    def _plateau(self) -> float:
        """Seconds from a refusal to the ceiling: long enough that few requests are spent on probing."""
        return max(8.0, 40 / (self._ceiling or math.inf))

    def sent(self, now: float) -> None:
        self._sent.append(now)

    def served(self, headers: Mapping[str, str]) -> None:
        self._refusals.append(False)
        for unit in ("requests", "tokens"):
            limit, left, reset = (duration(headers.get(f"x-ratelimit-{part}-{unit}", "")) for part in ("limit", "remaining", "reset"))
            if limit:
                self._limits[unit] = limit / 60
                # Only a well-used allowance shows how long its window is.
                if left is not None and left <= limit / 2:
                    window = 60 if reset is None or reset > 10 else math.ceil(reset) or 1
                    self.stated[unit] = min(self.stated.get(unit, math.inf), limit / window)

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> None:
        self._refusals.append(True)
        if sent_at in self._sent:
            self._sent.remove(sent_at)
        # Requests that left before we last slowed down say nothing about the present rate.
        if sent_at > self._slowed:
            self._long_waits += (retry_after or 0) >= 0.5
            if self._ceiling or self._long_waits > 1 or sum(self._refusals) >= 6:
                retry_after = 1.0 if retry_after is None and sum(self._refusals) >= 6 else retry_after
                self._slow_down(now, retry_after or 0)
        self.paused_until = max(self.paused_until, now + (retry_after or 0))

    def _slow_down(self, now: float, wait: float) -> None:
        rate, recent = self.rate(now), [at for at in self._sent if at > max(self._slowed, now - 60)]
        if self._ceiling is None:
            ceiling = len(recent) / max(now - recent[0] + wait, 1) if recent else 1.0
            stated = self._limits.get("requests", math.inf)
            if ceiling / 2 < stated < ceiling * 2:
                self.stated["requests"], ceiling = stated, stated / (1 - _DIP)
        elif not recent:
            ceiling = rate / 2
        elif rate >= self._ceiling:
            self._cuts.clear()
            ceiling = min(rate, max(len(recent) / (now - recent[0] + 1e-9), rate * 0.9))
        else:
            self._cuts.append(ceiling := rate)
            if len(self._cuts) > _CUTS_IN_VAIN and sum(self._refusals) <= 4:
                # Slowing down does not help, so these refusals are not about our rate.
                ceiling = 2 * self._cuts[0]
                self._cuts.clear()
        self._ceiling, self._slowed = max(ceiling, _SLOWEST), now
        self.paused_until = max(self.paused_until, now)
