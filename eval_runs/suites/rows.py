"""A suite's data, and the item that a row and an app's answer make."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.datasets.columns import RecordColumn
from amicus.eval_runs.datasets.conversations import assemble
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.loader import Mapped, read_rows, records, to_row
from amicus.field_types import as_messages
from amicus.item import MEASURED, Item

# A row's own field of such a name is kept as `data_NAME`.
_TAKEN = ("output", "system", "row_id", "repeat", "target_error", "returned")
_LABELS = ("human", "ratings")
FROM_AN_APP = ("output", "context", "retrieved_ids", "tools_called")
_MAPPED = re.compile(r'`Mapped(?:\(items, \{"(.+?)": "(.+?)"\}\))?`')


class _Questions(FieldMapper):
    """A conversation that ends with the user's turn is all input, since its answer is yet to come."""

    def _row(self, columns: dict[str, RecordColumn], is_text: bool, where: str) -> dict[str, Any]:
        row = super()._row(columns, is_text, where)
        turns = as_messages(row.get("messages") or row.get("input"), "user")
        if row.get("output") is None and not (turns and turns[-1]["role"] in ("assistant", "ai", "model")):
            row["output"] = ""
        return row


@contextmanager
def in_a_suites_terms() -> Iterator[None]:
    """The reader's advice names `Mapped`, for which a suite has `map` and its command no flag."""

    def reworded(message: str) -> str:
        return _MAPPED.sub(lambda m: f"map: {{{m[1]}: {m[2]}}}" if m[1] else "the suite's map", message)

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = reworded(record.getMessage()), ()
        return True

    log.addFilter(reword)
    try:
        yield
    except InputError as error:
        raise InputError(reworded(str(error))) from None
    finally:
        log.removeFilter(reword)


def read_items(
    path: Path, columns: Mapping[str, str], reads: Collection[str], needs_output: bool
) -> list[Item]:
    """The data of a suite without targets."""
    return _distinct(list(read_rows(Mapped(path, columns, reads), Item, needs_output)), path)


def read_questions(path: Path, columns: Mapping[str, str], reads: Collection[str]) -> list[Item]:
    """Rows that need no output."""
    fields, found = _Questions(columns, reads, needs_output=False), []
    for number, (where, record) in enumerate(records(path, fields), 1):
        named = fields.convert(record, where) if isinstance(record, Mapping) else record
        found.append((where, to_row(named, Item, where, number)))
    rows = _distinct(found, path)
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


def _distinct(rows: list[tuple[str, Item]], path: Path) -> list[Item]:
    seen = set[str | None]()
    for where, row in rows:
        if row.id in seen:
            raise InputError(f"{where}: the id '{row.id}' appears twice. Give each row its own.")
        seen.add(row.id)
    if not rows:
        raise InputError(f"{path} has no rows.")
    return [row for _, row in rows]


def item_of(row: Item, system: str, repeat: int, result: Mapping[str, Any]) -> Item:
    """`result` is what the app returned, or its `target_error`. It cannot replace what it is held to.

    Raises `ValueError` if it makes no item.
    """
    record = row.model_dump(exclude_unset=True, exclude=set(_LABELS))
    record |= {f"data_{name}": value for name in _TAKEN if (value := record.pop(name, None))}
    if result.get("context") is not None:
        record.pop("retrieved_ids", None)
    given = {name: value for name, value in result.items() if value is not None}
    signals = {name: value for name, value in row.signals.items() if name not in MEASURED}
    record["signals"] = signals | given.pop("signals", {})
    record |= {name: given.pop(name) for name in (*FROM_AN_APP, "target_error") if name in given}
    record |= {"returned": given} if given else {}
    record |= {
        "id": f"{row.id}:{system}" + (f":{repeat}" if repeat > 1 else ""),
        "system": system,
        "group": row.group_key,
        "row_id": row.id,
        "repeat": repeat,
    }
    assemble(record)
    return to_row(record, Item, "its answer")
