"""Reads a workbook's sheet as the rows of a table, with its merged cells filled in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from amicus.spreadsheets import CellRange, NumberedRow, Sheet

_NUMBER = re.compile(r"-?[\d.]+(e[-+]\d+)?")


def table_rows(sheet: Sheet, notes: list[str]) -> Iterator[NumberedRow]:
    """Yields the sheet's rows, and then adds to `notes` what a reader of them should know."""
    merged, filled = sheet.merged_ranges(), list[CellRange]()
    yield from _filled_down(sheet.rows(), merged, filled)
    if filled:
        notes.append(f"Merged cells such as {filled[0].name} have their value in each of their rows.")
    if others := sorted(set(merged) - set(filled)):
        notes.append(f"Merged cells such as {others[-1].name} have their value only in the first cell.")
    if sheet.uncomputed:
        notes.append(
            f"Formulas such as that in {sheet.uncomputed} have no stored result, so they are text. "
            "Compute their values from the other cells."
        )


def _filled_down(
    rows: Iterator[NumberedRow], merged: Sequence[CellRange], filled: list[CellRange]
) -> Iterator[NumberedRow]:
    """Repeats a label that is merged over rows, and adds its range to `filled`.

    An amount is not repeated, or a sum would count it twice. A number is a label, such as a year, if only
    labels stand to its left.
    """
    starting = defaultdict(list)
    for area in sorted(merged):
        if area.first_column == area.last_column:
            starting[area.first_row].append(area)
    labels: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        labels = {at: label for at, label in labels.items() if label[0] >= number}
        for area in starting.get(number, ()):
            at = area.first_column - 1
            text = cells[at] if at < len(cells) else ""
            is_leading = all(left in labels or not cell for left, cell in enumerate(cells[:at]))
            if text and (is_leading or not _NUMBER.fullmatch(text)):
                labels[at] = area.last_row, text
                filled.append(area)
        if labels and any(cells):
            cells.extend([""] * (max(labels) + 1 - len(cells)))
            for at, (_, text) in labels.items():
                cells[at] = text
        yield number, cells
