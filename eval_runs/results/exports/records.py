"""Converts a run's verdicts to nested records or flat table rows, in input order."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from amicus.criterion import Criterion
from amicus.eval_runs.results import failures
from amicus.eval_runs.results.score_values import has_passed
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.reviews import Review, by_item, mean_scores, most_chosen, reviews_of
from amicus.eval_runs.store.run import StoredRun
from amicus.evidence import CODE_ARGUMENTS, Evidence
from amicus.pair import Lineup
from amicus.verdict import Verdict

_ITEM_FIELDS = {"system", "system_a", "system_b", "systems", "group", "human", "ratings", "signals"}
# Only some records have these keys. An item's field with such a name is always prefixed.
_RESERVED = {"not_applicable", "unjudged", "parts", "first_wrong_step", "own_criteria"}


def records(run: StoredRun) -> Iterator[dict[str, Any]]:
    """Yields each verdict with its item's labels and extra fields, prefixed `item.` if a name clashes."""
    reviews, rubric = by_item(reviews_of(run)), run.manifest.rubric
    kinds = failures.current_kinds(run)
    for item, verdict in run:
        record = verdict.model_dump(mode="json")
        if run.manifest.task.overall == "p_a":
            del record["scores"], record["weighted"]
            record = {"id": verdict.id, "status": verdict.status, "winner": None, "p_a": None} | record
        if run.manifest.task.scores_criteria:
            criteria = criteria_of(rubric, item)
            for name in criteria.keys() & verdict.scores.keys():
                record["scores"][name]["passed"] = has_passed(criteria[name], verdict)
            if rubric.criteria_from:
                record["own_criteria"] = _criteria_fields(list(criteria.values())[len(rubric.criteria) :])
        if kinds:
            record[failures.FIELD] = failures.kind_of(kinds, rubric, item, verdict)
        if reviews:
            record |= _review_fields(reviews.get(verdict.id, []))
        own = item.model_dump(mode="json", include=_ITEM_FIELDS, exclude_defaults=True) | (
            item.model_extra or {}
        )
        if item.attached:
            own.setdefault("files", [file.name for file in item.attached])
        taken = record.keys() | _RESERVED
        yield record | {f"item.{name}" if name in taken else name: value for name, value in own.items()}


def _criteria_fields(criteria: list[Criterion]) -> dict[str, dict[str, Any]]:
    fields = {"definition", "scale", "weight", "points", "better", "required"}
    return {criterion.name: criterion.model_dump(mode="json", include=fields) for criterion in criteria}


def _review_fields(reviews: list[Review]) -> dict[str, Any]:
    each = [review.model_dump(mode="json", exclude={"item"}) for review in reviews]
    winner = most_chosen(reviews)
    return {"reviewed": {"winner": winner} if winner else mean_scores(reviews), "reviews": each}


def table_rows(run: StoredRun) -> Iterator[dict[str, Any]]:
    """Yields the flat rows of the tabular exports."""
    if run.manifest.task.row is Lineup:
        return (row for lineup, verdict in run for row in _ranked_rows(lineup, verdict))
    criteria = {criterion.name: criterion.optional for criterion in run.manifest.criteria}
    return (flat(record, criteria) for record in records(run))


def _ranked_rows(lineup: Lineup, verdict: Verdict) -> Iterator[dict[str, Any]]:
    """Yields a row for each item of a ranked list."""
    for id_ in verdict.scores or lineup.outputs:
        own = verdict.model_dump(mode="json", include={"status", "tool_errors", "error"})
        own["scores"] = {"rank": verdict.scores[id_].model_dump()} if verdict.scores else {}
        own["evidence"] = [e.model_dump(exclude={"side"}) for e in verdict.evidence if e.side == id_]
        yield flat({"id": id_, "group": lineup.id, "system": lineup.systems.get(id_), **own}, {"rank": False})


