"""Reads records from CSV and Excel tables, which may have any separator, a title, totals or empty rows."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.datasets.field_names import FIELD_OF, MAPS, normalise_name
from amicus.eval_runs.datasets.langfuse import has_json_cells, json_cells
from amicus.spreadsheets import NumberedRow, open_sheets

MAX_ROW_CHARACTERS = 20_000_000
_SEPARATORS = ",\t;|"
_HEADER_SEARCH_ROWS = 40
_TOTAL = re.compile(
    r"(grand )?(totals?|sum|average|mean):?(\t([-+]?[\d., ]+%?|=\w+\([^\t]*\)))+", re.IGNORECASE
)
_UNITS = re.compile(r"(([-–]|\([^\t]{1,12}\)|\[[^\t]{1,12}\])(\t|$))+")
_NOT_TEXT = (None, "id", "system", "system_a", "system_b", "group", *MAPS)

# A function that counts how many of a row's cells are known column names.
Recognise = Callable[[list[str]], int]


class Cells(dict[str, str]):
    """A row of a table. Every value is text, so lists, dicts and numbers still have to be parsed."""


def _count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header(head: list[NumberedRow], recognise: Recognise) -> tuple[tuple[int, int], int]:
    """Finds the header among the first rows. Returns its score (known names, then width) and its index."""
    widths = Counter(_count_filled(cells) for _, cells in head if _count_filled(cells))
    widest = max((width for width, rows in widths.items() if rows > 1), default=max(widths, default=0))
    scores = [(recognise(cells), min(_count_filled(cells), widest)) for _, cells in head] or [(0, 0)]
    # A header as wide as the table ends the search, so that no row of data can pass for one.
    last = next((i for i, (known, width) in enumerate(scores) if known and width == widest), len(scores))
    best = max(scores[: last + 1])
    return best, scores.index(best)


def _text_columns(names: list[str], recognise: Recognise) -> list[int]:
    """Returns the indices of the columns that hold an item's texts, and not its id, labels or notes."""
    fields = [FIELD_OF.get(normalise_name(name.partition(".")[0])) for name in names]
    # Without a usual name for the output, it is one of the columns that the user has named.
    is_mapped = not {"output", "output_a", "messages"} & set(fields)
    return [
        at
        for at, field in enumerate(fields)
        if field not in _NOT_TEXT or (is_mapped and not field and recognise([names[at]]))
    ]


def _is_units_or_totals(cells: list[str], width: int, texts: list[int], first: bool, where: str) -> bool:
    """Whether a row holds units or totals. Raises `InputError` if it could equally be an item."""
    filled = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip()}
    line = "\t".join(filled.values())
    # A dash may mean "no unit", but where there are only dashes, one in a column of text is an item's text.
    could_be_units = line.strip("-–\t") or not filled.keys() & texts
    if is_units := bool(first and could_be_units and _UNITS.fullmatch(line)):
        filled = {at: cell for at, cell in filled.items() if cell not in "-–"}
    elif not _TOTAL.fullmatch(line):
        return False
    elif len(texts) > 1 and min(filled) == texts[0]:
        # In a table without ids, a word such as "Total" is in the first column of text.
        del filled[texts[0]]
    if not filled.keys() & texts:
        return True
    if _count_filled(cells) >= width:
        return False
    raise InputError(
        f"{where}: the row {[cell for cell in cells if cell.strip()]} could be an item, or "
        f"{'units' if is_units else 'totals'}. Delete it, or give it an id of its own if it is an item."
    )


