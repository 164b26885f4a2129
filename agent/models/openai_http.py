"""The HTTP client under `ChatOpenAI`, which lets an `Exchange` see each request and reply on its way.

`ChatOpenAI` drops fields that providers need back, and misreads an error inside a 200. It also builds an
object for each alternative of each token, which costs ten times the rest of an item.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any

import aiohttp
import httpx2
import msgspec
import openai
from langchain_core.messages import AIMessage

from amicus.agent.models.backend import Completion
from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.agent.models.langchain_replies import completion_of
from amicus.agent.models.logprobs import Token
from amicus.errors import AmicusError
from amicus.event_loop import close_at_exit
from amicus.process_state import per_process

# Sends a request, and returns the response before its body is read.
Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
# While this is set, requests go to it and not over the network. The Batch API runner puts them in jobs.
diverted_to: ContextVar[Send | None] = ContextVar("diverted_to", default=None)

_MALFORMED = (msgspec.MsgspecError, ValueError, LookupError, AttributeError, TypeError)
# These describe the bytes that came, and not those that are passed on.
_BODY_HEADERS = ("content-length", "content-encoding", "transfer-encoding", "content-type")
_current: ContextVar["Exchange"] = ContextVar("exchange")


class Exchange(ABC):
    """One call of `ChatOpenAI`. A subclass for each API keeps what `ChatOpenAI` would drop.

    Attributes:
        keys: The top-level fields of the reply, by which some servers are known.
        finish_reason: None if the reply has no such field.
        has_ended: Whether a stream came to its proper end.
    """

    def __init__(self, send: Send) -> None:
        self._send, self._open = send, AsyncExitStack()
        self._error: Exception | None = None
        self._data: bytes | None = None
        self.headers: Mapping[str, str] = {}
        self.keys: set[str] = set()
        self.tokens: list[Token] = []
        self.finish_reason: str | None = None
        self.fingerprint, self.has_ended = "", False

    def edit_request(self, body: bytes) -> bytes:
        """The body to send, for the one that `ChatOpenAI` wrote."""
        return body

    @abstractmethod
    def read_reply(self, body: bytes, as_event: bool) -> bytes:
        """Takes what it needs from a whole reply, and returns the body or event for `ChatOpenAI`."""

    @abstractmethod
    def read_event(self, data: bytes) -> bytes:
        """The same for one event of a stream."""

    @abstractmethod
    def restore_dropped_fields(self, completion: Completion) -> None:
        """Restores the fields of the response that `ChatOpenAI` dropped, such as the reasoning."""

    async def run(self, call: Coroutine[Any, Any, AIMessage]) -> Completion:
        """Awaits a call of a model that has `exchange_client()` as its HTTP client."""
        token = _current.set(self)
        try:
            async with self._open:
                completion = completion_of(await call)
        except AmicusError:
            raise
        except Exception as error:
            # The SDK reports whatever its HTTP client raises as a failed connection.
            if self._error:
                raise self._error from None
            if self._data is not None and isinstance(error, _MALFORMED):
                raise self._malformed() from None
            raise
        finally:
            _current.reset(token)
        if self._data is None:
            # The user's model answered from its own cache.
            return completion
        self.restore_dropped_fields(completion)
        return Completion(completion.reply, self.tokens, self.headers, self.finish_reason)

    async def send(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        """Sends the SDK's request, and returns the response that the SDK is to see."""
        try:
            response = await self._send(self._edited(request))
            self._open.push_async_callback(response.aclose)
            self.headers = dict(response.headers)
            content: bytes | AsyncIterator[bytes]
            if not response.is_success:
                content = await response.aread()
            elif stream and "event-stream" in self.headers.get("content-type", ""):
                content = self._events(response)
            else:
                # Some servers answer a request for a stream with a whole reply.
                self._data = await response.aread()
                content = self._checked(lambda data: self.read_reply(data, as_event=stream))
                content = _event(content) if stream else content
        except (Fault, AmicusError, openai.APIError) as error:
            self._error = error
            raise
        headers = {name: value for name, value in self.headers.items() if name not in _BODY_HEADERS}
        headers["content-type"] = "text/event-stream" if stream else "application/json"
        return httpx2.Response(response.status_code, headers=headers, content=content, request=request)

    def _edited(self, request: httpx2.Request) -> httpx2.Request:
        if (body := self.edit_request(request.content)) is request.content:
            return request
        del request.headers["content-length"]
        return httpx2.Request(
            request.method, request.url, headers=request.headers, content=body, extensions=request.extensions
        )

    async def _events(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        try:
            async for event in httpx2.EventSource(response, max_event_size=None):
                if (data := event.data.strip()) == "[DONE]":
                    self.has_ended = True
                    break
                if data:
                    self._data = data.encode()
                    yield _event(self._checked(self.read_event))
            if not (self._data and (self.has_ended or self.finish_reason)):
                raise Fault(FaultKind.TRANSIENT, "the reply broke off")
        except (httpx2.HTTPError, aiohttp.ClientError) as error:
            self._error = Fault(FaultKind.TRANSIENT, f"the reply broke off ({type(error).__name__})")
            raise self._error from None
        except Fault as fault:
            self._error = fault
            raise

    def _checked(self, read: Callable[[bytes], bytes]) -> bytes:
        try:
            return read(self._data or b"")
        except _MALFORMED:
            raise self._malformed() from None

    def _malformed(self) -> Fault:
        return classify(200, (self._data or b"").decode(errors="replace"), self.headers)


def _event(data: bytes) -> bytes:
    return b"data: " + data.replace(b"\n", b" ") + b"\n\n"


class _ExchangeClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **_: Any) -> httpx2.Response:
        return await _current.get().send(request, stream)


def exchange_client() -> httpx2.AsyncClient:
    """An HTTP client with no connections of its own. It hands each request to the running `Exchange`."""
    return _ExchangeClient(transport=httpx2.AsyncBaseTransport(), trust_env=False, timeout=None)


@per_process
def pool() -> httpx2.AsyncClient:
    """The process's connections. The rate limiter, not the pool, decides how many requests are open."""
    client = openai.DefaultAioHttpClient(timeout=None, limits=httpx2.Limits(max_connections=4096))
    close_at_exit(client.aclose)
    return client


async def send_by_pool(request: httpx2.Request) -> httpx2.Response:
    """Sends a request of a model that Amicus made."""
    return await pool().send(request, stream=True)


async def send_by_sdk(api: openai.AsyncOpenAI, request: httpx2.Request) -> httpx2.Response:
    """Sends a request of a user's model through their SDK client, with its proxy and certificates."""
    # The SDK writes these again.
    headers = {k: v for k, v in request.headers.items() if not k.startswith(("x-stainless", "content-"))}
    return await api.post(
        str(request.url),
        content=request.content,
        cast_to=httpx2.Response,
        stream=True,
        options={"headers": headers},
    )
