"""The data for a run's list of items. SQLite filters and sorts, so only the requested page is parsed."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import Literal

from pydantic import BaseModel, Field, Json

from amicus.app.web.page_data.criteria import failed, fixed_criteria
from amicus.app.web.page_data.item_layout import authors_of
from amicus.errors import InputError
from amicus.eval_runs.results.slices.fields import find_fields
from amicus.eval_runs.results.slices.values import values_in
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.run import NOT_REACHED, PENDING, LatestInput, StoredRun
from amicus.item import Item, Row
from amicus.pair import Lineup
from amicus.verdict import Verdict

_EXCERPT = 200
_ROWS = "CROSS JOIN rows ON rows.id = items.id"
_VERDICTS = "LEFT JOIN verdicts ON verdicts.id = items.id"
_STATUSES = {
    "scored": "verdicts.status = 'scored'",
    "unscored": "verdicts.status = 'unscored'",
    "waiting": "verdicts.status IS NULL",
    "for_review": "json_extract(verdicts.body, '$.for_review')",
    "faults": "instr(verdicts.body, '\"fault\":true')",
    "went_wrong": "json_extract(verdicts.body, '$.first_wrong_step.step')",
}
_SYSTEMS = ", ".join(f"json_extract(rows.body, '$.system{side}')" for side in ("", "_a", "_b"))
_RANKED = "SELECT value FROM json_each(rows.body, '$.systems')"
_CONDITIONS = {
    "winner": "json_extract(verdicts.body, '$.winner') = :winner",
    "low": "{score} >= :low",
    "high": "{score} <= :high",
    "system": ":system IN ({systems})",
    "value": "in_slice(rows.body)",
}


class ItemQuery(BaseModel):
    """The filters, order and page of the item list.

    `low` and `high` bound the score of `criterion` or, without one, the overall score. Where lower is better,
    the `worst` score is the highest. `value` selects one slice of the field `by`, and `null` selects the
    items that lack the field.
    """

    search: str = ""
    status: Literal["", "scored", "unscored", "waiting", "for_review", "faults", "went_wrong", "removed"] = ""
    system: str = ""
    winner: Literal["", "a", "b", "tie"] = ""
    criterion: str = ""
    low: float | None = None
    high: float | None = None
    by: str = ""
    value: Json[str | None] = ""
    order: Literal["input", "lowest", "highest", "worst", "best"] = "input"
    offset: int = Field(0, ge=0, lt=2**63)
    size: int = Field(50, ge=1, lt=2**63)


class ListEntry(BaseModel):
    """One row of the item list. `sides` names the system that wrote each output, where that is known."""

    id: str
    systems: list[str]
    sides: dict[str, str]
    excerpt: str
    scores: dict[str, float]
    failed: list[str]
    not_applicable: list[str]
    unjudged: dict[str, str]
    weighted: float | None
    winner: str | None
    p_a: float | None
    error: str | None
    pending: bool


class ItemPage(BaseModel):
    """A page of the item list. `total` counts the matching items on all pages."""

    total: int
    lines: list[ListEntry]


def page(run: StoredRun, query: ItemQuery) -> ItemPage:
    """Returns the page of items that the query selects."""
    ids = matching(run, query)
    return ItemPage(
        total=len(ids), lines=[_list_entry(run, *run[id_]) for id_ in ids[query.offset :][: query.size]]
    )


def matching(run: StoredRun, query: ItemQuery) -> list[str]:
    """Returns the ids of all items that match the query, in its order."""
    score, values = _score(run, query.criterion), query.model_dump()
    conditions = [f"listed = {int(query.status != 'removed')}"]
    conditions += [_STATUSES[query.status]] if query.status in _STATUSES else []
    given = query.model_dump(exclude_defaults=True)
    systems = _RANKED if run.manifest.task.row is Lineup else _SYSTEMS
    conditions += [
        test.format(score=score, systems=systems) for name, test in _CONDITIONS.items() if name in given
    ]
    conditions += [_search(query.search)] if query.search else []
    by_score = {"input": "", "lowest": f"{score} NULLS LAST, ", "highest": f"{score} DESC NULLS LAST, "}
    is_reversed = query.criterion and fixed_criteria(run)[query.criterion].better == "lower"
    by_score["worst"] = by_score["highest" if is_reversed else "lowest"]
    by_score["best"] = by_score["lowest" if is_reversed else "highest"]
    rest = f"WHERE {' AND '.join(conditions)} ORDER BY {by_score[query.order]}position"
    joins = f"{_ROWS * ('rows.' in rest)} {_VERDICTS * ('verdicts.' in rest)}"
    values |= {"like": _like(query.search), "path": f'$.scores."{query.criterion}".value'}
    with closing(RunDatabase.for_reading(run.folder)) as store:
        pattern = re.compile(re.escape(query.search), re.IGNORECASE)
        store.db.create_function("holds", 1, lambda text: bool(pattern.search(text)), deterministic=True)
        if "value" in given:
            store.db.create_function("in_slice", 1, _in_slice(run, query), deterministic=True)
        return [id_ for (id_,) in store.db.execute(f"SELECT items.id FROM items {joins} {rest}", values)]


def _in_slice(run: StoredRun, query: ItemQuery) -> Callable[[str], bool]:
    [field] = find_fields([query.by], LatestInput.of(run.of_items()))
    read = field.reader(run)
    return lambda row: query.value in values_in(read(Item.model_validate_json(row)))


def _score(run: StoredRun, criterion: str) -> str:
    """Returns the SQL expression for a criterion's score, or for the overall score."""
    if not criterion:
        return f"json_extract(verdicts.body, '$.{run.manifest.task.overall}')"
    if criterion not in fixed_criteria(run):
        raise InputError(f"{run.folder} has no scores for '{criterion}'.")
    if re.search(r'["\\\x00-\x1f]', criterion):
        # A JSON path cannot spell these characters.
        scores = "json_each(verdicts.body, '$.scores')"
        return f"(SELECT json_extract(value, '$.value') FROM {scores} WHERE key = :criterion)"
    return "json_extract(verdicts.body, :path)"


