"""Loads and validates items from a file or from Python, one at a time. Errors name the row."""

import heapq
import itertools
from collections.abc import AsyncIterable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from amicus.errors import InputError, invalid
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.files import file_records
from amicus.eval_runs.datasets.traces import with_traces_joined
from amicus.item import Item, Row, digest
from amicus.item_files import Origin
from amicus.options import usage
from amicus.tools.base import Tool, fields_named

R = TypeVar("R", bound=Row)
Unmapped = str | Path | Iterable[Row | Mapping[str, Any]] | AsyncIterable[Row | Mapping[str, Any]]


@dataclass(frozen=True)
class Mapped:
    """A source of items with a mapping from fields to columns: `Mapped("items.csv", {"output": "reply"})`.

    `reads` names extra fields that are in use, so that they are not reported as unused. A judge adds those
    that its tools read.
    """

    source: Unmapped
    columns: Mapping[str, str]
    reads: Collection[str] = ()


Source = Unmapped | Mapped


async def collect_async(source: Source, limit: int | None = None) -> Source:
    """Collects the first `limit` rows of an async iterable in a list. Any other source is unchanged."""
    if isinstance(source, Mapped):
        return replace(source, source=await _collect(source.source, limit))
    return await _collect(source, limit)


async def _collect(source: Unmapped, limit: int | None) -> Unmapped:
    if isinstance(source, Iterable) or not isinstance(source, AsyncIterable):
        return source
    rows: list[Row | Mapping[str, Any]] = []
    iterator = aiter(source)
    with suppress(StopAsyncIteration):
        while len(rows) != limit:
            rows.append(await anext(iterator))
    return rows


def with_tool_fields(source: Source, tools: Iterable[Tool]) -> Mapped:
    """Returns the source, with the fields that these tools read marked as in use."""
    return with_used_fields(source, fields_named(tools))


def with_used_fields(source: Source, fields: Iterable[str]) -> Mapped:
    """Returns the source, with these fields marked as in use."""
    mapped = source if isinstance(source, Mapped) else Mapped(source, {})
    return replace(mapped, reads={*mapped.reads, *fields})


def read_rows(source: Source, kind: type[R], needs_output: bool = True) -> Iterator[tuple[str, R]]:
    """Yields each validated row with its location. A row without an id gets its number as its id."""
    origin = origin_of(source)
    for number, (where, record) in enumerate(named_records(source, needs_output), 1):
        row = to_row(record, kind, where, number)
        yield where, row.with_origin(origin) if origin else row


def origin_of(source: Source) -> Origin | None:
    """Where a source's rows come from. Like a file, a data frame or a data set may be anyone's."""
    rows = source.source if isinstance(source, Mapped) else source
    if isinstance(rows, str | Path):
        return Origin.of(Path(rows))
    return Origin(Path.cwd()) if hasattr(rows, "itertuples") or hasattr(rows, "column_names") else None


def draw_sample(source: Source, size: int, limit: int | None = None) -> list[Item]:
    """Returns `size` items, chosen by a hash of the id, so that a larger sample contains a smaller one."""

    def items() -> Iterator[Item]:
        seen = set[str | None]()
        for where, item in itertools.islice(read_rows(source, Item), limit):
            if item.id in seen:
                raise InputError(f"{where}: the id '{item.id}' appears twice. Give each item its own.")
            seen.add(item.id)
            yield item

    return heapq.nsmallest(size, items(), key=lambda item: digest(item.id))


def to_row(record: object, kind: type[R], where: str, number: int = 1, map_option: str = "") -> R:
    """Validates a record as `kind`. Without an id, it gets `number`."""
    row = validated(record, kind, where, map_option)
    return row if row.id else row.model_copy(update={"id": str(number)})


def validated(record: object, kind: type[R], where: str, map_option: str = "") -> R:
    """Validates a record as `kind`. Raises an `InputError` that begins with the location `where`."""
    if not isinstance(record, kind | Mapping):
        raise InputError(f"{where}: a row must be an object with named fields, not {type(record).__name__}.")
    try:
        return kind.model_validate(record if isinstance(record, kind) else dict(record))
    except ValidationError as error:
        problem = invalid(where, error)
        if isinstance(record, Mapping) and any(detail["type"] == "missing" for detail in error.errors()):
            problem = InputError(
                f"{problem}. It has {', '.join(map(str, record))}. "
                f"Rename one, or name it with {map_option or usage('Mapped', '--map')}."
            )
        elif isinstance(record, Mapping) and record.get("output", "") is None:
            problem = InputError(
                f"{where}: the output is null. If the app failed, say why in the field 'target_error'. "
                "If it has not run yet, leave the row out."
            )
        raise problem from error


def named_records(source: Source, needs_output: bool = True) -> Iterator[tuple[str, object]]:
    """Yields each record with its location, after mapping its columns to an item's fields."""
    mapped = source if isinstance(source, Mapped) else Mapped(source, {})
    fields, where = FieldMapper(mapped.columns, mapped.reads, needs_output), None
    for where, record in records(mapped.source, fields):
        yield where, fields.convert(record, where) if isinstance(record, Mapping) else record
    if where is None and isinstance(mapped.source, str | Path):
        raise InputError(f"{mapped.source} has no rows.")


def records(source: Unmapped, fields: FieldMapper | None = None) -> Iterator[tuple[str, object]]:
    """Yields each raw record with its location. The spans of a trace are joined into one record."""
    if isinstance(source, str | Path):
        return with_traces_joined(file_records(Path(source), (fields or FieldMapper({})).recognise))
    if isinstance(source, Row | Mapping):
        raise InputError(
            "Give a list of items, a data frame or one split of a dataset, and not a single mapping."
        )
    if not isinstance(source, Iterable) and isinstance(source, AsyncIterable):
        raise InputError("This takes no async iterable. Collect its items in a list first.")
    rows = _frame_rows(source) if hasattr(source, "itertuples") else source
    return with_traces_joined((f"Row {n}", _without_arrays(record)) for n, record in enumerate(rows, 1))


def _frame_rows(frame: Any) -> Any:
    """Returns the rows of a pandas frame as dicts, with None for missing values."""
    frame = frame.reset_index() if frame.index.name == "id" and "id" not in frame else frame
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _without_arrays(value: Any, depth: int = 2) -> Any:
    """Converts NumPy arrays and numbers in a row's fields and labels to Python values."""
    if isinstance(value, Mapping) and depth:
        return {name: _without_arrays(inner, depth - 1) for name, inner in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
