"""Maps the columns of a record, as another tool named them, to an item's fields."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from amicus.agent.notices import Notices
from amicus.errors import InputError, unknown
from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.columns import RecordColumn, columns_of
from amicus.eval_runs.datasets.conversations import assemble, is_prompt
from amicus.eval_runs.datasets.field_names import FIELD_OF, MAPS, NAMES, normalise_name
from amicus.eval_runs.datasets.json_paths import ABSENT, dotted, look_up
from amicus.eval_runs.datasets.spans import failure, is_blank
from amicus.eval_runs.datasets.tables import MAX_ROW_CHARACTERS, Cells
from amicus.field_types import as_messages
from amicus.item import Item
from amicus.options import usage
from amicus.pair import Pair

_MAX_DEPTH = 50

_LONG_TEXT = 80
# The cache of mappings is bounded, because a long-running service may see ever new sets of columns.
_MAX_CACHED_MAPPINGS = 256
_LIST_FIELDS: tuple[str, ...] = (
    "context",
    "reference",
    "messages",
    "history",
    "tools",
    "tools_called",
    "expected_tools",
)
_LIST_FIELDS += ("input_images", "retrieved_ids", "relevant_ids")
_ITEM_FIELDS = {*Item.model_fields, *Pair.model_fields, "tools", "expected_tools", "target_error"}
_ITEM_FIELDS |= {"turn_references", "turn_expected_tools", "files", "reference_passages"}


class FieldMapper:
    """Renames a record's columns to an item's fields.

    `chosen` maps fields to columns or paths, and overrides the usual names. The mapping is logged once. So is
    each column of long text that the judge will not see, unless a tool `reads` it. If `needs_output` is
    false, a record without an output gets an empty one.
    """

    def __init__(
        self, chosen: Mapping[str, str], reads: Collection[str] = (), needs_output: bool = True
    ) -> None:
        for field in chosen:
            if field.partition(".")[0] not in NAMES and field not in ("files", *reads):
                raise unknown("field to map", field, {*NAMES, "files", *reads})
        self._chosen, self._read = chosen, {*_ITEM_FIELDS, *reads}
        self._known = {*FIELD_OF, *(normalise_name(path.partition(".")[0]) for path in chosen.values())}
        self._known |= set(map(normalise_name, chosen.values()))
        self._mappings: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
        self._notices, self._needs_output = Notices(), needs_output

    def recognise(self, names: Iterable[str]) -> int:
        """Counts how many of the names are known columns."""
        return sum(len(name) < 200 and normalise_name(name) in self._known for name in names)

    def map_option(self) -> str:
        """Names, for messages, the option with which the user maps columns."""
        return usage("Mapped", "--map")

    def map_example(self, field: str, column: str) -> str:
        """Shows, for messages, how the user maps one column to a field."""
        return usage(f'Mapped(items, {{"{field}": "{column}"}})', f"--map {field}={column}")

    def convert(self, given: Mapping[Any, Any], where: str) -> dict[str, Any]:
        """Returns the record with an item's field names. `where` is its location, for errors."""
        is_text, record = isinstance(given, Cells), {str(name): value for name, value in given.items()}
        _check_size(record, where)
        try:
            cause = record.get("target_error") or failure(record)
            row = self._row(self._columns(record, is_text, bool(cause)), is_text, where)
            if cause and is_blank(row.get("output")) and not row.get("messages"):
                row |= {"output": "", "target_error": cause}
            assemble(row, self._read)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
        if not self._needs_output and row.get("output") is None:
            row["output"] = ""
        for path in (
            path for name in row.keys() - self._read for path in self._unused_text_paths(name, row[name])
        ):
            self._notices.say(
                f"'{path}' holds text that goes to no judge or tool. "
                f"{self.map_example('context', path)} sends it."
            )
        return row

    def _columns(self, record: dict[str, Any], is_text: bool, has_failed: bool) -> dict[str, RecordColumn]:
        """Flattens a record. Paths that the user chose are taken whole, and a failed run may lack them."""
        picked = {path: record.get(path, look_up(record, dotted(path))) for path in self._chosen.values()}
        picked = {path: None if value is ABSENT and has_failed else value for path, value in picked.items()}
        columns = columns_of({name: value for name, value in record.items() if name not in picked}, is_text)
        columns |= {path: RecordColumn("", value) for path, value in picked.items() if value is not ABSENT}
        return self._with_system_prompt(columns)

    def _with_system_prompt(self, columns: dict[str, RecordColumn]) -> dict[str, RecordColumn]:
        """Treats `system` as the system prompt, and not the system's name, if it reads like one."""
        path = next((path for path, column in columns.items() if column.name == "system"), None)
        if path is None or path in self._chosen.values() or not (system := columns[path].value):
            return columns
        has_turns = any(
            c.name in ("messages", "instruction")
            or (FIELD_OF.get(c.name) == "input" and not isinstance(c.value, str))
            for c in columns.values()
        )
        if has_turns and is_prompt(system):
            return columns | {path: RecordColumn("system_prompt", system)}
        if is_prompt(system) or (has_turns and " " in str(system).strip()):
            self._notices.say(
                f"Reading '{path}' as the writer's name. "
                f"If it is a prompt, add {self.map_example('system_prompt', path)}."
            )
        return columns

    def _row(self, columns: dict[str, RecordColumn], is_text: bool, where: str) -> dict[str, Any]:
        if (key := tuple((path, column.name) for path, column in columns.items())) not in self._mappings:
            if len(self._mappings) == _MAX_CACHED_MAPPINGS:
                self._mappings.popitem()
            self._mappings[key] = self._mapping(dict(key), where)
        mapping = self._mappings[key]
        row = {
            f"original_{path}" if path in mapping else path: column.value
            for path, column in columns.items()
            if path not in mapping.values()
        }
        for field, path in sorted(mapping.items()):
            value = parsed(columns[path].value, field, is_text)
            base, _, name = field.partition(".")
            if not name:
                row[field] = value
            elif value is not None and isinstance(labels := row.get(base) or {}, dict):
                row[base] = labels | {name: value}
        if normalise_name(mapping.get("output_a", "")) == "chosen":
            row.setdefault("human", "a")
        return row

    def _mapping(self, names: dict[str, str], where: str) -> dict[str, str]:
        def named(tier: Collection[str]) -> list[str]:
            found = [path for path, name in names.items() if name in tier and path not in mapping.values()]
            return (
                [path for path in found if path in tier]
                if len(tier) == 1 and set(found) & set(tier)
                else found
            )

        mapping: dict[str, str] = {}
        for field, path in self._chosen.items():
            if found := [path] * (path in names) or [
                other for other in names if normalise_name(other) == normalise_name(path)
            ]:
                mapping[field] = found[0]
            elif not self._mappings:
                raise InputError(
                    f"{where}: {self.map_option()} names '{path}', but the columns are {', '.join(names)}."
                )
        is_pair = "output_a" in mapping or named(["output_a", "chosen"])
        for field, tiers in NAMES.items():
            if field in mapping or (field == "output" and is_pair):
                continue
            if len(found := next(filter(None, map(named, tiers)), [])) > 1:
                raise InputError(
                    f"{where}: the {field} could be the column {' or '.join(map(repr, found))}. "
                    f"Choose with {self.map_example(field, 'COLUMN')}."
                )
            # A user's own check of the calls keeps the column that it reads.
            is_taken = field == "expected_tools" and set(found) & (self._read - {field})
            mapping |= {field: found[0]} if found and not is_taken else {}
        for path in names:
            base, _, name = path.partition(".")
            if name and normalise_name(base) in MAPS and path not in mapping.values():
                mapping.setdefault(f"{normalise_name(base)}.{name.strip()}", path)
        descriptions = {"instruction": "the start of the input", "system_prompt": "the system prompt"}
        descriptions |= {"input_images": "the input's images"}
        if renamed := [
            f"'{p}' as {descriptions.get(f, f)}" for f, p in mapping.items() if p != f or f in descriptions
        ]:
            self._notices.say(
                f"Reading {', '.join(renamed)}. {self.map_example('FIELD', 'COLUMN')} changes this."
            )
        return mapping

    def _unused_text_paths(self, name: str, value: object) -> Iterator[str]:
        path, picked = name.removeprefix("original_"), [dotted(path) for path in self._chosen.values()]
        inside = any(other.startswith(f"{path}.") for other in picked)
        if inside and isinstance(value, dict):
            yield from (
                found for key in value for found in self._unused_text_paths(f"{path}.{key}", value[key])
            )
        elif not inside and path not in picked and _has_long_text(value):
            yield path


