"""The viewer's routes for the review queue."""

from typing import Any

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from amicus.app.web.page_data.item_detail import as_graded, detail, in_words
from amicus.app.web.page_data.item_layout import lay_out
from amicus.app.web.page_data.item_list import ItemQuery, matching
from amicus.app.web.viewer.request_data import body_of, run_of
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import criteria_of, traits
from amicus.eval_runs.store.reviews import (
    Review,
    check_reviewable,
    has_pairs,
    has_seen_draft,
    mark_draft_seen,
    reviews_of,
    save_review,
    steps_to_review,
)
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.review.queue import queue
from amicus.eval_runs.studies.review.shown_pair import ShownPair, as_answered


class _DraftSeen(BaseModel):
    item: str
    reviewer: str


def _run(request: Request) -> StoredRun:
    check_reviewable(run := run_of(request))
    return run


def _queue(request: Request) -> Response:
    """Returns the saved reviews as `done`, oldest first, and the items that are left as `entries`."""
    run = _run(request)
    if not (reviewer := request.query_params.get("reviewer", "").strip()):
        raise InputError("Give your name: it is stored with each review.")
    left, current = queue(run, reviewer, None), set(matching(run, ItemQuery()))
    done = [review for review in reviews_of(run, reviewer=reviewer) if review.item in current]
    return JSONResponse(
        {
            "criteria": list(map(_criterion_data, run.manifest.criteria)),
            "pairs": has_pairs(run),
            "entries": [entry.model_dump() for entry in left],
            "done": [as_answered(review).model_dump(mode="json") for review in done],
        }
    )


def _item(request: Request) -> Response:
    """Returns an item to review. Other people's ratings and its author are left out, to avoid bias."""
    run, id_ = _run(request), request.query_params.get("id", "")
    reviewer = request.query_params.get("reviewer", "")
    blind = request.query_params.get("blind", "false") != "false"
    shown = (
        _pair_data(ShownPair.of(run, id_, reviewer), blind) if has_pairs(run) else _item_data(run, id_, blind)
    )
    own = {"earlier": _latest_review(run, id_, reviewer), "seen": has_seen_draft(run, id_, reviewer)}
    return JSONResponse(shown | own)


def _item_data(run: StoredRun, id_: str, blind: bool) -> dict[str, Any]:
    row, _ = run[id_]
    found, sent = detail(run, id_), {"texts", "outputs", "layout"}
    if blind:
        found.layout = lay_out(as_graded(run, row))
    else:
        sent |= {"verdict", "failed"}
    criteria = list(map(_criterion_data, criteria_of(run.manifest.rubric, row).values()))
    return found.model_dump(mode="json", include=sent) | {
        "criteria": criteria,
        "steps": steps_to_review(run, row),
    }


def _pair_data(shown: ShownPair, blind: bool) -> dict[str, Any]:
    layout = lay_out(shown.pair, None if blind else shown.verdict)
    data = {"layout": layout.model_dump(mode="json"), "criteria": [_criterion_data(shown.criterion)]}
    return data if blind else data | {"verdict": in_words(shown.verdict).model_dump(mode="json")}


def _latest_review(run: StoredRun, item: str, reviewer: str) -> dict[str, Any] | None:
    found = map(as_answered, reviews_of(run, item, reviewer))
    return next((review.model_dump(mode="json") for review in found), None)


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
    run, review = _run(request), await body_of(request, Review)

    def save() -> dict[str, Any] | None:
        latest = _latest_review(run, review.item, review.reviewer)
        if latest and latest["created"] != request.query_params.get("replaces"):
            raise InputError(
                f"Not saved: you reviewed '{review.item}' elsewhere after this page was opened. "
                "Reload the page to see that review and correct it."
            )
        shown = ShownPair.of(run, review.item, review.reviewer) if has_pairs(run) else None
        save_review(run, shown.to_store(review) if shown else review)
        return _latest_review(run, review.item, review.reviewer)

    return JSONResponse(await run_in_threadpool(save))


async def _mark_seen(request: Request) -> Response:
    seen = await body_of(request, _DraftSeen)
    await run_in_threadpool(mark_draft_seen, _run(request), seen.item, seen.reviewer)
    return Response(status_code=204)


routes = [
    Route("/api/runs/{run}/queue", _queue),
    Route("/api/runs/{run}/review", _item),
    Route("/api/runs/{run}/reviews", _save, methods=["POST"]),
    Route("/api/runs/{run}/seen", _mark_seen, methods=["POST"]),
]
