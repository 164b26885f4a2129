"""Reads items from a file or from Python, one at a time, and says where a bad one is."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from amicus.errors import InputError, invalid
from amicus.item import Row

R = TypeVar("R", bound=Row)
Source = str | Path | Iterable[Row | Mapping[str, Any]]


def read_rows(source: Source, kind: type[R]) -> Iterator[tuple[str, R]]:
    """Each row with its place, for messages. A row without an id gets its number."""
    number = 0
    for number, (where, record) in enumerate(records(source), 1):
        yield where, to_row(record, kind, where, number)
    if not number and isinstance(source, str | Path):
        raise InputError(f"{source} has no rows.")


def to_row(record: object, kind: type[R], where: str, number: int = 1) -> R:
    if not isinstance(record, kind | Mapping):
        raise InputError(f"{where}: a row must be an object with named fields, not {type(record).__name__}.")
    try:
        row = kind.model_validate(record if isinstance(record, kind) else dict(record))
    except ValidationError as error:
        raise invalid(where, error) from error
    return row if row.id else row.model_copy(update={"id": str(number)})


def records(source: Source) -> Iterator[tuple[str, object]]:
    """Each row as it was written, unchecked, with its place."""
    if not isinstance(source, str | Path):
        yield from ((f"Row {number}", record) for number, record in enumerate(source, 1))
        return
    path = Path(source)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            if path.suffix in (".csv", ".tsv"):
                table = csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t")
                yield from ((f"{path}, line {table.line_num}", record) for record in table)
            elif path.suffix == ".json":
                rows = _parse(file.read(), str(path))
                yield from (
                    (f"{path}, row {n}", row)
                    for n, row in enumerate(rows if isinstance(rows, list) else [rows], 1)
                )
            else:
                lines = ((f"{path}, line {n}", line) for n, line in enumerate(file, 1) if line.strip())
                yield from ((where, _parse(line, where)) for where, line in lines)
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from error


def _parse(text: str, where: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON ({error})") from error
