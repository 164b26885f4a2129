"""Finds a field in a run's items by the name that the user knows, even if it was renamed on loading."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from amicus.errors import InputError, unknown
from amicus.eval_runs.datasets.field_names import FIELD_OF, normalise_name
from amicus.eval_runs.datasets.json_paths import ABSENT, dotted, look_up
from amicus.eval_runs.results import failures
from amicus.eval_runs.store.run import StoredRun
from amicus.file_writer import FileKind
from amicus.item import Item
from amicus.messages.model import ToolCall, every_part
from amicus.user_files import read_stored

_FILE = "columns.json"
_MOST_NAMES = 100


class _Columns(BaseModel):
    version: int = 1
    read_as: dict[str, str]


_COLUMNS_FILE = FileKind("a run's list of columns", lambda path: stored_columns(path.parent))


def stored_columns(folder: Path) -> dict[str, str]:
    """Returns the item field that each of the user's columns was mapped to."""
    path = folder / _FILE
    return read_stored(_Columns, path, "list of columns").read_as if path.is_file() else {}


def store_columns(folder: Path, chosen: Mapping[str, str]) -> None:
    """Saves the user's column mapping in the run's folder, as stored rows have only the standard names."""
    if chosen:
        read_as = stored_columns(folder) | {column: field for field, column in chosen.items()}
        _COLUMNS_FILE.write(folder / _FILE, _Columns(read_as=read_as).model_dump_json(indent=2))


def _system_prompt(item: Item) -> object:
    return next((message.text for message in item.input_messages if message.role == "system"), ABSENT)


def _instruction(item: Item) -> object:
    return item.input.partition("\n\n")[0] if isinstance(item.input, str) else _system_prompt(item)


def _tools_called(item: Item) -> object:
    return [part.name for part in every_part(item.output_messages) if isinstance(part, ToolCall)] or ABSENT


# The dataset loader merges these fields into the input or output. Each function extracts one again.
_JOINED: dict[str, Callable[[Item], object]] = {
    "system_prompt": _system_prompt,
    "instruction": lambda item: _instruction(item) or ABSENT,
    "tools_called": _tools_called,
    "messages": lambda item: [m.written() for m in item.messages] if isinstance(item.input, list) else ABSENT,
    "history": lambda item: item.input[:-1] if isinstance(item.input, list) else ABSENT,
}


class ItemField(NamedTuple):
    """A field of the items.

    `name` is what the user calls it, and `path` is its dotted path in an item. `guessed` is true if `name` is
    only a common synonym of that path. With `is_kind`, it is the kind of failure, which the run stores.
    """

    name: str
    path: str
    guessed: bool = False
    is_kind: bool = False

    def reader(self, run: StoredRun) -> Callable[[Item], object]:
        """Returns a function from an item of `run` to the field's value, or `ABSENT`."""
        if not self.is_kind:
            return self.of
        kinds = failures.kinds_by_item(run)
        return lambda item: kinds.get(item.id, ABSENT)

    def of(self, item: Item) -> object:
        """Returns the field's value in `item`, or `ABSENT`."""
        record, head = _record(item), self.path.partition(".")[0]
        if head in _JOINED and head not in record:
            record[head] = _JOINED[head](item)
        found = look_up(record, self.path)
        return ABSENT if found == [] and "*" in self.path else found

    @property
    def notes(self) -> list[str]:
        """A warning for the user, if the field was guessed."""
        guess = f"No item has a field '{self.name}', so it is taken as a name for '{self.path}'."
        return [guess] if self.guessed else []


def _record(item: Item) -> dict[str, Any]:
    return {name: value for name, value in item if name in item.model_fields_set}


def find_fields(names: Iterable[str], *runs: StoredRun) -> list[ItemField]:
    """Finds each named field in the runs' items. Raises `InputError` for a name that no item has."""
    columns = {column: field for run in runs for column, field in stored_columns(run.folder).items()}

    def find(name: str) -> ItemField:
        is_kind = name.strip() == failures.FIELD
        if is_kind and any(map(failures.current_kinds, runs)):
            return ItemField(name, failures.FIELD, is_kind=True)
        # As in exports, this names the items' own field if the stored kinds have taken its name.
        own = failures.FIELD if name == f"item.{failures.FIELD}" else name
        try:
            return find_field(own, (item for run in runs for item, _ in run), columns)._replace(name=name)
        except InputError as error:
            if is_kind:
                error.add_note("`amicus failures RUN` finds the kinds of failure.")
            raise

    return list(map(find, dict.fromkeys(names)))


def find_field(name: str, items: Iterable[Item], columns: Mapping[str, str]) -> ItemField:
    """Finds the one path that `name` refers to. It is the same for all items, even those that lack it."""
    candidates, known = list(_candidates(name, columns)), set(columns)
    best = len(candidates)
    for item in items:
        best = next((at for at in range(best) if candidates[at].of(item) is not ABSENT), best)
        if best < len(candidates) and not candidates[best].guessed:
            break
        if len(known) < _MOST_NAMES:
            known.update(_names(item))
    if best == len(candidates):
        raise unknown("field", name, known)
    return candidates[best]


def leaf_fields(record: Mapping[Any, object]) -> Iterator[tuple[str, object]]:
    """Yields the dotted path and the value of each field of a nested record that is not itself a record."""
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{path}", leaf) for path, leaf in leaf_fields(value))
        else:
            yield str(name), value


def _candidates(name: str, columns: Mapping[str, str]) -> Iterator[ItemField]:
    path = dotted(name.strip())
    head, dot, rest = path.partition(".")
    # The dataset loader adds this prefix to a column when another column is mapped to its name.
    yield ItemField(name, f"original_{path}")
    yield ItemField(name, path)
    for column, field in columns.items():
        if normalise_name(dotted(column)) == normalise_name(path):
            yield ItemField(name, field)
        elif path.startswith(f"{dotted(column)}."):
            yield ItemField(name, field + path.removeprefix(dotted(column)))
    if usual := FIELD_OF.get(normalise_name(head)):
        yield ItemField(name, usual + dot + rest, guessed=normalise_name(head) != usual)
    if normalise_name(head) in ("inputs", "outputs") and normalise_name(rest) in FIELD_OF:
        yield ItemField(name, FIELD_OF[normalise_name(rest)], guessed=True)
    if normalise_name(path) == "system":
        yield ItemField(name, "system_prompt", guessed=True)


def _names(item: Item) -> Iterator[str]:
    for name, value in _record(item).items():
        yield (name := name.removeprefix("original_"))
        if isinstance(value, dict):
            yield from (f"{name}.{key}" for key in value)
