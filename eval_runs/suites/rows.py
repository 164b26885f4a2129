"""Reads a suite's data, and builds an item from a row and an app's result."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.datasets.columns import RecordColumn
from amicus.eval_runs.datasets.conversations import assemble
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.loader import records, to_row
from amicus.field_types import as_messages
from amicus.item import MEASURED, Item
from amicus.item_files import Origin

# A row's own field of such a name is kept as `data_NAME`.
_RESERVED_FIELDS = ("output", "system", "row_id", "repeat", "target_error", "returned")
_LABELS = ("human", "ratings")
APP_RESULT_FIELDS = ("output", "context", "retrieved_ids", "tools_called")


class _SuiteMapper(FieldMapper):
    """A field mapper whose messages refer to the suite's `map`."""

    def map_option(self) -> str:
        return "the suite's map"

    def map_example(self, field: str, column: str) -> str:
        return f"map: {{{field}: {column}}}"


class _QuestionMapper(_SuiteMapper):
    """Maps rows that have no output yet. A conversation that ends with the user's turn is all input."""

    def _row(self, columns: dict[str, RecordColumn], is_text: bool, where: str) -> dict[str, Any]:
        row = super()._row(columns, is_text, where)
        turns = as_messages(row.get("messages") or row.get("input"), "user")
        if row.get("output") is None and not (turns and turns[-1]["role"] in ("assistant", "ai", "model")):
            row["output"] = ""
        return row


def read_items(
    path: Path, columns: Mapping[str, str], reads: Collection[str], needs_output: bool
) -> list[Item]:
    """Reads the data of a suite without targets, whose rows already have outputs."""
    return _read_rows(path, _SuiteMapper(columns, reads, needs_output))


def read_questions(path: Path, columns: Mapping[str, str], reads: Collection[str]) -> list[Item]:
    """Reads the data of a suite with targets, whose rows need no output."""
    rows = _read_rows(path, _QuestionMapper(columns, reads, needs_output=False))
    if any(row.output for row in rows):
        log.warning(
            "The data has outputs of its own, which are kept as 'data_output' and not graded. "
            "If they are the right answers, add map: {reference: COLUMN} to the suite."
        )
    if any(row.human or row.ratings for row in rows):
        log.warning(
            "The data's labels are left out, since they are not of the outputs that the targets write."
        )
    return rows


def _read_rows(path: Path, mapper: _SuiteMapper) -> list[Item]:
    rows: dict[str | None, Item] = {}
    origin = Origin.of(path)
    for number, (where, record) in enumerate(records(path, mapper), 1):
        named = mapper.convert(record, where) if isinstance(record, Mapping) else record
        row = to_row(named, Item, where, number, mapper.map_option())
        if row.id in rows:
            raise InputError(f"{where}: the id '{row.id}' appears twice. Give each row its own.")
        rows[row.id] = row.with_origin(origin)
    if not rows:
        raise InputError(f"{path} has no rows.")
    return list(rows.values())


def item_of(row: Item, system: str, repeat: int, result: Mapping[str, Any]) -> Item:
    """Builds the item to grade from a row and `result`: what the app returned, or its `target_error`.

    The result cannot replace the row's input or reference. Raises `ValueError` if the item is invalid.
    """
    record = row.model_dump(exclude_unset=True, exclude=set(_LABELS))
    record |= {f"data_{name}": value for name in _RESERVED_FIELDS if (value := record.pop(name, None))}
    if result.get("context") is not None:
        record.pop("retrieved_ids", None)
    given = {name: value for name, value in result.items() if value is not None}
    signals = {name: value for name, value in row.signals.items() if name not in MEASURED}
    record["signals"] = signals | given.pop("signals", {})
    record |= {name: given.pop(name) for name in (*APP_RESULT_FIELDS, "target_error") if name in given}
    record |= {"returned": given} if given else {}
    record |= {
        "id": f"{row.id}:{system}" + (f":{repeat}" if repeat > 1 else ""),
        "system": system,
        "group": row.group_key,
        "row_id": row.id,
        "repeat": repeat,
    }
    assemble(record)
    return to_row(record, Item, "its answer").with_files_of(row)
