"""The data for a run's list of items. SQLite filters and sorts, so only the requested page is parsed."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal

from msgspec import json
from pydantic import BaseModel, Field, Json

from amicus.app.web.page_data.criteria import failed, fixed_criteria
from amicus.app.web.page_data.item_layout import authors_of
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.results.score_values import has_passed, point_of
from amicus.eval_runs.results.slices.fields import find_fields
from amicus.eval_runs.results.slices.values import values_in
from amicus.eval_runs.results.slim_records import SlimItem, SlimVerdict
from amicus.eval_runs.results.summaries.cascade import settled_verdicts
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.run import NOT_REACHED, PENDING, LatestInput, StoredRun
from amicus.item import Item, Row
from amicus.pair import Lineup
from amicus.verdict import Verdict

_EXCERPT = 200
_ROWS = "CROSS JOIN rows ON rows.id = items.id"
_VERDICTS = "LEFT JOIN verdicts ON verdicts.id = items.id"
_PENDING = "(verdicts.status IS NULL AND is_running())"
_NO_RESULT = (
    "(json_extract(verdicts.body, '$.scores') = '{}' AND json_extract(verdicts.body, '$.winner') IS NULL)"
)
# Each selects the items that the overview counts under that name.
_STATUSES = {
    "scored": f"verdicts.status = 'scored' AND NOT {_NO_RESULT}",
    "not_applicable": f"verdicts.status = 'scored' AND {_NO_RESULT}",
    "unscored": f"verdicts.status IS NOT 'scored' AND NOT {_PENDING}",
    "waiting": _PENDING,
    "failed_required": "json_array_length(verdicts.body, '$.failed_required')",
    "app_failed": "app_failed(rows.body)",
    "for_review": "json_extract(verdicts.body, '$.for_review') AND NOT is_reviewed(items.id)",
    "faults": """(instr(verdicts.body, '"fault":true') OR instr(verdicts.body, '"passed":false'))""",
    "went_wrong": "json_extract(verdicts.body, '$.first_wrong_step.step')",
}
_SYSTEMS = ", ".join(f"json_extract(rows.body, '$.system{side}')" for side in ("", "_a", "_b"))
_RANKED = "SELECT value FROM json_each(rows.body, '$.systems')"
_CONDITIONS = {
    "winner": "json_extract(verdicts.body, '$.winner') = :winner",
    "low": "{score} >= :low",
    "high": "{score} <= :high",
    "result": "result_of(verdicts.body) = :result",
    "system": ":system IN ({systems})",
    "value": "in_slice(rows.body)",
}
_COLUMNS = {"id": "natural_order(items.id)", "system": f"natural_order(coalesce({_SYSTEMS}))"}

Status = Literal[
    "",
    "scored",
    "not_applicable",
    "unscored",
    "waiting",
    "failed_required",
    "app_failed",
    "for_review",
    "faults",
    "went_wrong",
    "removed",
]


class ItemQuery(BaseModel):
    """The filters, order and page of the item list.

    `low` and `high` bound the score of `criterion`, or its label's value, and `result` selects the items that
    pass or fail it. Without a criterion, the overall score is meant. `value` selects one slice of the field
    `by`, and `null` selects the items that lack the field.

    The `order` goes by that score, unless `sort` names a column: "id", "system", "score:" for the overall
    score, or "score:NAME". Where lower is better, the `worst` score is the highest.
    """

    search: str = ""
    status: Status = ""
    system: str = ""
    winner: Literal["", "a", "b", "tie"] = ""
    criterion: str = ""
    low: float | None = None
    high: float | None = None
    result: Literal["", "passed", "failed"] = ""
    by: str = ""
    value: Json[str | None] = ""
    sort: str = Field("", pattern="^(id|system|score:.*)?$")
    order: Literal["input", "lowest", "highest", "worst", "best"] = "input"
    offset: int = Field(0, ge=0, lt=2**63)
    size: int = Field(50, ge=1, lt=2**63)

    @property
    def sorted_criterion(self) -> str:
        """The criterion that the order goes by. Empty for the overall score, or for another column."""
        return self.sort.partition(":")[2] if self.sort else self.criterion


class ListEntry(BaseModel):
    """One row of the item list. `sides` names the system that wrote each output, where that is known."""

    id: str
    systems: list[str]
    sides: dict[str, str]
    excerpt: str
    scores: dict[str, float]
    failed: list[str]
    failed_required: list[str]
    app_failed: bool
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
    if query.result and not query.criterion:
        raise InputError("Only a criterion passes or fails. Choose one.")
    score, systems = (
        _score(run, query.criterion, "criterion"),
        _RANKED if run.manifest.task.row is Lineup else _SYSTEMS,
    )
    if query.criterion and fixed_criteria(run)[query.criterion].scale.kind != "numeric":
        score = "point_of(verdicts.body)"
    given = query.model_dump(exclude_defaults=True)
    conditions = [f"listed = {int(query.status != 'removed')}"]
    conditions += [_STATUSES[query.status]] if query.status in _STATUSES else []
    conditions += [
        test.format(score=score, systems=systems) for name, test in _CONDITIONS.items() if name in given
    ]
    conditions += [_search(query.search)] if query.search else []
    rest = f"WHERE {' AND '.join(conditions)} ORDER BY {_order(run, query)}"
    joins = f"{_ROWS * ('rows.' in rest)} {_VERDICTS * ('verdicts.' in rest)}"
    values = query.model_dump() | {"like": _like(query.search), "sorted": query.sorted_criterion}
    with closing(RunDatabase.for_reading(run.folder)) as store:
        for name, function in _sql_functions(run, query).items():
            store.db.create_function(name, 1, function, deterministic=True)
        return [id_ for (id_,) in store.db.execute(f"SELECT items.id FROM items {joins} {rest}", values)]


def _sql_functions(run: StoredRun, query: ItemQuery) -> dict[str, Callable[[Any], Any]]:
    """Returns the functions that the query's SQL calls, so that it goes by the same rules as the figures."""
    pattern, read = re.compile(re.escape(query.search), re.IGNORECASE), json.Decoder(SlimVerdict).decode
    reviewed = settled_verdicts(run) if query.status == "for_review" else {}
    functions: dict[str, Callable[[Any], Any]] = {
        "holds": lambda text: bool(pattern.search(text)),
        "app_failed": lambda row: json.decode(row, type=SlimItem).has_failed,
        "is_reviewed": lambda id_: id_ in reviewed,
        # So that q2 comes before q10.
        "natural_order": lambda text: text and re.sub(r"\d+", lambda n: n[0].zfill(20), text.casefold()),
    }
    if criterion := fixed_criteria(run).get(query.criterion):
        functions["point_of"] = lambda body: body and point_of(criterion, read(body))
        functions["result_of"] = lambda body: body and _result(criterion, read(body))
    if query.value != "":
        functions["in_slice"] = _in_slice(run, query)
    return functions