def flat(record: dict[str, Any], criteria: Mapping[str, bool]) -> dict[str, Any]:
    """Flattens a record: each score goes under its criterion's name, and the rest under dotted names.

    `criteria` says for each criterion whether it is optional. `record` is modified.
    """
    scores = record.pop("scores") if criteria or "own_criteria" in record else {}
    evidence, not_applicable = record.pop("evidence"), record.pop("not_applicable", [])
    own, parts = record.pop("own_criteria", {}), record.pop("parts", {})
    unjudged = record.pop("unjudged", {})
    checked = {entry["check"]: entry["value"] for entry in evidence if "check" in entry}
    row = {name: record.pop(name) for name in ("id", "status")}

    def add(column: str, name: str, optional: bool) -> None:
        score = scores.get(name, {})
        row[f"score.{column}" if column in row or column in record else column] = score.get("value")
        if optional or name in not_applicable:
            row[f"{column}.applies"] = None if row["status"] == "unscored" else name not in not_applicable
        row.update({f"{column}.{part}": score.get(part) for part in ("method", "reason")})
        if "passed" in score:
            row[f"{column}.passed"] = score["passed"]
        if name in checked:
            row[f"{column}.evidence"] = checked[name]
        if name in unjudged:
            row[f"{column}.unjudged"] = unjudged[name]

    for name, optional in criteria.items():
        add(name, name, optional)
    # Items' own criteria are numbered, since their names could make an unbounded number of columns.
    for number, (name, described) in enumerate(own.items(), 1):
        column = f"own.c{number}" if f"c{number}" in criteria else f"c{number}"
        add(column, name, optional=False)
        row |= {f"{column}.name": name} if name != f"c{number}" else {}
        row |= {f"{column}.{part}": described[part] for part in ("definition", "points") if part in described}
    for name, part in parts.items():
        row |= {f"{name}.{column}": value for column, value in _part_columns(part)}
    if wrong := record.pop("first_wrong_step", None):
        row["first_wrong_step"], row["first_wrong_step.reason"] = wrong["step"], wrong["reason"]
        row["first_wrong_step.found"] = wrong["step"] is not None
    row.update(_tool_columns(evidence))
    from_parts = [entry for part in parts.values() for entry in part.get("evidence", [])]
    if calls := _calls_as_text(evidence + from_parts):
        row["evidence.results"] = calls
    for name, value in record.items():
        if name in ("usage", "tool_errors", "human", "signals", "reviewed") and isinstance(value, dict):
            row |= {f"{name}.{part}": entry for part, entry in value.items()}
        else:
            row[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    return row


def _tool_columns(evidence: list[dict[str, Any]]) -> Iterator[tuple[str, object]]:
    """Yields each tool's value, and numbers any further ones. Checks that share a tool are left out."""
    by_column = defaultdict(list)
    for entry in evidence:
        if not entry["arguments"]:
            by_column[".".join(filter(None, ["evidence", entry["tool"], entry.get("side")]))].append(entry)
    for column, entries in by_column.items():
        values = dict.fromkeys(e["value"] for e in entries if len(entries) == 1 or "check" not in e)
        yield from ((f"{column}.{n}" if n > 1 else column, value) for n, value in enumerate(values, 1))


def _calls_as_text(evidence: list[dict[str, Any]]) -> str:
    """Each query, command or program with its result, and each passage that was read."""
    shown = (
        Evidence.model_validate(entry)
        for entry in evidence
        if entry.keys() & {"table", "excerpts", "printed"} or entry["arguments"].keys() & set(CODE_ARGUMENTS)
    )
    return "\n\n".join(f"{e.side}: {e.describe_call()}" if e.side else e.describe_call() for e in shown)


def _part_columns(part: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, score in part["scores"].items():
        yield from [(name, score["value"]), (f"{name}.reason", score["reason"])]
    yield from ((f"{name}.applies", False) for name in part.get("not_applicable", []))
    yield from ((f"{name}.unjudged", cause) for name, cause in part.get("unjudged", {}).items())
    if "weighted" in part and "weighted" not in part["scores"]:
        yield "weighted", part["weighted"]


def columns(run: StoredRun) -> list[str]:
    """Returns the names of all columns of `table_rows`, in order of first appearance."""
    return list(dict.fromkeys(name for row in table_rows(run) for name in row))
