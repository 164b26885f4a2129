"""The viewer's read-only routes: runs, items, summaries, slices, diffs and histories."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from amicus.app.web.page_data import item_list, system_outputs
from amicus.app.web.page_data.agreement_plots import agreement
from amicus.app.web.page_data.item_detail import detail
from amicus.app.web.page_data.overview import overview, sliced
from amicus.app.web.page_data.run_header import read_header, revision, run_folders
from amicus.app.web.viewer.request_data import folder_of, query_of, run_of
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.report import diff_runs
from amicus.eval_runs.results.history import history_of
from amicus.eval_runs.store.run import StoredRun

T = TypeVar("T")


def _json(value: object) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def _cached(work: Callable[..., T], run: StoredRun, *arguments: str) -> T:
    """Returns `work(run, *arguments)`, cached until the run changes. It is for work that reads every item."""
    return cast(T, _cached_at_revision(work, run.folder, revision(run), *arguments))


@lru_cache(maxsize=16)
def _cached_at_revision(work: Callable[..., Any], folder: Path, revision: str, *arguments: str) -> Any:
    return work(StoredRun(folder), *arguments)


def _runs(request: Request) -> Response:
    found, broken = [], []
    for folder in run_folders(request.app.state.root).values():
        try:
            found.append(read_header(StoredRun(folder)))
        except InputError as error:
            broken.append(str(error))
    found.sort(key=lambda run: run.manifest.created, reverse=True)
    return _json({"root": str(request.app.state.root), "runs": found, "broken": broken})


def _heading(request: Request) -> Response:
    return _json(read_header(run_of(request)))


def _items(request: Request) -> Response:
    return _json(item_list.page(run_of(request), query_of(request, item_list.ItemQuery)))


def _item(request: Request) -> Response:
    """Returns an item, with its position and its neighbours in the list that the query describes."""
    run, id_ = run_of(request), request.query_params.get("id", "")
    found, ids = detail(run, id_), item_list.matching(run, query_of(request, item_list.ItemQuery))
    place = ids.index(id_) if id_ in ids else None
    previous, following = (None, None) if place is None else [None, *ids, None][place : place + 3 : 2]
    return _json({**dict(found), "place": place, "total": len(ids), "previous": previous, "next": following})


def _overview(request: Request) -> Response:
    return _json(_cached(overview, run_of(request)).model_dump())


def _slices(request: Request) -> Response:
    return _json(_cached(sliced, run_of(request), request.query_params.get("by", "")))


def _inputs(request: Request) -> Response:
    run = run_of(request)
    return _json(
        system_outputs.side_by_side(
            run, _cached(system_outputs.scores_by_input, run), query_of(request, system_outputs.InputsQuery)
        )
    )


def _agreement(request: Request) -> Response:
    return _json(_cached(agreement, run_of(request)).model_dump())


def _diff(request: Request) -> Response:
    return _json(diff_runs(run_of(request).of_items(), run_of(request, "other").of_items()))


def _history(request: Request) -> Response:
    """Returns the history of the runs that the query names, or else of all."""
    named = {name: folder_of(request, name) for name in request.query_params.getlist("run")}
    return _json(history_of(named or run_folders(request.app.state.root)))


routes = [
    Route("/api/history", _history),
    Route("/api/runs", _runs),
    Route("/api/runs/{run}", _heading),
    Route("/api/runs/{run}/items", _items),
    Route("/api/runs/{run}/item", _item),
    Route("/api/runs/{run}/overview", _overview),
    Route("/api/runs/{run}/slices", _slices),
    Route("/api/runs/{run}/inputs", _inputs),
    Route("/api/runs/{run}/agreement", _agreement),
    Route("/api/runs/{run}/diff/{other}", _diff),
]
