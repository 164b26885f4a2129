"""The viewer's access control, which keeps out other users of the machine and other sites in the browser."""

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
_SECURITY_HEADERS = {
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
    """Checks each request's host, origin and token, and adds security headers to the response.

    Opening the printed address with its token sets a cookie that allows reading. A write needs the token
    itself. Browsers send a cookie to every port of a host, so the cookie holds only a hash of the token.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        self.cookie = hashlib.sha256(token.encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        reason = self._denial_reason(request)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if not reason and "token" in request.query_params:
                    cookie = f"{_cookie_name(request)}={self.cookie}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        app = _forbidden(scope["path"], reason) if reason else self.app
        await app(scope, receive, with_headers)

    def _denial_reason(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "")
        # This stops DNS rebinding: a site can point its name at loopback, but Host still has that name.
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
    """Returns a name that includes the port, so that two viewers can be open at once."""
    return f"amicus-{request.headers['host'].rpartition(']')[2].partition(':')[2]}"


def _forbidden(path: str, reason: str) -> Response:
    return (
        JSONResponse({"error": reason}, 403) if path.startswith("/api/") else PlainTextResponse(reason, 403)
    )
