"""Exports to the binary table formats."""

from typing import IO, Any

from amicus.agent.notices import Notices
from amicus.eval_runs.exports.records import columns, table_rows
from amicus.eval_runs.store.run import Run

_LONGEST_CELL = 32_767


def write_xlsx(run: Run, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book, names, notices = Workbook(write_only=True), columns(run), Notices()
    sheet = book.create_sheet("verdicts")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        if len(value) > _LONGEST_CELL:
            notices.say(f"Text is cut at Excel's {_LONGEST_CELL:,} characters a cell. JSON Lines has it all.")
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
        # Otherwise text that starts with = becomes a formula.
        made.data_type = "s"
        return made

    sheet.append([cell(name) for name in names])
    for row in table_rows(run):
        sheet.append([cell(row.get(name)) for name in names])
    book.save(file)


def write_parquet(run: Run, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    def column(values: list[Any]) -> Any:
        try:
            return pyarrow.array(values)
        except (pyarrow.ArrowException, OverflowError):
            # A user's own field can mix types.
            return pyarrow.array([None if value is None else str(value) for value in values])

    rows = list(table_rows(run))
    table = pyarrow.table({name: column([row.get(name) for row in rows]) for name in columns(run)})
    pyarrow.parquet.write_table(table, file)