def _levels(values: Iterable[object]) -> Iterator[list[object]]:
    """Yields the values, then the values nested in them, and so on, one depth at a time."""
    level = list(values)
    while level:
        yield level
        nested = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
        level = [inner for values in nested for inner in values]


def _has_long_text(value: object) -> bool:
    texts = (text for level in _levels([value]) for text in level if isinstance(text, str))
    return sum(len(text.encode(errors="replace")) for text in texts if _is_prose(text)) >= _LONG_TEXT


def _is_prose(text: str) -> bool:
    return text.count(" ", 0, 400) > 3 or (len(text) > 10 and not text.isascii())


def _check_size(record: Mapping[str, Any], where: str) -> None:
    size = 0
    for depth, level in enumerate(_levels(record.values())):
        size += sum(len(value) if isinstance(value, str) else 1 for value in level)
        if size > MAX_ROW_CHARACTERS:
            raise InputError(f"{where}: a row may have {MAX_ROW_CHARACTERS:,} characters.")
        if depth == _MAX_DEPTH:
            raise InputError(f"{where}: a row may be nested {_MAX_DEPTH} deep.")


def parsed(value: object, field: str, is_text: bool) -> object:
    """Parses a cell if its field takes labels, a list or messages. Any other text stays as typed."""
    if not isinstance(value, str) or not (is_text or field in ("messages", "tools", "expected_tools")):
        return value
    if field.partition(".")[0] in MAPS:
        return parse_literal(value) or value.strip() or None
    if field in ("id", "system", "system_a", "system_b", "group"):
        return value.strip() or None
    structure = parse_literal(value)
    if field in _LIST_FIELDS:
        # A list of numbers such as `[1, 2]` stays text, since it may be the expected answer itself.
        is_listed = isinstance(structure, list) and all(
            isinstance(v, str | dict | list | None) for v in structure
        )
        return structure if is_listed else value
    return structure if as_messages(structure, "user") else value
