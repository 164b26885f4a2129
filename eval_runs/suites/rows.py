"""Reads a suite's data, and builds an item from a row and an app's result."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.datasets.columns import RecordColumn
from amicus.eval_runs.datasets.conversations import assemble
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.field_names import normalise_name
from amicus.eval_runs.datasets.loader import records, to_row
from amicus.eval_runs.store.outputs import ERROR_FIELDS
from amicus.eval_runs.suites.schema import read_persona
from amicus.field_types import as_messages, text_or_messages
from amicus.item import MEASURED, Item, digest
from amicus.item_files import Origin

# A row's own field of such a name is kept as `data_NAME`.
_RESERVED_FIELDS = ("output", "system", "row_id", "repeat", "target_error", "returned")
_LABELS = ("human", "ratings")
APP_RESULT_FIELDS = ("output", "context", "retrieved_ids", "tools_called")

# What a row tells the simulated user, and no target.
USER_FIELDS = ("goal", "persona")
# In a stored result: the item's input and its `CONVERSATION_FIELDS`.
CONVERSATION_KEY = "_conversation"
CONVERSATION_FIELDS = ("ended", "turns", "conversation_id", "simulator_cost", "simulator_error")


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


class _GoalMapper(_SuiteMapper):
    """Maps the rows of a suite with a simulated user. `persona` is for the rows that have none."""

    def __init__(self, columns: Mapping[str, str], reads: Collection[str], persona: str) -> None:
        super().__init__(columns, {*reads, *USER_FIELDS}, needs_output=False)
        self._persona = persona

    def _row(self, columns: dict[str, RecordColumn], is_text: bool, where: str) -> dict[str, Any]:
        row = super()._row(columns, is_text, where)
        goal, persona = (_pop_text(row, field) for field in USER_FIELDS)
        if not goal:
            raise ValueError(
                "it has no goal, which the simulated user needs. Say what the user wants in the field "
                f"'goal', or add {self.map_example('goal', 'COLUMN')}"
            )
        # The first message may differ by target and repeat, so conversations are grouped by their goal.
        group = row.get("group") if row.get("group") not in (None, "") else digest(goal)[:12]
        own = {"goal": goal, "persona": read_persona(persona) or self._persona, "group": group}
        return row | own | {"output": row.get("output") or ""}


def _pop_text(row: dict[str, Any], field: str) -> str:
    name = field if field in row else next((name for name in row if normalise_name(name) == field), field)
    return str(text_or_messages(row.pop(name, None), "user") or "").strip()


def read_items(
    path: Path, columns: Mapping[str, str], reads: Collection[str], needs_output: bool
) -> list[Item]:
    """Reads the data of a suite without targets, whose rows already have outputs."""
    return _read_rows(path, _SuiteMapper(columns, reads, needs_output))


def read_goals(path: Path, columns: Mapping[str, str], reads: Collection[str], persona: str) -> list[Item]:
    """Reads the data of a suite with a simulated user. `persona` is for the rows that have none."""
    return _read_unanswered(path, _GoalMapper(columns, reads, persona))


def read_questions(path: Path, columns: Mapping[str, str], reads: Collection[str]) -> list[Item]:
    """Reads the data of a suite with targets, whose rows need no output."""
    return _read_unanswered(path, _QuestionMapper(columns, reads, needs_output=False))


def _read_unanswered(path: Path, mapper: _SuiteMapper) -> list[Item]:
    rows = _read_rows(path, mapper)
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

    An app cannot replace the row's input or reference. Raises `ValueError` if the item is invalid.
    """
    record = row.model_dump(exclude_unset=True, exclude=set(_LABELS))
    reserved = _RESERVED_FIELDS + CONVERSATION_FIELDS * (CONVERSATION_KEY in result)
    record |= {f"data_{name}": value for name in reserved if (value := record.pop(name, None))}
    if result.get("context") is not None:
        record.pop("retrieved_ids", None)
    given = {name: value for name, value in result.items() if value is not None}
    signals = {name: value for name, value in row.signals.items() if name not in MEASURED}
    record["signals"] = signals | given.pop("signals", {})
    record |= given.pop(CONVERSATION_KEY, {})
    record |= {name: given.pop(name) for name in (*APP_RESULT_FIELDS, *ERROR_FIELDS) if name in given}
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
