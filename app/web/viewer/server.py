"""The viewer's ASGI app: its static files, its routes and its error responses."""

from importlib.resources import files
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from amicus.app.web.viewer import chat_routes, review_routes, rubric_routes, run_routes
from amicus.app.web.viewer.auth import AuthMiddleware
from amicus.errors import AmicusError

# On some systems `mimetypes` gives text/plain for a script, which browsers then refuse to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(root: Path, token: str, rubric_file: Path | None = None) -> Starlette:
    """Builds the app for `root`, which is a folder of runs or one run. The editor may write `rubric_file`."""
    app = Starlette(
        routes=[
            Route("/", _static),
            Route("/static/{name}", _static),
            *run_routes.routes,
            *review_routes.routes,
            *rubric_routes.routes,
            *chat_routes.routes,
        ],
        middleware=[Middleware(AuthMiddleware, token=token)],
        exception_handlers={AmicusError: _handle_error, HTTPException: _handle_error},
    )
    app.state.root, app.state.rubric_file = root, rubric_file
    return app


def _static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for file in files("amicus.app.web.static").iterdir():
        if file.name == name and (media_type := _MEDIA_TYPES.get(Path(name).suffix)):
            return Response(file.read_bytes(), media_type=media_type)
    raise HTTPException(404)


def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)
