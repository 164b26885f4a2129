"""Runs one query in SQLite or DuckDB, on a new connection that can only read the catalog's tables."""

import contextlib
import glob
import itertools
import math
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amicus.evidence import Cell, Table
from amicus.item import digest
from amicus.tools.files.sql.schema import (
    Catalog,
    Result,
    SqlError,
    StoredTable,
    identifier,
    literal,
)
from amicus.tools.text.sql_queries import is_read_query, mentions
from amicus.tools.truncation import truncate_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ONLY_READS = "only one statement that reads is allowed, such as SELECT"
_SQLITE_READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_SCHEMA_PRAGMA = r"(table|index)_(x?info|list)|foreign_key_list|data_version|show_tables"
_SQLITE_TYPES = {r"\w*INT(EGER)?|BOOLEAN": "INTEGER", r"DOUBLE|FLOAT|DECIMAL\(.*\)": "REAL", "BLOB": "BLOB"}
_COPY = "copied rows"
_BATCH_ROWS = 10_000
_CELL_CHARACTERS = 900


def connect_sqlite(path: Path | None = None) -> sqlite3.Connection:
    """Opens a SQLite database read-only, or else an empty one in memory."""
    connection = sqlite3.connect(_sqlite_uri(path) if path else ":memory:", uri=True)
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    return connection


def _sqlite_uri(path: Path) -> str:
    with path.open("rb") as file:
        is_wal_mode = file.read(19)[18:] == b"\2"
    # Even a reader makes -wal and -shm files beside such a database, unless it is opened as immutable.
    return f"{path.as_uri()}?mode=ro{'&immutable=1' * is_wal_mode}"


def connect_duckdb(scratch: Path, megabytes: int) -> "DuckDBPyConnection":
    """Opens an empty DuckDB that fetches no extension, and spills to `scratch` beyond half of `megabytes`."""
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "memory_limit": f"{megabytes // 2}MiB",
            "temp_directory": str(scratch / "spill"),
            "max_temp_directory_size": f"{megabytes * 4}MiB",
            "threads": max(1, min(4, megabytes // 512)),
        }
    )
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def source_sql(table: StoredTable, database: str) -> str:
    """The table as it is written after FROM in DuckDB, where its database is attached as `database`."""
    if table.format == "parquet":
        return f"read_parquet({literal(glob.escape(str(table.path)))}, hive_partitioning = false)"
    return ".".join(map(identifier, (database, table.schema, table.name)))


