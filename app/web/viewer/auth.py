"""Keeps other users of the machine, and other sites in the user's browser, away from the viewer."""

import hashlib
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOKEN_HEADER = "X-Amicus-Token"

# Any port, since a tunnel may forward the viewer to another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class AuthMiddleware:
    """The token in the printed address earns a cookie for reading. A write needs the token itself.

    Browsers send a cookie to every port of a host, so it holds only a digest of the token.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        self.cookie = hashlib.sha256(token.encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        refusal = self._refusal(request)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not refusal and "token" in request.query_params:
                    cookie = f"{_cookie_name(request)}={self.cookie}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        app = _refused(scope["path"], refusal) if refusal else self.app
        await app(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "")
        # A site can point its own name at loopback, but its requests still carry that name.
        if not _LOOPBACK.fullmatch(host):
            return "The viewer answers only at 127.0.0.1 or localhost."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "The viewer answers only its own pages."
        given, wanted = request.headers.get(TOKEN_HEADER, ""), self.token
        if request.scope.get("method") in ("GET", "HEAD"):
            if "token" in request.query_params:
                given = request.query_params["token"]
            elif not given:
                given, wanted = request.cookies.get(_cookie_name(request), ""), self.cookie
        if not secrets.compare_digest(given.encode(), wanted.encode()):
            return (
                "This needs the viewer's token. Open the full address that `amicus view` printed in its "
                "terminal, with its ?token=. The token changes each time the viewer starts."
            )
        return None


def _cookie_name(request: HTTPConnection) -> str:
    """Each port has its own, so that two viewers can be open at once."""
    return f"amicus-{request.headers['host'].rpartition(']')[2].partition(':')[2]}"


def _refused(path: str, why: str) -> Response:
    return JSONResponse({"error": why}, 403) if path.startswith("/api/") else PlainTextResponse(why, 403)