def _records(
    rows: Iterable[NumberedRow], where: str, recognise: Recognise, ragged: bool
) -> Iterator[tuple[str, Cells]]:
    rows = iter(rows)
    head = list(itertools.islice(rows, _HEADER_SEARCH_ROWS))
    if not head:
        return
    _, at = _header(head, recognise)
    number, names = head[at][0], [name.lstrip("\ufeff").strip() for name in head[at][1]]
    while names and not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{where} {number}: two columns are named '{twice[0]}'. Rename one.")
    texts = _text_columns(names, recognise)
    for position, (number, cells) in enumerate(itertools.chain(head[at + 1 :], rows)):
        if not _count_filled(cells) or [cell.strip() for cell in cells[: len(names)]] == names:
            continue
        if _is_units_or_totals(cells, len(names), texts, position == 0, f"{where} {number}"):
            log.warning("%s %d holds totals or units, and is left out.", where, number)
            continue
        if _count_filled(cells[len(names) :]) or (not ragged and recognise(names[len(cells) :])):
            advice = (
                "Is there a separator in a cell without quotes around it?"
                if len(cells) > len(names)
                else f"Complete or delete the row, which begins {cells[0][:20]!r}."
            )
            raise InputError(
                f"{where} {number}: {len(cells)} cells, but the header has {len(names)}. {advice}"
            )
        named = itertools.zip_longest(names, cells[: len(names)], fillvalue="")
        yield f"{where} {number}", Cells((name, cell) for name, cell in named if name)


def _lines(
    file: IO[str], name: str, separator: str, quoted: bool = True, strict: bool = True
) -> Iterator[NumberedRow]:
    file.seek(0)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, start = (
        csv.reader(file, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=True),
        1,
    )
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: this row is broken ({error}). Check its quotes.") from error


def text_table(file: IO[str], name: str, recognise: Recognise) -> Iterator[tuple[str, Cells]]:
    """Yields each row of a CSV or TSV file with its location, after finding the separator and the header."""

    def header_score(separator: str) -> tuple[int, int]:
        head = list(itertools.islice(_lines(file, name, separator, strict=False), _HEADER_SEARCH_ROWS))
        return _header(head, recognise)[0]

    if has_json_cells(file):
        return _records(json_cells(file), f"{name}, line", recognise, ragged=False)
    separator, quoted = max(_SEPARATORS, key=header_score), True
    if separator == "\t":
        # Spreadsheets quote the cells of such files, and most programs do not.
        quoted = False
        with contextlib.suppress(InputError):
            quoted = all(line for line, _ in _lines(file, name, separator))
    return _records(_lines(file, name, separator, quoted), f"{name}, line", recognise, ragged=False)


def workbook(file: IO[bytes], name: str, recognise: Recognise) -> Iterator[tuple[str, Cells]]:
    """Yields the rows of the one sheet that holds items. A cover sheet or a summary is skipped."""
    with open_sheets(file) as sheets:
        heads = {
            title: list(itertools.islice(sheet.rows(), _HEADER_SEARCH_ROWS))
            for title, sheet in sheets.items()
        }
        title = _sheet_of_items(heads, name, recognise)
        if len(heads) > 1:
            log.warning("Reading the sheet '%s' of %s, and not its other sheets.", title, name)
        yield from _records(sheets[title].rows(), f"{name}, sheet '{title}', row", recognise, ragged=True)


def _sheet_of_items(heads: dict[str, list[NumberedRow]], name: str, recognise: Recognise) -> str:
    """Returns the title of the sheet that holds items. Raises `InputError` if several do."""
    headers = {title: _header(head, recognise) for title, head in heads.items()}
    best = max(heads, key=lambda title: headers[title][0])
    enough = min(max(headers[best][0][0], 1), 2)
    item_sheets = [
        title
        for title, ((known, _), at) in headers.items()
        if known >= enough
        and _text_columns(heads[title][at][1], recognise)
        and any(_count_filled(cells) for _, cells in heads[title][at + 1 :])
    ]
    if len(item_sheets) > 1:
        raise InputError(
            f"{name}: the sheets {' and '.join(map(repr, item_sheets))} each hold items. "
            "Put the items that you mean in one sheet, and save it as a file of its own."
        )
    return item_sheets[0] if item_sheets else best
