"""The service's routes."""

import math
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from amicus.app.web.service.limits import AuthMiddleware, ServiceLimits, TooLarge, as_json, read_body
from amicus.app.web.service.openapi import describe
from amicus.errors import InputError
from amicus.eval_runs.datasets.stream_reader import ItemReader
from amicus.eval_runs.runners.live.run import LiveRun, QueueFull, Unavailable
from amicus.eval_runs.store.live_rows import IdConflict

_STATUSES = {IdConflict: 409, QueueFull: 429, Unavailable: 503, InputError: 400}


def create_service(live: LiveRun, reader: ItemReader, token: str, bounds: ServiceLimits) -> Starlette:
    """It must be served on the loop on which the run was opened."""
    service = _Service(live, reader, bounds)
    return Starlette(
        routes=[
            Route("/v1/score", service.score, methods=["POST"]),
            Route("/v1/verdicts/{id:path}", service.verdict),
            Route("/healthz", service.health),
            Route("/openapi.json", service.openapi),
        ],
        middleware=[Middleware(AuthMiddleware, token=token, most=bounds.requests)],
        exception_handlers=dict.fromkeys([HTTPException, *_STATUSES], service.explain),
    )


class _Service:
    """Every handler is async, or Starlette would call it on another thread than the store's."""

    def __init__(self, live: LiveRun, reader: ItemReader, bounds: ServiceLimits) -> None:
        self._live, self._reader, self._bounds = live, reader, bounds

    async def score(self, request: Request) -> Response:
        seconds = self._patience(request, self._bounds.wait)
        taken = await self._take(request)
        return taken if isinstance(taken, Response) else await self._answer(*taken, seconds)

    async def verdict(self, request: Request) -> Response:
        try:
            self._live.verdict(id_ := request.path_params["id"])
        except KeyError:
            raise HTTPException(404, f"The run has no item '{id_}'.") from None
        return await self._answer([id_], True, self._patience(request, 0))

    async def health(self, request: Request) -> Response:
        """It needs no token, so it does not give an outage's cause."""
        is_out = self._live.outage.cause is not None
        state = {"status": "unavailable" if is_out else "ok", "pending": len(self._live.pending)}
        return as_json(state, 503 if is_out else 200)

    async def openapi(self, request: Request) -> Response:
        return as_json(describe(self._bounds))

    async def explain(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return as_json({"error": error.detail}, error.status_code, error.headers)
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return as_json({"error": str(error)}, status, self._retry_after() if status in (429, 503) else None)

    async def _take(self, request: Request) -> tuple[list[str], bool] | Response:
        """The ids, and whether an item came alone. Apart from `score`, so no body is held during a wait."""
        if (body := await read_body(request, self._bounds.body)) is None:
            return TooLarge(f"A body may have {self._bounds.body:,} bytes.")
        records, alone = self._reader.records(body, "The body")
        if len(records) > self._bounds.items:
            raise HTTPException(413, f"A list may have {self._bounds.items:,} items, not {len(records):,}.")
        items, problems = [], []
        for index, record in enumerate(records):
            where = "The item" if alone else f"The item at index {index}"
            try:
                items.append((where, self._reader.item(record, where)))
            except InputError as error:
                problems.append({"index": index, "error": str(error)})
        if problems:
            why = f"{'' if alone else 'No item of the list was accepted. '}{problems[0]['error']}"
            return as_json({"error": why, "problems": problems}, 422)
        return self._live.accept(items, self._bounds.queue), alone

    async def _answer(self, ids: list[str], alone: bool, seconds: float) -> Response:
        cause = await self._live.wait(ids, seconds)
        verdicts = [self._live.verdict(id_) for id_ in ids]
        results = [
            verdict.model_dump(mode="json") | {"error": verdict.error and verdict.error}
            if verdict
            else {"id": id_, "status": "pending"}
            for id_, verdict in zip(ids, verdicts, strict=True)
        ]
        if all(verdicts):
            return as_json(results[0] if alone else results)
        if cause:
            return as_json({"error": str(cause), "accepted": results}, 503, self._retry_after())
        place = {"Location": f"/v1/verdicts/{quote(ids[0], safe='')}"} if alone else None
        return as_json(results[0] if alone else results, 202, place)

    def _patience(self, request: Request, default: float) -> float:
        try:
            if (seconds := float(request.query_params.get("wait", default))) >= 0:
                return min(seconds, self._bounds.wait)
        except ValueError:
            pass
        raise HTTPException(400, "'wait' must be a number of seconds, 0 or more.")

    def _retry_after(self) -> dict[str, str]:
        """None is promised where only a restart helps."""
        pause = self._live.outage.pause
        return {"Retry-After": str(math.ceil(pause))} if pause < math.inf else {}
