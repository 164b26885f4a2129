"""A scripted OpenAI-compatible endpoint on loopback, in a process of its own.

It shares no code with Amicus, so it is an independent check of the limiter. It stops when its
standard input closes, or at the end of its lifetime.
"""

import asyncio
import json
import math
import random
import re
import subprocess
import sys
import time
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from http.client import HTTPConnection
from typing import Any, Literal

from aiohttp import web

HOST = "127.0.0.1"
FAULTS = ("500", "503", "429", "reset", "cut", "hang", "html", "error in 200", "no score")
LONG_REPLY_TOKENS = 300
_WORDS = (" The", " summary", " follows", " its", " source", " closely", " and", " adds", " nothing", ".")
_MARK = re.compile(rb"Case number (\d+)\.")


@dataclass(frozen=True)
class Script:
    """How the endpoint behaves.

    `faults` is the share of requests that fail. `dialect` is the client whose reply format is used.
    """

    rpm: int | None = None
    tpm: int | None = None
    limit_headers: bool = False
    retry_after: bool = False
    latency: float = 0
    faults: float = 0
    logprobs: bool = False
    dialect: Literal["amicus", "pydantic-evals", "inspect", "deepeval"] = "amicus"
    seed: int = 0
    lifetime: float = 3600


def mark(number: int) -> str:
    """Returns the text by which the endpoint recognises an item in any client's prompt."""
    return f"Case number {number}."


def score_of(number: int) -> int:
    return 1 + zlib.crc32(b"%d" % number) % 5


class Window:
    """The amount that was admitted in the last `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: deque[tuple[float, int]] = deque()
        self._total = 0

    def used(self, now: float) -> int:
        while self._entries and self._entries[0][0] <= now - self._seconds:
            self._total -= self._entries.popleft()[1]
        return self._total

    def add(self, now: float, amount: int) -> None:
        self.used(now)
        self._entries.append((now, amount))
        self._total += amount


class RateLimit:
    """A limit that is stated per minute and enforced over every sliding second."""

    def __init__(self, unit: str, per_minute: int) -> None:
        self.unit, self._limit = unit, per_minute
        self._second, self._minute = Window(1), Window(60)

    def admits(self, now: float, amount: int) -> bool:
        return self._second.used(now) + amount <= self._limit / 60

    def take(self, now: float, amount: int) -> None:
        self._second.add(now, amount)
        self._minute.add(now, amount)

    def headers(self, now: float) -> dict[str, str]:
        used = self._minute.used(now)
        return {
            f"x-ratelimit-limit-{self.unit}": str(self._limit),
            f"x-ratelimit-remaining-{self.unit}": str(self._limit - used),
            f"x-ratelimit-reset-{self.unit}": f"{60 * used / self._limit:.3f}s",
        }


@cache
def long_reply(score: int, alternatives: int | None) -> tuple[str, str]:
    """A reply's text, and its logprobs as JSON. Built once, so that the endpoint stays cheap."""

    def entry(token: str, probability: float) -> dict[str, Any]:
        return {"token": token, "logprob": math.log(probability), "bytes": list(token.encode())}

    ending = ["\n", "Score", ":", f" {score}"]
    tokens = [_WORDS[i % len(_WORDS)] for i in range(LONG_REPLY_TOKENS - len(ending))] + ending
    if alternatives is None:
        return "".join(tokens), "null"
    others = [entry(f" {n}", 0.005) for n in range(1, 22) if n != score]
    content = [
        entry(token, 0.9) | {"top_logprobs": [entry(token, 0.9), *others][:alternatives]} for token in tokens
    ]
    return "".join(tokens), json.dumps({"content": content})


def message_for(dialect: str, number: int, body: dict[str, Any]) -> dict[str, Any]:
    reason, score = f"{mark(number)} The summary follows its source.", score_of(number)
    if dialect == "pydantic-evals":
        verdict = json.dumps({"reason": reason, "pass": True, "score": score / 5})
        if not body.get("tools"):
            return {"content": verdict}
        function = {"name": body["tools"][0]["function"]["name"], "arguments": verdict}
        return {"content": None, "tool_calls": [{"id": "call_0", "type": "function", "function": function}]}
    if dialect == "deepeval":
        return {"content": json.dumps({"reason": reason, "score": 2 * score})}
    return {"content": f"{reason}\nGRADE: C" if dialect == "inspect" else f"{reason}\nScore: {score}"}


def completion(message: dict[str, Any], read: int, written: int, logprobs: str = "null") -> bytes:
    choice = {
        "index": 0,
        "message": {"role": "assistant", **message},
        "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        "logprobs": None,
    }
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    reply = {"id": "scripted", "object": "chat.completion", "created": 1, "model": "scripted"}
    text = json.dumps(reply | {"choices": [choice], "usage": usage})
    return text.replace('"logprobs": null', f'"logprobs": {logprobs}').encode()


