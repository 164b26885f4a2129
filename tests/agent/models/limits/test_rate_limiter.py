"""The limiter on a simulated clock, so that minutes pass at once and nothing depends on speed."""

import asyncio
import random
import selectors
from collections import Counter, deque
from itertools import pairwise
from types import SimpleNamespace

import pytest

from amicus.agent.models.faults import FaultKind
from amicus.agent.models.limits.admission import Demand, RequestOutcome
from amicus.agent.models.limits.rate_limiter import RateLimiter, RateLimits
from amicus.usage import Usage


@pytest.fixture
def simulate(monkeypatch):
    class Clock(selectors.DefaultSelector):
        now = 1000.0

        def select(self, timeout=None):
            self.now += max(timeout, 1e-6)
            return []

    clock = Clock()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    loop.stall = clock.select
    limits = "amicus.agent.models.limits"
    for module in (f"{limits}.rate_limiter", f"{limits}.requests_per_minute", "asyncio_throttle.throttler"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=loop.time))
    yield loop.run_until_complete
    loop.close()


class Server:
    """Allows `allowance` requests, or tokens, in any `window` seconds."""

    def __init__(self, allowance, window=1, tokens=False, retry_after=True, headers=False, noise=0):
        self.__dict__.update(locals())
        self.served, self.refused, self.recent, self.rng = [], 0, deque(), random.Random(0)

    def answer(self, now):
        while self.recent and self.recent[0][0] <= now - self.window:
            self.recent.popleft()
        usage = Usage(input_tokens=self.rng.randint(280, 320), output_tokens=20)
        cost = usage.input_tokens + usage.output_tokens if self.tokens else 1
        left = self.allowance - sum(spent for _, spent in self.recent) - cost
        if left < 0 or self.rng.random() < self.noise:
            self.refused += 1
            wait = max(self.recent[0][0] + self.window - now, 1) if self.retry_after else None
            return RequestOutcome(fault=FaultKind.THROTTLED, retry_after=wait)
        self.recent.append((now, cost))
        self.served.append((now, cost))
        stated = {"limit": self.allowance, "remaining": left, "reset": f"{self.window}s"}
        return RequestOutcome(
            usage, headers={f"x-ratelimit-{k}-requests": str(v) for k, v in stated.items() if self.headers}
        )

    async def load(self, limits, seconds):
        """Returns the share of the allowance that was used, and the share of requests refused."""
        limiter, clock = RateLimiter(), asyncio.get_running_loop().time
        end = clock() + seconds

        async def work():
            while clock() < end:
                reservation = await limiter.enter(Demand(250, 500, 600), limits)
                await asyncio.sleep(self.rng.uniform(0, 0.01))
                outcome = self.answer(clock())
                await asyncio.sleep(0.1 if outcome.usage else 0.005)
                limiter.leave(reservation, outcome)
                await asyncio.sleep(0 if outcome.usage else outcome.retry_after or 0.4)

        await asyncio.gather(*(work() for _ in range(limits.concurrency)))
        used = sum(cost for at, cost in self.served if at < end) / (self.allowance * seconds / self.window)
        return used, self.refused / (self.refused + len(self.served))


@pytest.mark.parametrize(
    ("server", "limits"),
    [
        (Server(5), RateLimits(16, rpm=300)),
        (Server(100, window=60), RateLimits(16, rpm=100)),
        (Server(100), RateLimits(64, rpm=6000)),
        (Server(20_000, tokens=True), RateLimits(64, tpm=1_200_000)),
    ],
)
def test_a_stated_limit_is_used_and_never_broken(simulate, server, limits):
    used, refused = simulate(server.load(limits, 60))
    assert used >= 0.95 and refused == 0


@pytest.mark.parametrize(
    ("server", "seconds"),
    [
        (Server(5), 120),
        (Server(30), 60),
        (Server(30, retry_after=False), 60),
        (Server(30, headers=True), 60),
        (Server(6000, tokens=True), 60),
        (Server(300, window=60), 600),
    ],
)
def test_an_unknown_limit_is_learned(simulate, server, seconds):
    used, refused = simulate(server.load(RateLimits(16), seconds))
    assert used >= 0.8 and refused < 0.05


def test_refusals_that_have_nothing_to_do_with_the_rate_do_not_stall_the_run(simulate):
    server = Server(10_000, retry_after=False, noise=0.2)
    simulate(server.load(RateLimits(16), 60))
    assert len(server.served) > 60 * 30


def test_order_is_kept_evenly_with_items_in_progress_first(simulate):
    async def race():
        limiter, served = RateLimiter(), []

        async def ask(name, continuing):
            reservation = await limiter.enter(Demand(1, 1, 1, continuing=continuing), RateLimits(8, rpm=60))
            served.append((name, asyncio.get_running_loop().time()))
            limiter.leave(reservation, RequestOutcome())

        await asyncio.gather(*(ask(name, name == "c") for name in "abcd"))
        return served

    served = simulate(race())
    assert [name for name, _ in served] == list("cabd")
    assert all(later - earlier >= 1 for (_, earlier), (_, later) in pairwise(served))


def test_a_seconds_requests_are_spread_over_it(simulate):
    server = Server(100)
    simulate(server.load(RateLimits(64, rpm=6000), 5))
    assert max(Counter(int(at * 10) for at, _ in server.served).values()) <= 20


@pytest.mark.parametrize(("every", "stall"), [(2.71, 0.2), (0.71, 0.03)])
@pytest.mark.parametrize(
    ("allowance", "limits"), [(50, RateLimits(16, rpm=3000)), (20_000, RateLimits(16, tpm=1_200_000))]
)
def test_requests_that_a_stalled_event_loop_sends_late_do_not_break_the_limit(
    simulate, every, stall, allowance, limits
):
    async def load_with_stalls(server):
        loop = asyncio.get_running_loop()
        for number in range(1, int(30 / every)):
            loop.call_later(every * number, loop.stall, stall)
        return await server.load(limits, 30)

    used, refused = simulate(load_with_stalls(Server(allowance, tokens=bool(limits.tpm))))
    assert used >= 0.95 - stall / every and refused == 0
