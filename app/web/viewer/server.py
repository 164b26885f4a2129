"""The viewer's web app, and the loop that serves it on loopback."""

import contextlib
import secrets
import threading
import webbrowser
from importlib.resources import files
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from amicus.app.cli.terminal import err, plain
from amicus.app.web.http_server import create_server, listen
from amicus.app.web.viewer import actions, run_routes
from amicus.app.web.viewer.auth import AuthMiddleware
from amicus.errors import AmicusError

_HOST = "127.0.0.1"
# Not `mimetypes`: on some systems it calls a script plain text, and browsers then refuse it.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(root: Path, token: str, rubric_file: Path | None = None) -> Starlette:
    """`root` is a folder of runs, or one run."""
    app = Starlette(
        routes=[Route("/", _static), Route("/static/{name}", _static), *run_routes.routes, *actions.routes],
        middleware=[Middleware(AuthMiddleware, token=token)],
        exception_handlers={AmicusError: _explain, HTTPException: _explain},
    )
    app.state.root, app.state.rubric_file = root, rubric_file
    return app


def serve(
    root: Path, *, page: str = "", rubric_file: Path | None = None, port: int = 0, open_browser: bool = True
) -> None:
    """Serves until Ctrl-C. `page` is the one to open, such as `runs/monday`."""
    token = secrets.token_urlsafe(24)
    with listen(_HOST, port) as listener, contextlib.suppress(KeyboardInterrupt):
        address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}#/{page.lstrip('#/')}"
        print(address, flush=True)
        err.print(plain("The viewer is at this address. Press Ctrl-C to stop it.", "dim"))
        if open_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        app = create_app(root, token, rubric_file)
        create_server(app, grace=2).run([listener])


def _static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for file in files("amicus.app.web.static").iterdir():
        if file.name == name and (media_type := _TYPES.get(Path(name).suffix)):
            return Response(file.read_bytes(), media_type=media_type)
    raise HTTPException(404)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)