def _search(text: str) -> str:
    """Returns an SQL condition that matches the row's texts, but not its field names or JSON escapes."""
    # LIKE is faster, but folds the case of ASCII alone.
    test = r"atom LIKE :like ESCAPE '\'" if text.isascii() else "holds(atom)"
    exact = f"EXISTS (SELECT 1 FROM json_tree(rows.body) WHERE type = 'text' AND {test})"
    spelled_the_same = text.isascii() and text.isprintable() and not {'"', "\\"} & set(text)
    return rf"rows.body LIKE :like ESCAPE '\' AND {exact}" if spelled_the_same else exact


def _like(text: str) -> str:
    return "%" + re.sub(r"[%_\\]", r"\\\g<0>", text) + "%"


def _list_entry(run: StoredRun, row: Row, verdict: Verdict) -> ListEntry:
    outputs = [item.output_text or str(item.shown().output) for item in row.sides().values()]
    sides = authors_of(row)
    return ListEntry(
        id=verdict.id,
        systems=list(sides.values()),
        sides=sides,
        excerpt=(outputs[0] if len(outputs) == 1 else row.input_text or outputs[0])[:_EXCERPT],
        scores={name: score.value for name, score in verdict.scores.items()},
        failed=failed(verdict, fixed_criteria(run)),
        not_applicable=verdict.not_applicable,
        unjudged=verdict.unjudged,
        weighted=verdict.weighted,
        winner=verdict.winner,
        p_a=verdict.p_a,
        error="waiting" if verdict.error in (PENDING, NOT_REACHED) else verdict.error,
        pending=verdict.error == PENDING,
    )
