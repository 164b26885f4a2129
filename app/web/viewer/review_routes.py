"""The viewer's routes for the review queue."""

from typing import Any

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from amicus.app.web.page_data.item_detail import as_graded, detail
from amicus.app.web.page_data.item_layout import lay_out
from amicus.app.web.page_data.item_list import ItemQuery, matching
from amicus.app.web.viewer.request_data import body_of, run_of
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import criteria_of, traits
from amicus.eval_runs.store.reviews import Review, has_seen_draft, mark_draft_seen, reviews_of, save_review
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.review.queue import queue


class _DraftSeen(BaseModel):
    item: str
    reviewer: str


def _queue(request: Request) -> Response:
    """Returns the saved reviews as `done`, oldest first, and the items that are left as `entries`."""
    run = run_of(request).of_items()
    if not (reviewer := request.query_params.get("reviewer", "").strip()):
        raise InputError("Give your name: it is stored with each review.")
    left, current = queue(run, reviewer, None), set(matching(run, ItemQuery()))
    done = [review for review in reviews_of(run, reviewer=reviewer) if review.item in current]
    return JSONResponse(
        {
            "criteria": list(map(_criterion_data, run.manifest.rubric.criteria)),
            "entries": [entry.model_dump() for entry in left],
            "done": [review.model_dump(mode="json") for review in done],
        }
    )


def _item(request: Request) -> Response:
    """Returns an item to review. Other people's ratings and its author are left out, to avoid bias."""
    run, id_ = run_of(request).of_items(), request.query_params.get("id", "")
    row, _ = run[id_]
    found, sent = detail(run, id_), {"texts", "outputs", "layout"}
    if request.query_params.get("blind", "false") == "false":
        sent |= {"verdict", "failed"}
    else:
        found.layout = lay_out(as_graded(run, row))
    criteria = list(map(_criterion_data, criteria_of(run.manifest.rubric, row).values()))
    reviewer = request.query_params.get("reviewer", "")
    own = {"earlier": _latest_review(run, id_, reviewer), "seen": has_seen_draft(run, id_, reviewer)}
    return JSONResponse(found.model_dump(mode="json", include=sent) | {"criteria": criteria} | own)


def _latest_review(run: StoredRun, item: str, reviewer: str) -> dict[str, Any] | None:
    return next((review.model_dump(mode="json") for review in reviews_of(run, item, reviewer)), None)


def _criterion_data(criterion: Criterion) -> dict[str, object]:
    """Returns what the review form needs to show a criterion and read a score for it."""
    # Points and levels go as lists, because JavaScript reorders keys that look like numbers.
    scale = criterion.scale
    points = sorted(scale.points.items(), key=lambda point: point[1])
    keys = _shortcut_keys([label for label, _ in points])
    spellings = dict(zip(keys, (value for _, value in points), strict=True))
    spellings |= {text: scale.points[label] for text, label in scale.spellings.items()}
    return {
        "name": criterion.name,
        "definition": criterion.definition,
        "traits": traits(criterion),
        "optional": criterion.optional,
        "points": points,
        "keys": keys,
        "spellings": list(spellings.items()),
        "range": [scale.low, scale.high] if scale.kind == "numeric" else None,
        "levels": list(criterion.levels.items()),
    }


def _shortcut_keys(labels: list[str]) -> list[str]:
    """Returns what to type for each point. With two labels, 1 is the higher, as in the terminal."""
    starts = [label.lower().split()[0] for label in labels]
    if any(start.lstrip("-")[:1].isdigit() for start in starts):
        return starts if len(set(starts)) == len(labels) else [label.lower() for label in labels]
    return ["0", "1"] if len(labels) == 2 else [str(place) for place in range(1, len(labels) + 1)]


async def _save(request: Request) -> Response:
    """Saves a review. `replaces` is the time of the review that the form was loaded with, if any."""
    run, review = run_of(request).of_items(), await body_of(request, Review)

    def save() -> dict[str, Any] | None:
        latest = _latest_review(run, review.item, review.reviewer)
        if latest and latest["created"] != request.query_params.get("replaces"):
            raise InputError(
                f"Not saved: you reviewed '{review.item}' elsewhere after this page was opened. "
                "Reload the page to see that review and correct it."
            )
        save_review(run, review)
        return _latest_review(run, review.item, review.reviewer)

    return JSONResponse(await run_in_threadpool(save))


async def _mark_seen(request: Request) -> Response:
    seen = await body_of(request, _DraftSeen)
    await run_in_threadpool(mark_draft_seen, run_of(request).of_items(), seen.item, seen.reviewer)
    return Response(status_code=204)


routes = [
    Route("/api/runs/{run}/queue", _queue),
    Route("/api/runs/{run}/review", _item),
    Route("/api/runs/{run}/reviews", _save, methods=["POST"]),
    Route("/api/runs/{run}/seen", _mark_seen, methods=["POST"]),
]
