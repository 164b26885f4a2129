"""Finds the table in a CSV file or a sheet, and writes its rows alone as a regular UTF-8 file."""

import csv
import itertools
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from amicus.spreadsheets import NumberedRow
from amicus.tools.files.sql.schema import SqlError
from amicus.tools.text.json_values import brief

MAX_ROW_BYTES = 8_000_000
MAX_COLUMNS = 5_000
_HEAD_ROWS = 100
_TAIL_BYTES = 16_384
# In a tie the earlier wins, because commas are also found in numbers and in sentences.
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_NUMBER = r"[-+(]?[$€£¥]? ?\d[\d.,' \xa0]*[$€£¥%)]?"
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*"
_TOTAL = re.compile(
    rf"(grand )?(totals?|sum|average|mean|summe|gesamt):?(\t({_NUMBER}|-|=\w+\([^\t]*\)))+", re.IGNORECASE
)
_FOOTNOTE = re.compile(r"(sources?|notes?):|(generated|exported) |\(\d+ rows", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(r"[(\[].{1,12}[)\]]|[$€£¥%]")


@dataclass
class Layout:
    """The columns of a file of rows. `notes` tell what was left out of it, besides its rows of `totals`."""

    names: list[str]
    header: list[str]
    separator: str
    notes: list[str] = field(default_factory=list)
    totals: list[list[str]] = field(default_factory=list)


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that has content."""
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def quoted_row(cells: list[str]) -> str:
    """A row as it is quoted in a note."""
    return f"“{brief(' | '.join(_filled(cells)))}”"


def _header_index(head: list[list[str]]) -> int:
    """Finds the first row that is no title. A title is narrow, or narrower than the table and set apart."""
    counts = [len(_filled(cells)) for cells in head]
    usual = Counter(count for count in reversed(counts) if count).most_common(1)[0][0]
    width = max(usual, 2 * (max(counts) > 1))
    for at, (count, following) in enumerate(zip(counts, [*counts[1:], 1], strict=True)):
        is_title = count < width and (_extent(head[at]) <= width / 2 or count < width / 2 or not following)
        if count and not (is_title or _names_groups(head[at : at + 3], width)):
            return at
    return counts.index(max(counts))


def _names_groups(rows: list[list[str]], width: int) -> bool:
    """Whether the first row only labels groups of columns, above a full row of names and then the values."""
    if len(rows) < 3:
        return False
    labels, names, values = map(_filled, rows)
    is_sparse = 2 <= len(labels) <= width / 2
    return is_sparse and len(names) == width and not any(map(_kind, names)) and any(map(_kind, values))


def _kind(cell: str) -> str:
    return next((kind for kind in (_DATE, _NUMBER) if re.fullmatch(kind, cell.strip())), "")


def _is_data(first: list[str], later: list[list[str]]) -> bool:
    """Whether the first row has numbers or dates like those below it. Years, or 1, 2, 3, can be names."""
    values = [cell.strip() for cell in first if _kind(cell)]
    second = next(filter(_filled, later), first)
    is_alike = all(_kind(a) == _kind(b) for a, b in zip(first, second, strict=False) if a and b)
    are_years = all(map(_YEAR.fullmatch, values)) and not any(map(_YEAR.fullmatch, second))
    is_count = len(values) > 1 and any(values == [str(n + at) for n in range(len(values))] for at in (0, 1))
    return bool(values) and is_alike and not (are_years or is_count)


def unique_names(header: list[str]) -> list[str]:
    """Names the columns that have no name, and numbers those that repeat one."""
    names: list[str] = []
    written = [" ".join(cell.lstrip("\ufeff").split()) for cell in header]
    reserved, taken = {name.casefold() for name in written}, set()
    for number, name in enumerate(written, 1):
        if not name or name.casefold() in taken:
            stem, first = (f"{name}_", 2) if name else ("column", number)
            options = (f"{stem}{n}" for n in itertools.count(first))
            name = next(option for option in options if option.casefold() not in reserved)
        names.append(name)
        taken.add(name.casefold())
        reserved.add(name.casefold())
    return names


def _layout(head: list[list[str]], separator: str) -> tuple[Layout, int]:
    """Returns the layout of a table that begins with these rows, and the index of its first row of data."""
    if not any(map(_filled, head)):
        raise SqlError("it is empty")
    at = _header_index(head)
    header, later = head[at], head[at + 1 :]
    # A column may lack a name, but a row that is wider than most is a fault in the file.
    width = max(_extent(header), Counter(map(len, later or [[]])).most_common(1)[0][0])
    width = min(width, len(header), max(map(_extent, head[at:])))
    if width > MAX_COLUMNS:
        raise SqlError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    header = header[:width]
    notes = [f"Left out above the header: {quoted_row(list(itertools.chain(*head[:at])))}."]
    notes *= any(map(_filled, head[:at]))
    if _is_data(header, later):
        notes.append("It has no header, so its first row is data.")
        return Layout(unique_names([""] * width), [], separator, notes), at
    units = [cell for cell in _filled(later[0]) if cell not in "-–"] if later[1:] else []
    are_units = all(_UNIT.fullmatch(unit) and not _kind(unit) for unit in units)
    has_units = bool(units) and are_units and not any(map(_UNIT.fullmatch, later[1]))
    if has_units:
        notes.append(f"Left out the row of units {quoted_row(later[0])}.")
    return Layout(unique_names(header), header, separator, notes), at + 1 + has_units


def _read(file: IO[str], separator: str, strict: bool = False, quoted: bool = True) -> Iterator[NumberedRow]:
    csv.field_size_limit(MAX_ROW_BYTES)
    file.seek(0)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, line = (
        csv.reader(file, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=True),
        1,
    )
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SqlError(f"line {line} is broken ({error}). Check its quotes") from None


def _head(file: IO[str], separator: str) -> list[list[str]]:
    return [cells for _, cells in itertools.islice(_read(file, separator), _HEAD_ROWS)]


def _separator(file: IO[str]) -> str:
    """Chooses the separator that splits the most rows equally."""
    heads = {separator: [cells for cells in _head(file, separator) if cells] for separator in _SEPARATORS}
    in_first = [separator for separator, head in heads.items() if head and len(head[0]) > 1]

    def equal_rows(separator: str) -> int:
        widths = Counter(len(cells) for cells in heads[separator] if len(cells) > 1)
        is_rare = separator not in in_first and widths.total() * 2 <= len(heads[separator])
        return 0 if is_rare else max(widths.values())

    # A separator that is in the first row beats one that is only in the values.
    best = max(_SEPARATORS, key=lambda separator: equal_rows(separator) + 1.5 * (separator in in_first))
    head = heads[best]
    # One name above numbers with commas is one column.
    has_no_header = not in_first and head[1:] and all(map(_kind, head[1]))
    if has_no_header or not equal_rows(best):
        return _NO_SEPARATOR
    return _NO_SEPARATOR if not in_first and _is_one_column(file, best, head) else best


def _is_one_column(file: IO[str], separator: str, head: list[list[str]]) -> bool:
    """Whether a first line without a separator names one column of text, and is not the title of a table.

    In text the separator is punctuation: a space follows it, or the lines have it unequally often.
    """
    file.seek(0)
    lines = "".join(itertools.islice(file, _HEAD_ROWS)).strip().splitlines()
    split = [at for at, cells in enumerate(head) if len(cells) > 1]
    header, *body = rows = head[split[0] : split[-1] + 1]
    names_numbers = any(
        name and not _kind(name) and sum(bool(_kind(cell)) for cell in cells) * 2 > len(_filled(cells))
        for name, *cells in itertools.zip_longest(header, *body, fillvalue="")
    )
    is_set_apart = not all(line.strip() for line in lines[: split[0] + 1])
    is_uneven = max(Counter(map(len, rows)).values()) < 0.8 * len(rows)
    if separator == "\t" or is_set_apart or (names_numbers and not is_uneven):
        return False
    is_spaced = not re.search(rf"{re.escape(separator)}(?! |\d{{3}}\b)", "\n".join(lines))
    return is_spaced or (is_uneven and not names_numbers)


def copy_text(file: IO[str], target: Path) -> Layout:
    """Copies the rows of a CSV file without parsing them, which is quick and serves if they are regular."""
    separator = _separator(file)
    layout, start = _layout(_head(file, separator), separator)
    file.seek(0)
    for _ in itertools.islice(_read(file, separator), start):
        pass
    with target.open("w", encoding="utf-8", newline="") as rows:
        shutil.copyfileobj(file, rows)
    _cut_footer(target, layout)
    return layout


def rewrite_text(file: IO[str], target: Path) -> Layout:
    """Parses the rows of a CSV file, which may be ragged. An error names the line that is broken."""
    separator = _separator(file)
    try:
        return write_rows(_read(file, separator, strict=True), target, separator)
    except SqlError:
        if separator != "\t":
            raise
        # Spreadsheets quote the cells of such files, and most programs do not.
        return write_rows(_read(file, separator, quoted=False), target, separator)


def write_rows(
    rows: Iterable[NumberedRow], target: Path, separator: str = ",", is_sheet: bool = False
) -> Layout:
    """Writes the table in these rows, each with as many cells as the header."""
    rows = iter(rows)
    head = list(itertools.islice(itertools.dropwhile(lambda row: not _filled(row[1]), rows), _HEAD_ROWS))
    padding = [""] * max((len(cells) for _, cells in head if is_sheet), default=0)
    layout, start = _layout([cells + padding[len(cells) :] for _, cells in head], separator)
    width = len(layout.names)
    short: list[str] = []
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        for number, cells in itertools.chain(head[start:], rows):
            if _filled(cells[width:]):
                hint = "Give the column a name" if is_sheet else "Put quotes around a cell with a separator"
                where = f"{'row' if is_sheet else 'line'} {number}"
                raise SqlError(f"{where} has {_extent(cells)} cells, but the header has {width}. {hint}")
            if len(cells) < width and _filled(cells) and not (is_sheet or short):
                short = [f"Line {number} is the first with too few cells. The missing ones are NULL."]
            writer.writerow([*cells[:width], *[""] * (width - len(cells))] if _filled(cells) else [])
    layout.notes += short
    _cut_footer(target, layout)
    return layout


def _cut_footer(path: Path, layout: Layout) -> None:
    """Removes the footnotes and the row of totals from the end of a file of rows."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TAIL_BYTES, 0))
        # The first line may be cut, or be the only row.
        lines = file.read().splitlines(keepends=True)[1:]
        rows = [next(csv.reader([line.decode()], delimiter=layout.separator)) for line in lines]
        end = len(rows)
        while end and len(layout.names) > 1 and lines[end - 1].count(b'"') % 2 == 0:
            cells, filled = rows[end - 1], _filled(rows[end - 1])
            is_apart = end > 1 and not _filled(rows[end - 2])
            if _TOTAL.fullmatch("\t".join(filled)):
                layout.totals.insert(0, cells)
            elif _extent(cells) == 1 and ((is_apart and " " in filled[0]) or _FOOTNOTE.match(filled[0])):
                layout.notes.append(f"Left out below the table: {quoted_row(cells)}.")
            elif filled:
                break
            end -= 1
        file.truncate(size - sum(map(len, lines[end:])))


def restore_totals(path: Path, layout: Layout) -> None:
    """Puts back the last rows, which were taken for totals."""
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=layout.separator, lineterminator="\n").writerows(layout.totals)
    layout.totals = []
