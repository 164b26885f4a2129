"""The service's routes, and the function that runs it."""

import asyncio
import math
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from amicus.app.web.http_server import create_server
from amicus.app.web.service.limits import (
    BearerTokenMiddleware,
    ServiceLimits,
    TooLargeResponse,
    json_response,
    read_body,
)
from amicus.app.web.service.openapi import Health, Pending, openapi_document
from amicus.errors import InputError, counted
from amicus.eval_runs.datasets.stream_reader import ItemReader
from amicus.eval_runs.judge import Judge, live_run, row_reader
from amicus.eval_runs.results.slices.fields import store_columns
from amicus.eval_runs.runners.live.run import LiveRun, QueueFull, Unavailable
from amicus.eval_runs.store.live_rows import IdConflict

_STATUSES = {IdConflict: 409, QueueFull: 429, Unavailable: 503, InputError: 400}


async def run_service(
    judge: Judge,
    columns: Mapping[str, str],
    folder: Path,
    listener: socket.socket,
    token: str,
    limits: ServiceLimits,
    stop: asyncio.Future[None],
    on_ready: Callable[[], None],
) -> int:
    """Grades posted items into the run in `folder` until `stop` resolves. Returns how many are left pending.

    It must run on Amicus's event loop. `on_ready` is called once the run is open.
    """
    reader = row_reader(judge, columns, out=folder)
    async with live_run(judge, folder) as live:
        store_columns(folder, columns)
        server = create_server(_create_app(live, reader, token, limits), grace=limits.shutdown + 1)
        running = asyncio.create_task(server.serve([listener]))
        try:
            on_ready()
            await asyncio.wait([running, stop], return_when=asyncio.FIRST_COMPLETED)
            server.should_exit = True
            await live.close(limits.shutdown)
        finally:
            # Closing the run answers the requests that still wait, so that the server can end.
            server.should_exit = True
            await live.close()
            await running
        return len(live.pending)


def _create_app(live: LiveRun, reader: ItemReader, token: str, limits: ServiceLimits) -> Starlette:
    """Builds the ASGI app, which must be served on the event loop on which the run was opened."""
    routes = _Routes(live, reader, limits)
    return Starlette(
        routes=[
            Route("/v1/score", routes.score, methods=["POST"]),
            Route("/v1/verdicts/{id:path}", routes.verdict),
            Route("/healthz", routes.health),
            Route("/openapi.json", routes.openapi),
        ],
        middleware=[Middleware(BearerTokenMiddleware, token=token, max_open=limits.requests)],
        exception_handlers=dict.fromkeys([HTTPException, *_STATUSES], routes.handle_error),
    )


class _Routes:
    """The request handlers. Each is async, since Starlette would otherwise call it off the store's thread."""

    def __init__(self, live: LiveRun, reader: ItemReader, limits: ServiceLimits) -> None:
        self._live, self._reader, self._limits = live, reader, limits

    async def score(self, request: Request) -> Response:
        """Accepts one item or a list, and waits for the verdicts."""
        seconds = self._wait_seconds(request, self._limits.wait)
        accepted = await self._accept(request)
        return accepted if isinstance(accepted, Response) else await self._respond(*accepted, seconds)

    async def verdict(self, request: Request) -> Response:
        """Returns the verdict of an item that was accepted earlier."""
        try:
            self._live.verdict(id_ := request.path_params["id"])
        except KeyError:
            raise HTTPException(404, f"The run has no item '{id_}'.") from None
        return await self._respond([id_], True, self._wait_seconds(request, 0))

    async def health(self, request: Request) -> Response:
        """Reports whether items are accepted. It needs no token, so it hides the cause of an outage."""
        in_outage = self._live.outage.cause is not None
        state = Health(status="unavailable" if in_outage else "ok", pending=len(self._live.pending))
        return json_response(state.model_dump(), 503 if in_outage else 200)

    async def openapi(self, request: Request) -> Response:
        """Returns the OpenAPI description."""
        return json_response(openapi_document(self._limits))

    async def handle_error(self, request: Request, error: Exception) -> Response:
        """Turns an exception into a JSON error response."""
        if isinstance(error, HTTPException):
            return json_response({"error": error.detail}, error.status_code, error.headers)
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return json_response(
            {"error": str(error)}, status, self._retry_after() if status in (429, 503) else None
        )

    async def _accept(self, request: Request) -> tuple[list[str], bool] | Response:
        """Reads and stores the posted items. Returns their ids and whether the body was a single item.

        It is separate from `score`, so that the body is freed before the wait.
        """
        if (body := await read_body(request, self._limits.body)) is None:
            return TooLargeResponse(f"A body may have {self._limits.body:,} bytes.")
        records, is_single = self._reader.records(body, "The body")
        if len(records) > self._limits.items:
            raise HTTPException(
                413, f"A list may have {counted(self._limits.items, 'item')}, not {len(records):,}."
            )
        items, problems = [], []
        for index, record in enumerate(records):
            where = "The item" if is_single else f"The item at index {index}"
            try:
                items.append((where, self._reader.item(record, where)))
            except InputError as error:
                problems.append({"index": index, "error": str(error)})
        if problems:
            message = f"{'' if is_single else 'No item of the list was accepted. '}{problems[0]['error']}"
            return json_response({"error": message, "problems": problems}, 422)
        return self._live.accept(items, self._limits.queue), is_single

    async def _respond(self, ids: list[str], is_single: bool, seconds: float) -> Response:
        cause = await self._live.wait(ids, seconds)
        verdicts = [self._live.verdict(id_) for id_ in ids]
        results = [
            verdict.model_dump(mode="json") if verdict else Pending(id=id_, status="pending").model_dump()
            for id_, verdict in zip(ids, verdicts, strict=True)
        ]
        if all(verdicts):
            return json_response(results[0] if is_single else results)
        if cause:
            return json_response({"error": str(cause), "accepted": results}, 503, self._retry_after())
        location = {"Location": f"/v1/verdicts/{quote(ids[0], safe='')}"} if is_single else None
        return json_response(results[0] if is_single else results, 202, location)

    def _wait_seconds(self, request: Request, default: float) -> float:
        try:
            if (seconds := float(request.query_params.get("wait", default))) >= 0:
                return min(seconds, self._limits.wait)
        except ValueError:
            pass
        raise HTTPException(400, "'wait' must be a number of seconds, 0 or more.")

    def _retry_after(self) -> dict[str, str]:
        """Returns the Retry-After header, or no header if only a restart can end the outage."""
        pause = self._live.outage.pause
        return {"Retry-After": str(math.ceil(pause))} if pause < math.inf else {}