def error(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


class Endpoint:
    def __init__(self, script: Script) -> None:
        self._script = script
        limits = {"requests": script.rpm, "tokens": script.tpm}
        self._limits = [RateLimit(unit, limit) for unit, limit in limits.items() if limit]
        self._counts: Counter[str] = Counter()
        self._tries: Counter[int] = Counter()
        self._answered: set[int] = set()
        self._first = self._last = 0.0

    async def counters(self, _: web.Request) -> web.Response:
        """Returns the request counts. `seconds` runs from the first request to the last answer."""
        return web.json_response(
            {**self._counts, "items": len(self._answered), "seconds": self._last - self._first}
        )

    async def complete(self, request: web.Request) -> web.StreamResponse:
        raw = await request.read()
        now = time.monotonic()
        self._first = self._first or now
        self._counts["requests"] += 1
        if not (found := _MARK.search(raw)):
            return error(400, "The prompt holds no marked item.")
        number = int(found[1])
        reply, tokens = self._reply(number, json.loads(raw))
        if refusal := self._admit(now, {"requests": 1, "tokens": tokens}):
            return refusal
        # Whether a request fails depends on the item and the attempt, not on the order of arrival.
        self._tries[number] += 1
        rng = random.Random(f"{self._script.seed} {number} {self._tries[number]}")
        if rng.random() < self._script.faults:
            self._counts["faults"] += 1
            return await self._fail(rng.choice(FAULTS), request, reply)
        # Counted before the wait, since a provider bills a request whose sender has died.
        self._counts.update(answered=1, tokens=tokens)
        self._answered.add(number)
        headers = self._headers(now)
        if self._script.latency:
            await asyncio.sleep(self._script.latency * rng.uniform(0.5, 1.5))
        self._last = time.monotonic()
        return web.Response(body=reply, content_type="application/json", headers=headers)

    def _reply(self, number: int, body: dict[str, Any]) -> tuple[bytes, int]:
        """The reply, and the tokens that it reports and is charged: one for four characters."""
        read = len(json.dumps(body["messages"])) // 4
        if self._script.logprobs:
            alternatives = min(body.get("top_logprobs") or 0, 20) if body.get("logprobs") else None
            text, logprobs = long_reply(score_of(number), alternatives)
            return completion({"content": text}, read, LONG_REPLY_TOKENS, logprobs), read + LONG_REPLY_TOKENS
        message = message_for(self._script.dialect, number, body)
        written = len(json.dumps(message)) // 4
        return completion(message, read, written), read + written

    def _admit(self, now: float, cost: dict[str, int]) -> web.Response | None:
        for rate_limit in self._limits:
            if not rate_limit.admits(now, cost[rate_limit.unit]):
                self._counts["refused"] += 1
                wait = {"retry-after": "1"} if self._script.retry_after else {}
                return error(429, f"Rate limit reached for {rate_limit.unit}.", self._headers(now) | wait)
        for rate_limit in self._limits:
            rate_limit.take(now, cost[rate_limit.unit])
        return None

    def _headers(self, now: float) -> dict[str, str]:
        shown = self._limits if self._script.limit_headers else []
        return {name: value for rate_limit in shown for name, value in rate_limit.headers(now).items()}

    async def _fail(self, fault: str, request: web.Request, reply: bytes) -> web.StreamResponse:
        match fault:
            case "500" | "503":
                return error(int(fault), "The server had an error.")
            case "429":
                return error(429, "Rate limit reached for requests.", {"retry-after-ms": "50"})
            case "html":
                return web.Response(text="<html><h1>Bad gateway</h1></html>", content_type="text/html")
            case "error in 200":
                return error(200, "The upstream provider failed.")
            case "no score":
                prose = completion({"content": "It is hard to say."}, 300, 6)
                return web.Response(body=prose, content_type="application/json")
            case "hang":
                await asyncio.sleep(self._script.lifetime)  # Cancelled when the client gives up.
        response = web.StreamResponse(headers={"content-length": str(len(reply))})
        if fault == "cut":
            await response.prepare(request)
            await response.write(reply[: len(reply) // 2])
        if request.transport:
            request.transport.abort()
        return response


@dataclass(frozen=True)
class Served:
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/v1"

    def counters(self) -> Counter[str]:
        connection = HTTPConnection(HOST, self.port, timeout=30)
        try:
            connection.request("GET", "/counters")
            return Counter(json.load(connection.getresponse()))
        finally:
            connection.close()


@contextmanager
def serving(script: Script) -> Iterator[Served]:
    command = [sys.executable, __file__, json.dumps(asdict(script))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Served(int(process.stdout.readline()))


async def serve(script: Script) -> None:
    endpoint, app = Endpoint(script), web.Application()
    app.router.add_post("/v1/chat/completions", endpoint.complete)
    app.router.add_get("/counters", endpoint.counters)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, HOST, 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    stdin_closed = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, stdin_closed.set)
    with suppress(TimeoutError):
        await asyncio.wait_for(stdin_closed.wait(), script.lifetime)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(serve(Script(**json.loads(sys.argv[1] if sys.argv[1:] else "{}"))))
