"""Makes a database or table file ready for an engine, and describes its tables. It runs in a worker."""

import contextlib
import dataclasses
import io
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amicus.spreadsheets import open_sheets
from amicus.text_encoding import UNICODE, open_text
from amicus.tools.files.kinds import change_logs, kind_of
from amicus.tools.files.sql.column_types import write_parquet
from amicus.tools.files.sql.engines import connect_duckdb, connect_sqlite, restrict, source_sql
from amicus.tools.files.sql.layout import copy_text, rewrite_text, write_rows
from amicus.tools.files.sql.schema import Column, SqlError, StoredTable, identifier, literal
from amicus.tools.files.sql.sheets import table_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLE_ROWS = 200
_EXAMPLES = 3
_CATEGORIES = 6
_EXAMPLE_CHARACTERS = 40


def open_file(path: Path, name: str, scratch: Path, megabytes: int) -> list[StoredTable]:
    """Returns a file's tables. Those that an engine cannot read in place are written to `scratch`."""
    return [dataclasses.replace(table, scratch=scratch) for table in _tables(path, name, scratch, megabytes)]


def _tables(path: Path, name: str, scratch: Path, megabytes: int) -> list[StoredTable]:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"SQLite format 3"):
        return _sqlite_tables(path, scratch)
    with connect_duckdb(scratch, megabytes) as connection:
        if start[8:12] == b"DUCK":
            return _duckdb_tables(connection, path, scratch)
        if kind_of(name) == "database":
            raise SqlError("it is neither a SQLite nor a DuckDB database, or it is encrypted")
        if start.startswith(b"PAR1"):
            return [_described(connection, StoredTable(path, "parquet"))]
        if start.startswith(b"PK\3\4"):
            return list(_sheets(connection, path, scratch))
        if not name.lower().endswith((".csv", ".tsv")):
            raise SqlError(f"it is no {Path(name).suffix} file, or it is encrypted")
        return [_text_table(connection, path, scratch)]


def _copied(path: Path, scratch: Path) -> Path:
    for file in (path, *change_logs(path)):
        shutil.copyfile(file, scratch / file.name.replace(path.name, "copy", 1))
    return scratch / "copy"


def _example(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:.10g}" if isinstance(value, float) else str(value)
    text = "(bytes)" if isinstance(value, bytes) else str(value).replace("\n", "\\n")
    return literal(text if len(text) <= _EXAMPLE_CHARACTERS else f"{text[:_EXAMPLE_CHARACTERS]}…")


def _columns(
    types: Mapping[str, str], keys: Mapping[str, list[str]], sample: Sequence[Any]
) -> tuple[Column, ...]:
    columns = []
    for at, (name, kind) in enumerate(types.items()):
        values = dict.fromkeys(_example(row[at]) for row in sample if row[at] is not None)
        is_category = len(values) <= min(_CATEGORIES, len(sample) / 2)
        columns.append(
            Column(
                name,
                kind,
                tuple(values)[: _CATEGORIES if is_category else _EXAMPLES],
                ", ".join(keys.get(name, ())),
            )
        )
    return tuple(columns)


