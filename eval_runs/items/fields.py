"""From a record as another tool wrote it to Amicus's fields."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from amicus.agent.notices import Notices
from amicus.errors import InputError, unknown
from amicus.eval_runs.items.tables import MOST_CHARACTERS, Cells
from amicus.item import message_text

MOST_DEPTH = 50

# Each field's other names, in tiers. A later tier counts only if the earlier ones are absent.
_ALIASES = {
    "input": ["question prompt query instruction user_input", "source article document"],
    "output": ["response answer actual_output completion prediction generation", "summary"],
    "context": ["contexts retrieved_contexts retrieval_context"],
    "reference": ["references ground_truth ground_truths expected_output expected_answer", "expected target"],
    "output_a": ["response_a answer_a chosen"],
    "output_b": ["response_b answer_b rejected"],
    "system_a": ["model_a"],
    "system_b": ["model_b"],
    **{field: [] for field in ("id", "system", "group", "human", "ratings", "signals", "messages")},
}
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_MAPS = ("human", "ratings", "signals")
_KNOWN = {*_ALIASES, *(name for tiers in _ALIASES.values() for tier in tiers for name in tier.split())}


def _plain(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[AB]$)", " ", name.strip("\ufeff \t\xa0"))
    return re.sub(r"[\s_-]+", "_", spaced).lower()


class Fields:
    """`chosen` maps fields to columns, and overrides the usual names. The mapping is announced once."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        for field in chosen:
            if field.partition(".")[0] not in _ALIASES:
                raise unknown("field to map", field, _ALIASES)
        self._chosen = chosen
        self._known = _KNOWN | set(map(_plain, chosen.values()))
        self._mappings: dict[tuple[str, ...], dict[str, str]] = {}
        self._notices = Notices()

    def recognise(self, names: Iterable[str]) -> int:
        return sum(len(name) < 200 and _plain(name) in self._known for name in names)

    def convert(self, record: Mapping[Any, Any], where: str) -> dict[str, Any]:
        is_text, record = isinstance(record, Cells), {str(name): value for name, value in record.items()}
        _check_size(record, where)
        if (columns := tuple(record)) not in self._mappings:
            self._mappings[columns] = self._mapping(columns, where)
        mapping = self._mappings[columns]
        row = {
            f"original_{name}" if name in mapping else name: value
            for name, value in record.items()
            if name not in mapping.values()
        }
        for field, column in sorted(mapping.items()):
            value = record[column]
            value = _parsed(value, field) if is_text else value
            if "." not in field:
                row[field] = value
            elif value is not None and isinstance(
                labels := row.get(base := field.partition(".")[0]) or {}, dict
            ):
                row[base] = labels | {field.partition(".")[2]: value}
        if _plain(mapping.get("output_a", "")) == "chosen":
            row.setdefault("human", "a")
        return _from_chat(row, where)

    def _mapping(self, columns: tuple[str, ...], where: str) -> dict[str, str]:
        def named(names: Iterable[str]) -> list[str]:
            return [
                column for column in columns if _plain(column) in names and column not in mapping.values()
            ]

        mapping: dict[str, str] = {}
        for field, column in self._chosen.items():
            if found := [column] * (column in columns) or named([_plain(column)]):
                mapping[field] = found[0]
            elif not self._mappings:
                raise InputError(
                    f"{where}: --map names '{column}', but the columns are {', '.join(columns)}."
                )
        for field, tiers in _ALIASES.items():
            exact = [field] * (field in columns and field not in mapping.values())
            found = next(filter(None, [exact, named([field]), *(named(tier.split()) for tier in tiers)]), [])
            if field in mapping or (field == "output" and named(["output_a", "chosen"])):
                continue
            if len(found) > 1:
                raise InputError(
                    f"{where}: the {field} could be the column {' or '.join(map(repr, found))}. "
                    f"Choose with --map {field}=COLUMN."
                )
            if found:
                mapping[field] = found[0]
        for column in columns:
            base, _, name = column.partition(".")
            if name and _plain(base) in _MAPS and column not in mapping.values():
                mapping.setdefault(f"{_plain(base)}.{name.strip()}", column)
        if renamed := [f"'{column}' as {field}" for field, column in mapping.items() if column != field]:
            self._notices.say(f"Reading {', '.join(renamed)}. --map FIELD=COLUMN changes this.")
        return mapping


def _check_size(record: Mapping[str, Any], where: str) -> None:
    level, size = list(record.values()), 0
    for _ in range(MOST_DEPTH):
        size += sum(len(value) if isinstance(value, str) else 1 for value in level)
        if size > MOST_CHARACTERS:
            raise InputError(f"{where}: a row may have {MOST_CHARACTERS:,} characters.")
        nested = (
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, dict | list)
        )
        if not (level := [inner for values in nested for inner in values]):
            return
    raise InputError(f"{where}: a row may be nested {MOST_DEPTH} deep.")


def _literal(text: str) -> Any:
    """A list or a map in a cell, as JSON or as pandas writes it. Otherwise None."""
    if text.strip()[:1] in ("[", "{"):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
                return parse(text.strip())
    return None


def _is_chat(value: object) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def _parsed(cell: str, field: str) -> object:
    """Text stays as typed. Only labels, lists and conversations are parsed."""
    if field.partition(".")[0] in _MAPS:
        return _literal(cell) or cell.strip() or None
    if field.startswith(("id", "system", "group")):
        return cell.strip() or None
    if field == "output":
        return cell
    value = _literal(cell)
    is_texts = (
        field in ("context", "reference")
        and isinstance(value, list)
        and all(isinstance(v, str) for v in value)
    )
    return value if is_texts or _is_chat(value) else cell


def _from_chat(row: dict[str, Any], where: str) -> dict[str, Any]:
    """The last message of a conversation is the output, and those before it are the input."""
    if "messages" in row and not row.get("input"):
        messages = row.pop("messages")
        if "output" in row or "output_a" in row:
            row["input"] = messages
        elif _is_chat(messages):
            row["output"] = messages
        else:
            raise InputError(
                f"{where}: field 'messages': must be a list of messages that each have a 'role'."
            )
    for field in ("output", "output_a", "output_b"):
        if _is_chat(messages := row.get(field)):
            if messages[-1]["role"] not in ("assistant", "ai", "model"):
                raise InputError(
                    f"{where}: the last message must be the assistant's, since that is the one graded."
                )
            row[field], row["input"] = message_text(messages[-1]), messages[:-1] or row.get("input", "")
    return row
