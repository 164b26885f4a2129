"""The data for the page of one item: its texts, verdict and trace."""

from typing import Any, TypeVar

from pydantic import BaseModel

from amicus.app.web.page_data.criteria import CriterionInfo, criteria_info, failed, points_of
from amicus.app.web.page_data.item_layout import ItemLayout, authors_of, lay_out
from amicus.eval_runs.results.stages import StageOutcome, stage_outcomes
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.run import PENDING, StoredRun
from amicus.events import Decided, Event, ToolAnswered
from amicus.item import Item, Row
from amicus.verdict import METHOD_WORDS, PartVerdict, Verdict

Graded = TypeVar("Graded", Verdict, PartVerdict)


class ItemView(BaseModel):
    """An item laid out for display, with its verdict.

    `failed` lists the failed criteria of each part by the part's name, and those of the whole item under "".
    `failure` says why the app gave no output. `methods` has the words for each way to make a score.
    """

    id: str
    layout: ItemLayout
    systems: dict[str, str]
    verdict: Verdict
    pending: bool
    failure: str
    points: dict[str, dict[str, float]]
    criteria: dict[str, CriterionInfo]
    failed: dict[str, list[str]]
    stages: list[StageOutcome]
    methods: dict[str, str] = METHOD_WORDS


class ItemDetail(ItemView):
    """An `ItemView` with the raw item and its trace.

    `texts` holds the texts that findings' spans index, by field. `outputs` holds each side's answer.
    """

    item: dict[str, Any]
    texts: dict[str, list[str]]
    outputs: dict[str, str]
    events: list[Event]


def as_graded(run: StoredRun, row: Any) -> Row:
    """Returns the row as the judge saw it, which is what a verdict's steps and findings refer to."""
    return run.manifest.rubric.subject(row) if run.manifest.task.scores_criteria else row


def in_words(graded: Graded) -> Graded:
    """Returns a verdict with all its evidence worded for people."""
    changes: dict[str, object] = {"evidence": [found.in_words() for found in graded.evidence]}
    if isinstance(graded, Verdict):
        changes["parts"] = {name: in_words(part) for name, part in graded.parts.items()}
    return graded.model_copy(update=changes)


def trace_of(run: StoredRun, item_id: str) -> list[Event]:
    """Returns an item's events, with their evidence worded for people."""
    events = run.events(item_id)
    for event in events:
        if isinstance(event, ToolAnswered) and event.evidence:
            event.evidence = event.evidence.in_words()
        elif isinstance(event, Decided):
            event.verdict = in_words(event.verdict)
    return events


def item_view(run: StoredRun, row: Row, verdict: Verdict) -> ItemView:
    """Builds the view of one row and its verdict."""
    criteria = criteria_of(run.manifest.rubric, row) if run.manifest.task.scores_criteria else {}
    parts: dict[str, Verdict | PartVerdict] = {"": verdict, **verdict.parts}
    return ItemView(
        id=verdict.id,
        layout=lay_out(as_graded(run, row), verdict),
        systems=authors_of(row),
        verdict=in_words(verdict),
        stages=stage_outcomes(run.manifest.panel, verdict),
        failure=row.failure if isinstance(row, Item) else "",
        pending=verdict.error == PENDING,
        points=points_of(criteria),
        criteria=criteria_info(criteria, run),
        failed={name: failed(part, criteria) for name, part in parts.items()},
    )


def detail(run: StoredRun, item_id: str) -> ItemDetail:
    """Builds the full data for the page of one item."""
    row, verdict = run[item_id]
    graded = as_graded(run, row)
    return ItemDetail(
        **dict(item_view(run, row, verdict)),
        item=row.model_dump(mode="json"),
        texts={field: graded.texts(field) for field in ("input", "context", "reference")},
        outputs={side: item.output_text for side, item in graded.sides().items()},
        events=trace_of(run, item_id),
    )
