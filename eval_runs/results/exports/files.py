"""Writes a run's verdicts as JSON Lines, JSON, CSV, TSV, xlsx or Parquet."""

import codecs
import csv
import json
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

from amicus.agent.notices import Notices
from amicus.eval_runs.datasets.files import file_records
from amicus.eval_runs.results.exports.records import columns, records, table_rows
from amicus.eval_runs.store.run import StoredRun
from amicus.file_writer import FileKind

_LONGEST_CELL = 32_767
# A workbook writes these as _xHHHH_: what XML forbids, and an underscore that would be read as such a code.
_ESCAPED_IN_XLSX = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}(?![ -^`-~]))"
)


def _write_jsonl(run: StoredRun, file: IO[bytes]) -> None:
    file.writelines(f"{json.dumps(record, ensure_ascii=False)}\n".encode() for record in records(run))


def _write_json(run: StoredRun, file: IO[bytes]) -> None:
    file.write(f"{json.dumps(list(records(run)), ensure_ascii=False, indent=1)}\n".encode())


def _escape_formula(value: object) -> object:
    """Prefixes an apostrophe to text that a spreadsheet would otherwise run as a formula."""
    risky = isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@") or value[:1] in ("\t", "\r"))
    return f"'{value}" if risky else value


def _write_csv(run: StoredRun, file: IO[bytes], separator: str = ",") -> None:
    names, writer = columns(run), csv.writer(codecs.getwriter("utf-8")(file), delimiter=separator)
    writer.writerow(map(_escape_formula, names))
    writer.writerows([_escape_formula(row.get(name)) for name in names] for row in table_rows(run))


def _write_xlsx(run: StoredRun, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, names, notices = Workbook(write_only=True), columns(run), Notices()
    sheet = book.create_sheet("verdicts")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = _ESCAPED_IN_XLSX.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(text) > _LONGEST_CELL:
            notices.say(f"Text is cut at Excel's {_LONGEST_CELL:,} characters a cell. JSON Lines has it all.")
        made = WriteOnlyCell(sheet, text)
        # Otherwise text that starts with = becomes a formula.
        made.data_type = "s"
        return made

    sheet.append([cell(name) for name in names])
    for row in table_rows(run):
        sheet.append([cell(row.get(name)) for name in names])
    book.save(file)


def _write_parquet(run: StoredRun, file: IO[bytes]) -> None:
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


WRITERS: dict[str, Callable[[StoredRun, IO[bytes]], None]] = {
    "jsonl": _write_jsonl,
    "json": _write_json,
    "csv": _write_csv,
    "tsv": partial(_write_csv, separator="\t"),
    "xlsx": _write_xlsx,
    "parquet": _write_parquet,
}


def _is_export(path: Path) -> bool:
    """Whether a file's first row looks like an export's. A request log has other `status` values."""
    with closing(file_records(path, lambda names: "status" in names)) as rows:
        _, first = next(rows)
    return (
        isinstance(first, dict)
        and first.get("status") in ("scored", "unscored")
        and {"id", "error"} <= first.keys()
        and bool(first.keys() & {"usage", "usage.requests", "rank.method"})
    )


EXPORT_FILE = FileKind("an earlier export", _is_export)
