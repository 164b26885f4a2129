"""The service's authentication, and its limits on the size, number and duration of requests."""

import asyncio
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

_PUBLIC_PATHS = ("/healthz", "/openapi.json")

_BODY_SECONDS = 30
_DRAIN_SECONDS = 2


class ServiceLimits(NamedTuple):
    """The limits of the service.

    Attributes:
        body: The most bytes in a request's body.
        queue: The most items without a verdict.
        wait: The most seconds that a request waits for its verdicts.
        requests: The most requests that are open at once.
        shutdown: The seconds that pending items get when the service stops.
    """

    body: int
    queue: int
    wait: float
    requests: int = 1024
    shutdown: int = 0

    @property
    def items(self) -> int:
        """The most items in one request. A list longer than the queue could never be accepted."""
        return min(self.queue, 1000)


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Returns a JSON response in ASCII, since an error may quote text that cannot be encoded as UTF-8."""
    return Response(json.dumps(content), status, headers, "application/json")


class TooLargeResponse(Response):
    """A 413 response that discards the rest of the body for a moment before it closes the connection.

    Closing with unread bytes resets the connection, and the client would not see the error.
    """

    def __init__(self, message: str) -> None:
        super().__init__(json.dumps({"error": message}), 413, {"Connection": "close"}, "application/json")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


class BearerTokenMiddleware:
    """Checks the bearer token and the number of open requests, before any of the body is read."""

    def __init__(self, app: ASGIApp, token: str, max_open: int) -> None:
        self._app, self._token, self._max_open, self._open = app, token.encode(), max_open, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PUBLIC_PATHS:
            return await self._app(scope, receive, send)
        if error := self._error_response(Headers(scope=scope)):
            return await error(scope, receive, send)
        self._open += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._open -= 1

    def _error_response(self, headers: Headers) -> Response | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            given.strip().encode("latin-1"), self._token
        ):
            message = "Send the service's token as 'Authorization: Bearer TOKEN'."
            return json_response({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        if self._open >= self._max_open:
            return json_response(
                {"error": f"{self._max_open:,} requests are open already."}, 429, {"Retry-After": "1"}
            )
        return None


async def read_body(request: Request, max_bytes: int) -> bytes | None:
    """Returns the body, or None as soon as it is known to exceed `max_bytes`, even if it is chunked."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        return None
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if len(body) + len(chunk) > max_bytes:
                    return None
                body += chunk
    except (TimeoutError, ClientDisconnect):
        message = f"The whole body did not arrive within {_BODY_SECONDS} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)
