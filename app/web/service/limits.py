"""What the service lets in: who, how much, and for how long."""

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

PUBLIC = ("/healthz", "/openapi.json")

_BODY_SECONDS = 30
_LINGER_SECONDS = 2


class ServiceLimits(NamedTuple):
    """Bytes in a body, items without a verdict, seconds that a request waits, and requests that are open."""

    body: int
    queue: int
    wait: float
    requests: int = 1024

    @property
    def items(self) -> int:
        """In one list. A longer one than the queue would never find room."""
        return min(self.queue, 1000)


def as_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since an error may quote text that has no UTF-8."""
    return Response(json.dumps(content), status, headers, "application/json")


class TooLarge(Response):
    """A 413. A connection that closes with unread bytes is reset, and its client would never read why."""

    def __init__(self, why: str) -> None:
        super().__init__(json.dumps({"error": why}), 413, {"Connection": "close"}, "application/json")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


class AuthMiddleware:
    """Checks the token, and counts open requests, before any of a body is read."""

    def __init__(self, app: ASGIApp, token: str, most: int) -> None:
        self._app, self._token, self._most, self._open = app, token.encode(), most, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PUBLIC:
            return await self._app(scope, receive, send)
        if refusal := self._refusal(Headers(scope=scope)):
            return await refusal(scope, receive, send)
        self._open += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._open -= 1

    def _refusal(self, headers: Headers) -> Response | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            given.strip().encode("latin-1"), self._token
        ):
            why = "Send the service's token as 'Authorization: Bearer TOKEN'."
            return as_json({"error": why}, 401, {"WWW-Authenticate": "Bearer"})
        if self._open >= self._most:
            return as_json({"error": f"{self._most:,} requests are open already."}, 429, {"Retry-After": "1"})
        return None


async def read_body(request: Request, most: int) -> bytes | None:
    """None as soon as it is known to be longer than `most`, whether or not its length was declared."""
    if int(request.headers.get("content-length", 0)) > most:
        return None
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if len(body) + len(chunk) > most:
                    return None
                body += chunk
    except (TimeoutError, ClientDisconnect):
        why = f"The whole body did not arrive within {_BODY_SECONDS} seconds."
        raise HTTPException(408, why, {"Connection": "close"}) from None
    return bytes(body)
