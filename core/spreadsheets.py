"""Reads the sheets of an Excel workbook as rows of text."""

import contextlib
import datetime
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from xml.parsers import expat

NumberedRow = tuple[int, list[str]]


def _as_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, str):
        from openpyxl.utils.escape import unescape

        return str(unescape(value))
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


class CellRange(NamedTuple):
    """A range such as A2:A3. Rows and columns count from 1."""

    first_column: int
    first_row: int
    last_column: int
    last_row: int
    name: str


class Sheet:
    """A sheet. Once its rows are read, `uncomputed` names its first formula that has no stored result."""

    def __init__(self, values: Any, formulas: Any) -> None:
        self._values, self._formulas = values, formulas
        self.uncomputed = ""

    def rows(self) -> Iterator[NumberedRow]:
        """Reads the rows from the start."""
        # Some programs write a wrong size for the sheet.
        self._values.reset_dimensions()
        self._formulas.reset_dimensions()
        for number, (row, written) in enumerate(zip(self._values, self._formulas, strict=True), 1):
            yield number, [self._text(cell, formula) for cell, formula in zip(row, written, strict=True)]

    def merged_ranges(self) -> list[CellRange]:
        """The ranges of merged cells, which openpyxl does not give for a sheet that it streams."""
        from openpyxl.utils import range_boundaries

        names: list[str] = []

        def collect(tag: str, attributes: dict[str, str]) -> None:
            if tag.endswith("mergeCell"):
                names.append(attributes["ref"])

        parser = expat.ParserCreate()
        parser.StartElementHandler = collect
        with self._values._get_source() as source:
            parser.ParseFile(source)
        return [CellRange._make([*range_boundaries(name), name]) for name in names]

    def _text(self, cell: Any, written: Any) -> str:
        """A formula with no stored result stays as written: pandas makes one of "=5"."""
        if written.data_type == "f" and cell.value is None and cell.data_type == "n":
            self.uncomputed = self.uncomputed or written.coordinate
            return _as_text(getattr(written.value, "text", written.value))
        return _as_text(cell.value)


@contextlib.contextmanager
def open_sheets(file: IO[bytes]) -> Iterator[dict[str, Sheet]]:
    """Gives the sheets by their titles."""
    import openpyxl

    with (
        contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as values,
        contextlib.closing(openpyxl.load_workbook(file, read_only=True)) as formulas,
    ):
        yield {sheet.title: Sheet(sheet, formulas[sheet.title]) for sheet in values.worksheets}