def _result(criterion: Criterion, verdict: SlimVerdict) -> str | None:
    if criterion.name not in verdict.scores:
        return None
    return "passed" if has_passed(criterion, verdict) else "failed"


def _order(run: StoredRun, query: ItemQuery) -> str:
    """Returns the SQL for the order. Items without a value come last."""
    if query.order == "input":
        return "position"
    name = query.sorted_criterion
    column = _COLUMNS.get(query.sort) or _score(run, name, "sorted")
    is_reversed = name and fixed_criteria(run)[name].better == "lower"
    is_descending = query.order in ("highest", "worst" if is_reversed else "best")
    return f"{column} {'DESC' if is_descending else 'ASC'} NULLS LAST, position"


def _in_slice(run: StoredRun, query: ItemQuery) -> Callable[[str], bool]:
    [field] = find_fields([query.by], LatestInput.of(run.of_items()))
    read = field.reader(run)
    return lambda row: query.value in values_in(read(Item.model_validate_json(row)))


def _score(run: StoredRun, criterion: str, parameter: str) -> str:
    """Returns the SQL for the overall score, or for that of a criterion, whose name `parameter` holds."""
    if not criterion:
        return f"json_extract(verdicts.body, '$.{run.manifest.task.overall}')"
    if criterion not in fixed_criteria(run):
        raise InputError(f"{run.folder} has no scores for '{criterion}'.")
    if re.search(r'["\\\x00-\x1f]', criterion):
        # A JSON path cannot spell these characters.
        scores = "json_each(verdicts.body, '$.scores')"
        return f"(SELECT json_extract(value, '$.value') FROM {scores} WHERE key = :{parameter})"
    return f"""json_extract(verdicts.body, '$.scores."' || :{parameter} || '".value')"""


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
        failed_required=verdict.failed_required,
        app_failed=isinstance(row, Item) and bool(row.failure),
        not_applicable=verdict.not_applicable,
        unjudged=verdict.unjudged,
        weighted=verdict.weighted,
        winner=verdict.winner,
        p_a=verdict.p_a,
        error="waiting" if verdict.error in (PENDING, NOT_REACHED) else verdict.error,
        pending=verdict.error == PENDING,
    )
