"""Reads Langfuse's exports, which hold a trace's input and output as JSON text."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

from amicus.eval_runs.datasets.field_names import normalise_name
from amicus.messages.model import json_or_text

# A cell is a JSON value. Releases differ in whether a string without a comma is also quoted as CSV.
_CELL = re.compile(r'(?:("(?:[^",\\]|\\.)*+")|"((?:[^"]|"")*+)")(?:,|\Z)')


def is_export(names: Iterable[str]) -> bool:
    """Whether these are the columns of a trace or an observation."""
    given = set(map(normalise_name, names))
    return given >= {"id", "input", "output"} and bool(given & {"timestamp", "start_time"})


def has_json_cells(file: IO[str]) -> bool:
    """Whether a CSV file is of the kind in which Langfuse wrote every cell as JSON."""
    file.seek(0)
    header = file.readline(2**16).strip("\ufeff\r\n")
    if not is_export(header.replace('"', "").split(",")):
        return False
    # Later releases quote the header, and leave text as it is.
    if header.startswith('"') and file.read(3) != '"""':
        return False
    return all(len(cells) == header.count(",") + 1 for _, cells in json_cells(file))


def json_cells(file: IO[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields each line's number and cells, the header first. A line whose cells are not JSON has none."""
    file.seek(0)
    yield 1, file.readline().strip("\ufeff\r\n").replace('"', "").split(",")
    for number, line in enumerate(file, 2):
        if line.strip():
            yield number, _cells(line.rstrip("\r\n"))


def _cells(line: str) -> list[str]:
    cells, at = [], 0
    while at < len(line):
        if not (cell := _CELL.match(line, at)):
            return []
        text, at = cell[1] or cell[2].replace('""', '"'), cell.end()
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return []
        cells.append(value if isinstance(value, str) else text)
    return cells


def unquoted(value: object) -> object:
    """Parses JSON text of an object, a list or a string. Other values, such as `007`, are unchanged."""
    return json_or_text(value) if isinstance(value, str) and value.startswith(("{", "[", '"')) else value
