"""The viewer's read-only routes: runs, items, summaries, slices, diffs and histories."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from amicus.app.web.page_data import item_list, system_outputs
from amicus.app.web.page_data.agreement_plots import agreement
from amicus.app.web.page_data.item_detail import detail
from amicus.app.web.page_data.overview import overview, sliced
from amicus.app.web.page_data.run_header import read_header, revision, run_folders
from amicus.app.web.page_data.run_results import RunResult, run_checks, run_result
from amicus.app.web.viewer.request_data import folder_of, query_of, run_of
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.changes import Direction
from amicus.eval_runs.results.diffs.regressions import only_waits
from amicus.eval_runs.results.diffs.report import Comparison, compare_runs
from amicus.eval_runs.results.gates.result import failures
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


def _revisions(request: Request) -> Response:
    """Returns the revision of each run that the query names, or else of all, for pages to poll."""
    named = {name: folder_of(request, name) for name in request.query_params.getlist("run")}
    found: dict[str, str] = {}
    for name, folder in sorted((named or run_folders(request.app.state.root)).items()):
        try:
            found[name] = revision(StoredRun(folder))
        except InputError as error:
            found[name] = str(error)
    return _json(found)


def _results(request: Request) -> Response:
    found = {}
    for name, folder in run_folders(request.app.state.root).items():
        # The list of runs says what is wrong with one that cannot be read.
        with suppress(InputError):
            found[name] = _result_at_revision(folder, revision(StoredRun(folder)))
    return _json(found)


@lru_cache(maxsize=4096)
def _result_at_revision(folder: Path, revision: str) -> RunResult:
    return run_result(StoredRun(folder))


def _checks(request: Request) -> Response:
    return _json(_cached(run_checks, run_of(request)))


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
    inputs = _cached(system_outputs.scores_by_input, run) if found.systems.get("") else []
    in_list = {"place": place, "total": len(ids), "previous": previous, "next": following}
    return _json({**dict(found), **in_list, "has_other_systems": bool(system_outputs.with_item(inputs, id_))})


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


def _comparison(request: Request) -> Comparison:
    a, b = run_of(request), run_of(request, "other")
    return _compared_at_revisions(a.folder, b.folder, revision(a), revision(b))


@lru_cache(maxsize=2)
def _compared_at_revisions(a: Path, b: Path, *revisions: str) -> Comparison:
    return compare_runs(StoredRun(a), StoredRun(b))


def _diff(request: Request) -> Response:
    """Returns a diff without its lists of items, and what its gate has to say."""
    diff = _comparison(request).diff
    waiting = [check.detail for check in diff.checks if only_waits(check)]
    regressions = [check.detail for check in failures(diff.checks) if not only_waits(check)]
    return _json(diff.model_dump(exclude={"worse"}) | {"waiting": waiting, "regressions": regressions})


class _ChangesQuery(BaseModel):
    direction: Direction = "worse"
    criterion: str = ""


def _changed_items(request: Request) -> Response:
    """Returns all items that changed in one direction, and the number that changed in the other."""
    query, (_, scores, tested) = query_of(request, _ChangesQuery), _comparison(request)
    names = [query.criterion] if query.criterion else tested
    items = [scores.item_change(*found) for found in scores.changed(names, query.direction)]
    opposite = scores.changed(names, "better" if query.direction == "worse" else "worse")
    return _json({"items": items, "opposite": len(opposite)})


def _history(request: Request) -> Response:
    """Returns the history of the runs that the query names, or else of all."""
    named = {name: folder_of(request, name) for name in request.query_params.getlist("run")}
    return _json(history_of(named or run_folders(request.app.state.root)))


routes = [
    Route("/api/history", _history),
    Route("/api/revisions", _revisions),
    Route("/api/results", _results),
    Route("/api/runs", _runs),
    Route("/api/runs/{run}", _heading),
    Route("/api/runs/{run}/items", _items),
    Route("/api/runs/{run}/item", _item),
    Route("/api/runs/{run}/overview", _overview),
    Route("/api/runs/{run}/checks", _checks),
    Route("/api/runs/{run}/slices", _slices),
    Route("/api/runs/{run}/inputs", _inputs),
    Route("/api/runs/{run}/agreement", _agreement),
    Route("/api/runs/{run}/diff/{other}", _diff),
    Route("/api/runs/{run}/diff/{other}/items", _changed_items),
]