def restrict(connection: "DuckDBPyConnection", tables: list[StoredTable]) -> None:
    """Takes away a connection's access to all files but those of `tables`, and locks its settings."""
    paths = [str(table.path) for table in tables if table.format == "parquet"]
    allowed = ", ".join(map(literal, {*paths, *map(glob.escape, paths)}))
    connection.execute(
        f"SET allowed_paths = [{allowed}]; SET enable_external_access = false; SET lock_configuration = true"
    )


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    is_allowed = (
        (action in _SQLITE_READS and second not in ("load_extension", "fts3_tokenizer"))
        or (action == sqlite3.SQLITE_PRAGMA and re.fullmatch(_SCHEMA_PRAGMA, first or "", re.IGNORECASE))
        # SQLite asks this when it sets up a table-valued function, such as json_each.
        or (action == sqlite3.SQLITE_UPDATE and first == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _sqlite_type(duckdb_type: str) -> str:
    return next((kind for types, kind in _SQLITE_TYPES.items() if re.fullmatch(types, duckdb_type)), "TEXT")


def sqlite_copy(table: StoredTable) -> Path:
    """Where `Engine.copy_to_sqlite` puts a table. A query in SQLite needs it there."""
    return table.scratch / f"{digest(table.schema, table.name)}.sqlite"


def _rows(cursor: "DuckDBPyConnection") -> Iterator[tuple[Any, ...]]:
    while batch := cursor.fetchmany(_BATCH_ROWS):
        yield from batch


def _cell(value: object) -> Cell:
    """A value as JSON can hold it, with long ones cut."""
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        value = float(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(f"{value:.15g}")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, bytes):
        return f"x'{value.hex()}'" if len(value) <= 32 else f"({len(value):,} bytes)"
    return truncate_text(str(value), _CELL_CHARACTERS)


@dataclass(frozen=True)
class Engine:
    """Runs queries on a catalog, with a `scratch` folder and `megabytes` of memory."""

    catalog: Catalog
    scratch: Path
    megabytes: int

    def run(self, query: str, max_rows: int) -> Result:
        """Returns the query's first `max_rows` rows, and counts the rest. Raises `SqlError` if it fails."""
        try:
            return (self._in_sqlite if self.catalog.dialect == "SQLite" else self._in_duckdb)(query, max_rows)
        except Exception as error:
            is_refusal = re.search("not authorized|authorization denied|one statement at a time", str(error))
            message = (
                str(error).partition("\n\nLINE ")[0].replace("\n", " ").rstrip(".?!") or type(error).__name__
            )
            raise SqlError(_ONLY_READS if is_refusal else message) from None

    def preview(self, query: str, rows: int) -> Table:
        """Runs a query, and returns what is shown of it."""
        result = self.run(query, rows)
        cells = [list(map(_cell, row)) for row in result.rows]
        return Table(columns=result.columns, rows=cells, total_rows=result.total)

    def _in_sqlite(self, query: str, max_rows: int) -> Result:
        paths = {table.stored.path for table in self.catalog.tables if table.stored.format == "sqlite"}
        main = paths.pop() if len(paths) == 1 else None
        with contextlib.closing(connect_sqlite(main)) as connection:
            self._add_to_sqlite(connection, query, main)
            connection.set_authorizer(_authorize)
            cursor = connection.execute(query)
            if not cursor.description:
                raise SqlError(_ONLY_READS)
            rows = list(itertools.islice(cursor, max_rows))
            return Result(
                [column[0] for column in cursor.description], rows, len(rows) + sum(1 for _ in cursor)
            )

    def _add_to_sqlite(self, connection: sqlite3.Connection, query: str, main: Path | None) -> None:
        """Attaches only what the query names, because SQLite can attach only ten databases."""
        attached: dict[str, Path] = {}
        # SQLite would take the first table of such a name. A view makes it fail, and list the options.
        views = {
            name: identifier(f"{name} (write {' or '.join(options)})")
            for name, options in self.catalog.ambiguous.items()
        }
        for table in self.catalog.tables:
            stored, used = table.stored, [name for name in table.names if mentions(query, name)]
            if stored.format == "sqlite":
                database = self.catalog.databases[stored.path]
                if mentions(query, database) or (used and stored.path != main):
                    attached[database] = stored.path
            elif used:
                schema = f"copy of {table.label}"
                attached[schema] = sqlite_copy(stored)
                views |= dict.fromkeys(used, f"{identifier(schema)}.{identifier(_COPY)}")
        for schema, path in attached.items():
            connection.execute(f"ATTACH ? AS {identifier(schema)}", [_sqlite_uri(path)])
        for name, source in views.items():
            connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS SELECT * FROM {source}")

    def copy_to_sqlite(self, table: StoredTable) -> Path:
        """Returns a SQLite database that holds a table of another format. It is made once."""
        path = sqlite_copy(table)
        if path.exists():
            return path
        kinds = [_sqlite_type(column.type) for column in table.columns]
        declared = ", ".join(
            f"{identifier(c.name)} {kind}" for c, kind in zip(table.columns, kinds, strict=True)
        )
        casts = {"INTEGER": "HUGEINT", "REAL": "DOUBLE"}
        values = ", ".join(f"#{at}::{casts.get(kind, kind)}" for at, kind in enumerate(kinds, 1))
        draft = self.scratch / path.name
        with (
            connect_duckdb(self.scratch, self.megabytes) as source,
            contextlib.closing(sqlite3.connect(draft)) as copy,
        ):
            if table.format == "duckdb":
                source.execute(f"ATTACH {literal(table.path)} AS db (TYPE duckdb, READ_ONLY)")
            restrict(source, [table])
            rows = _rows(source.execute(f"SELECT {values} FROM {source_sql(table, 'db')}"))
            copy.execute(f"CREATE TABLE {identifier(_COPY)} ({declared})")
            copy.executemany(f"INSERT INTO {identifier(_COPY)} VALUES ({', '.join('?' * len(kinds))})", rows)
            copy.commit()
        return draft.replace(path)

    def _in_duckdb(self, query: str, max_rows: int) -> Result:
        import duckdb

        with connect_duckdb(self.scratch, self.megabytes) as connection:
            self._add_tables(connection, query)
            statements = connection.extract_statements(query)
            kind = statements[0].type if len(statements) == 1 else None
            is_select = kind == duckdb.StatementType.SELECT
            # PIVOT expands to several statements.
            is_pivot = kind == duckdb.StatementType.MULTI and is_read_query(query.upper())
            is_pragma = re.fullmatch(rf"(?i)\s*pragma ({_SCHEMA_PRAGMA})(\([^;]*\))?[\s;]*", query)
            if not (is_select or is_pivot or is_pragma):
                raise SqlError(_ONLY_READS)
            rest = _rows(connection.execute(query))
            columns = [column[0] for column in connection.description or ()]
            rows = list(itertools.islice(rest, max_rows))
            total = len(rows) + sum(1 for _ in itertools.islice(rest, _BATCH_ROWS if is_select else None))
            if is_select and total == max_rows + _BATCH_ROWS:
                [(total,)] = connection.execute(f"SELECT count(*) FROM query({literal(query)})").fetchall()
            return Result(columns, rows, total)

    def _add_tables(self, connection: "DuckDBPyConnection", query: str) -> None:
        databases, tables = self.catalog.databases, self.catalog.tables
        for path, name in databases.items():
            connection.execute(f"ATTACH {literal(path)} AS {identifier(name)} (TYPE duckdb, READ_ONLY)")
        restrict(connection, [table.stored for table in tables])
        if len(databases) == 1:
            connection.execute(f"USE {identifier(*databases.values())}")
        views = [(name, table.stored) for table in tables for name in table.names]
        used = [(name, stored) for name, stored in views if mentions(query, name)]
        # A query that names no table may be asking which there are.
        for name, stored in used or [(table.names[0], table.stored) for table in tables if table.names]:
            if stored.format == "parquet" or len(databases) > 1 or stored.schema != "main":
                source = source_sql(stored, databases.get(stored.path, ""))
                connection.execute(f"CREATE TEMP VIEW {identifier(name)} AS FROM {source}")
