"""Reads the sheets of an Excel workbook as rows of text."""

import contextlib
import datetime
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

NumberedRow = tuple[int, list[str]]


def _as_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, str):
        from openpyxl.utils.escape import unescape

        return str(unescape(value))
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _cell_text(cell: Any, written: Any) -> str:
    """Returns a cell's text. A formula with no stored result stays as written: pandas makes one of "=5"."""
    has_no_result = written.data_type == "f" and cell.value is None and cell.data_type == "n"
    return _as_text(written.value if has_no_result else cell.value)


def _rows(values: Any, formulas: Any) -> Iterator[NumberedRow]:
    # Some programs write a wrong size for the sheet.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for number, (row, written) in enumerate(zip(values, formulas, strict=True), 1):
        yield number, [_cell_text(cell, formula) for cell, formula in zip(row, written, strict=True)]


@contextlib.contextmanager
def open_sheets(file: IO[bytes]) -> Iterator[dict[str, Callable[[], Iterator[NumberedRow]]]]:
    """Gives, for each sheet's title, a function that reads its rows from the start."""
    import openpyxl

    with (
        contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as values,
        contextlib.closing(openpyxl.load_workbook(file, read_only=True)) as formulas,
    ):
        yield {sheet.title: partial(_rows, sheet, formulas[sheet.title]) for sheet in values.worksheets}