def _sqlite_tables(path: Path, scratch: Path) -> list[StoredTable]:
    if change_logs(path):
        # To apply a log SQLite has to write, so it does that to a copy.
        path = _copied(path, scratch)
        with contextlib.closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")
    with contextlib.closing(connect_sqlite(path)) as connection:
        listed = connection.execute(
            "SELECT name, type FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        ).fetchall()
        return [
            _sqlite_table(connection, StoredTable(path, "sqlite", name), kind == "view")
            for name, kind in listed
        ]


def _sqlite_table(connection: sqlite3.Connection, table: StoredTable, is_view: bool) -> StoredTable:
    name, sample, rows = identifier(table.name), [], None
    try:
        declared = connection.execute(
            "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1", [table.name]
        ).fetchall()
        keys = {column: ["primary key"] * bool(key) for column, _, key in declared}
        for column, parent, target in connection.execute(
            'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [table.name]
        ):
            keys.setdefault(column, []).append(f"references {parent}{f'.{target}' if target else ''}")
        # A view may take any time to run.
        if not is_view:
            sample = connection.execute(f"SELECT * FROM {name} LIMIT {_SAMPLE_ROWS}").fetchall()
            [(rows,)] = connection.execute(f"SELECT count(*) FROM {name}")
    except sqlite3.Error as error:
        return dataclasses.replace(table, error=str(error))
    types = {column: kind for column, kind, _ in declared}
    return dataclasses.replace(table, columns=_columns(types, keys, sample), rows=rows)


def _duckdb_tables(connection: "DuckDBPyConnection", path: Path, scratch: Path) -> list[StoredTable]:
    import duckdb

    try:
        connection.execute(f"ATTACH {literal(path)} AS db (TYPE duckdb, READ_ONLY)")
    except duckdb.IOException:
        # A program that has it open for writing, such as a notebook, holds its lock.
        path = _copied(path, scratch)
        connection.execute(f"ATTACH {literal(path)} AS db (TYPE duckdb, READ_ONLY)")
    restrict(connection, [])
    keys: dict[tuple[str, str], dict[str, list[str]]] = {}
    for schema, name, columns, parent, targets in connection.execute(
        "SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names "
        "FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"
    ).fetchall():
        for at, column in enumerate(columns):
            key = f"references {parent}.{targets[at]}" if parent else "primary key"
            keys.setdefault((schema, name), {}).setdefault(column, []).append(key)
    tables = []
    for schema, name, kind in connection.execute(
        "SELECT table_schema, table_name, table_type FROM information_schema.tables "
        "WHERE table_catalog = 'db'"
    ).fetchall():
        table = StoredTable(path, "duckdb", name, schema)
        try:
            tables.append(_described(connection, table, keys.get((schema, name)), kind == "VIEW"))
        except duckdb.Error as error:
            tables.append(dataclasses.replace(table, error=str(error).partition("\n")[0]))
    return tables


def _described(
    connection: "DuckDBPyConnection",
    table: StoredTable,
    keys: Mapping[str, list[str]] | None = None,
    is_view: bool = False,
) -> StoredTable:
    source, sample, rows = source_sql(table, "db"), [], None
    types = {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE FROM {source}").fetchall()}
    if not is_view:
        sample = connection.execute(f"FROM {source} LIMIT {_SAMPLE_ROWS}").fetchall()
        [(rows,)] = connection.execute(f"SELECT count(*) FROM {source}").fetchall()
    return dataclasses.replace(table, columns=_columns(types, keys or {}, sample), rows=rows)


def _text_table(connection: "DuckDBPyConnection", path: Path, scratch: Path) -> StoredTable:
    import duckdb

    rows, target = scratch / "rows.csv", scratch / "table.parquet"
    with path.open("rb") as file:
        encoded = open_text(file, path.name, (*UNICODE, "cp1252"))
        # DuckDB takes one kind of line ending in a file.
        text = io.TextIOWrapper(file, encoded.encoding)
        try:
            notes = write_parquet(connection, rows, copy_text(text, rows), target)
        except duckdb.InvalidInputException:
            notes = write_parquet(connection, rows, rewrite_text(text, rows), target)
        finally:
            rows.unlink(missing_ok=True)
    return _described(connection, StoredTable(target, "parquet", notes=tuple(notes)))


def _sheets(connection: "DuckDBPyConnection", path: Path, scratch: Path) -> Iterator[StoredTable]:
    rows = scratch / "rows.csv"
    with path.open("rb") as file, open_sheets(file) as sheets:
        for number, (title, sheet) in enumerate(sheets.items()):
            table = StoredTable(scratch / f"{number}.parquet", "parquet", title)
            if not any(any(cells) for _, cells in sheet.rows()):
                continue
            try:
                notes: list[str] = []
                layout = write_rows(table_rows(sheet, notes), rows, is_sheet=True)
                notes += write_parquet(connection, rows, layout, table.path)
                yield _described(connection, dataclasses.replace(table, notes=tuple(notes)))
            except SqlError as error:
                yield dataclasses.replace(table, error=str(error))
    rows.unlink(missing_ok=True)
